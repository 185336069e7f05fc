"""Checking a submission. It needs no source data, and never runs the submitted code."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

from shortbench.data.dataset import Truth
from shortbench.data.spec import DatasetSpec, chance
from shortbench.data.suites import find_suite
from shortbench.results.submission import RunScores
from shortbench.scoring.metrics import samples_of
from shortbench.submissions import evidence
from shortbench.submissions.entries import SUBMISSION, Entry, submission_folders
from shortbench.submissions.evidence import checksum
from shortbench.submissions.search_checks import search_faults
from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError
from shortbench.support.settings import setting_text, validated

_CHECKOUT = Path(__file__).resolve().parents[3] / "leaderboards"


def sound_entries(root: Path, dataset_id: str = "*") -> list[Entry]:
    """Those that pass. The others are named, and spoil nothing else."""
    verifier, entries = Verifier(root), []
    for folder in submission_folders(root, dataset_id):
        if faults := verifier.faults(folder):
            note(f"{folder} is left out. {faults[0]} `shortbench verify` has more.")
        else:
            entries.append(verifier.with_samples(verifier.load(folder)))
    return entries


def released(spec: DatasetSpec) -> list[Entry]:
    """The entries that came with the package. A wheel has only their JSON, verified before it was
    built; an editable install has the checkout."""
    here = Path(__file__).parents[1] / "leaderboards"
    if (here / "submissions").is_dir():
        return list(map(Entry.load, submission_folders(here, spec.id)))
    return sound_entries(_CHECKOUT, spec.id)


def known_entries(spec: DatasetSpec, root: Path) -> list[Entry]:
    """The package's, and those in `root`, which replace their older selves."""
    local = [] if root.resolve() == _CHECKOUT else sound_entries(root, spec.id)
    return list({entry.identity: entry for entry in (*released(spec), *local)}.values())


class Verifier:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._targets: dict[str, Truth] = {}
        self.load = cache(Entry.load)

    def faults(self, folder: Path) -> list[str]:
        try:
            entry = self.load(folder)
        except ShortbenchError as error:
            return [str(error)]
        found = [*_files(entry), *_seeds(entry), *_protocol(entry), *_fingerprints(entry)]
        found += [*search_faults(entry.submission, entry.spec), *_place_in_suite(entry)]
        return list(dict.fromkeys([*found, *self._copy(entry), *self._scores(entry)]))

    def with_samples(self, entry: Entry) -> Entry:
        """Of an entry that has passed. Version 1 does not state them."""
        return replace(entry, samples=samples_of(entry.spec, self._targets[entry.fingerprints[0]]))

    def _copy(self, entry: Entry) -> Iterator[str]:
        """Of folders with the same entry, the original has the name that `submit` gave it."""
        siblings = entry.folder.parent.glob("*/")
        for folder in sorted(siblings, key=lambda own: (own.name != entry.identity, own.name)):
            if folder == entry.folder:
                return
            with suppress(ShortbenchError):
                if self.load(folder).identity == entry.identity:
                    yield f"It is the same entry as {folder.name}. Delete one of the two."

    def _scores(self, entry: Entry) -> Iterator[str]:
        try:
            labels = evidence.unpack_labels((entry.folder / evidence.PREDICTIONS).read_bytes())
        except (OSError, ValueError) as error:
            yield f"{evidence.PREDICTIONS} cannot be read: {_reason(error)}."
            return
        for run in entry.submission.runs:
            yield from self._run(entry, run, labels.pop((run.data_seed, run.train_seed), {}))
        for data_seed, train_seed in labels:
            yield f"Seeds {data_seed}/{train_seed} have predictions, but their run was dropped."

    def _run(self, entry: Entry, run: RunScores, labels: evidence.Labels) -> Iterator[str]:
        path = evidence.targets_path(self._root, run.fingerprint)
        try:
            if run.fingerprint not in self._targets:
                self._targets[run.fingerprint] = evidence.unpack_targets(
                    path.read_bytes(), run.fingerprint
                )
        except (OSError, ValueError) as error:
            yield f"The targets in {path} cannot be used: {_reason(error)}."
            return
        targets, seeds = self._targets[run.fingerprint], f"Seeds {run.data_seed}/{run.train_seed}"
        expected = evidence.expected_splits(entry.spec, selects=entry.track.selects)
        if targets.keys() != expected[""]:
            yield f"{seeds}: the fingerprint is that of another dataset."
        elif entry.samples and entry.samples != samples_of(entry.spec, targets):
            yield "Its numbers of test images are not those of its targets."
        elif run.failed:
            names = evidence.metric_names(entry.spec, selects=entry.track.selects)
            if labels or run.metrics != dict.fromkeys(names, chance(entry.spec)):
                yield f"{seeds}: a run that failed has no predictions, and counts at chance."
        elif {prefix: set(by_split) for prefix, by_split in labels.items()} != expected or any(
            array.shape != targets[split]["label"].shape
            for by_split in labels.values()
            for split, array in by_split.items()
        ):
            yield f"{seeds}: the predictions do not cover exactly the test examples of its track."
        else:
            scores = evidence.rescore(entry.spec, targets, labels)
            for name in sorted(scores.keys() | run.metrics.keys()):
                stated, actual = run.metrics.get(name), scores.get(name)
                if (
                    stated is None
                    or actual is None
                    or not math.isclose(stated, actual, abs_tol=1e-9)
                ):
                    yield f"{seeds}: {name} says {stated}, but the predictions give {actual}."


def _files(entry: Entry) -> Iterator[str]:
    listed, method = entry.submission.files, entry.submission.method
    present = {
        file.relative_to(entry.folder).as_posix(): file
        for file in entry.folder.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
    }
    for name in sorted(present.keys() - {SUBMISSION, *listed}):
        yield f"{name} is not listed in {SUBMISSION}."
    for name, stated in listed.items():
        if name not in present:
            yield f"{name} is missing."
        elif checksum(name, present[name].read_bytes()) != stated:
            yield f"{name} has been altered or cut short: its checksum differs."
    if method.package is None and method.source not in listed:
        yield "It has neither the method's source nor its package's version."
    if entry.folder.parent.name != entry.spec.id:
        yield f"It is a result on {entry.spec.id}, but lies under {entry.folder.parent.name}."


def _seeds(entry: Entry) -> Iterator[str]:
    submission, spec = entry.submission, entry.spec
    if submission.data_seeds > spec.data_seeds or submission.train_seeds > spec.train_seeds:
        yield f"It has seeds beyond the protocol's {spec.data_seeds} × {spec.train_seeds}."
        return
    found = [(run.data_seed, run.train_seed) for run in submission.runs]
    wanted = list(product(range(submission.data_seeds), range(submission.train_seeds)))
    for seeds in sorted({*found, *wanted}):
        if found.count(seeds) != wanted.count(seeds):
            fault = "missing" if seeds not in found else "repeated or not among those declared"
            yield f"The run of seeds {seeds[0]}/{seeds[1]} is {fault}."


def _protocol(entry: Entry) -> Iterator[str]:
    submission, spec = entry.submission, entry.spec
    stated = submission.dataset.parameters
    try:
        if validated(type(spec.parameters), stated, "dataset").model_dump(mode="json") != stated:
            yield "The dataset's parameters are incomplete."
    except ShortbenchError as error:
        yield str(error)
    if submission.select and not spec.selections:
        yield f"{spec.name} has no member selection."
    if submission.tuning.on == "nothing" and (
        submission.tuning.trials or submission.tuning.by_hand
    ):
        yield "It was tuned, but does not say on what."


def _place_in_suite(entry: Entry) -> Iterator[str]:
    s = entry.submission
    if s.in_suite is None:
        if entry.failed_runs:
            yield "Only a suite's entry can have runs that failed."
        return
    try:
        suite = find_suite(s.in_suite.suite)
    except ShortbenchError as error:
        yield f"It is for a suite that is not here. {error}"
        return
    if suite.id != s.in_suite.suite or entry.spec.id not in suite.tasks:
        yield f"{entry.spec.id} is not a task of {s.in_suite.suite}."
    if s.in_suite.tier != entry.tier:
        yield f"It is in the tier {entry.tier}, and says otherwise."
    by_hand = (setting_text(key, s.method.hyperparameters.get(key)) for key in entry.set_by_hand)
    if entry.name.partition(":")[0] != s.method.name or not all(k in entry.name for k in by_hand):
        yield f"It is {s.method.label()}, and goes by the name {entry.name}."
    if entry.tier != "blind" and s.search is None:
        yield f"An entry in the tier {entry.tier} needs the standard search."


def _fingerprints(entry: Entry) -> Iterator[str]:
    submission, spec = entry.submission, entry.spec
    if any(run.fingerprint != entry.fingerprints[run.data_seed] for run in submission.runs):
        yield "Runs with the same data seed have different fingerprints."
    if spec.data_seeds > 1 and len(set(entry.fingerprints.values())) < len(entry.fingerprints):
        yield "Different data seeds have the same fingerprint."
    if submission.dataset.canonical and not any(
        k.startswith("dataset.") for k in entry.off_protocol
    ):
        for seed, pinned in enumerate(spec.fingerprints):
            if not entry.fingerprints.get(seed, pinned).startswith(pinned):
                yield f"Data seed {seed} is said to be canonical, but has another fingerprint."


def _reason(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
