"""Where a submission goes, what it replaces, and the writing of it."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from shortbench.data.changes import off_protocol, recipe_settings
from shortbench.data.exports import Export
from shortbench.data.registry import is_registered
from shortbench.methods.method_code import source_files
from shortbench.methods.track import Track
from shortbench.results.search import Search
from shortbench.results.submission import most_telling, tier_of
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.runs.resolving import is_variant, resolved_recipe
from shortbench.runs.runner import Failures
from shortbench.runs.stored import load_run
from shortbench.submissions import evidence
from shortbench.submissions.assembling import Claims, submission_of
from shortbench.submissions.entries import (
    SUBMISSION,
    Entry,
    folder_name,
    reasons_unranked,
    submission_folders,
)
from shortbench.submissions.evidence import checksum
from shortbench.submissions.search_checks import choice_faults
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.formats import NewerFormatError, to_json

MOST_SOURCE_BYTES = 10**6


def check_submittable(experiment: Experiment) -> None:
    """Before any data is built."""
    spec = experiment.spec
    if isinstance(experiment.definition, Export):
        raise UsageError(f"An export holds one data seed. Submit with --dataset {spec.id}.")
    if not is_registered(spec.name):
        raise UsageError(
            f"Nobody else can build {spec.name}, so it has no leaderboard. For a table of your "
            "runs on it, use `shortbench table`."
        )
    if (
        len(experiment.data_seeds) > spec.data_seeds
        or len(experiment.train_seeds) > spec.train_seeds
    ):
        raise UsageError(
            f"Every entry on {spec.name} uses the same seeds: at most {spec.data_seeds} data "
            f"seeds and {spec.train_seeds} training seeds."
        )
    if sum(map(len, source_files(type(experiment.method)).values())) > MOST_SOURCE_BYTES:
        raise UsageError(
            f"{experiment.method_info.name} and the modules that it imports are over 1 MB. Make it "
            "a package: `shortbench new-method --package` shows how."
        )


def prepare(root: Path) -> None:
    """Finds a folder that cannot be written before anything trains."""
    with writing_to(root, "--leaderboards"):
        (root / "targets").mkdir(parents=True, exist_ok=True)


def search_behind(experiment: Experiment, search: Search | None) -> Search | None:
    """`search`, if it is the standard one, on this code, and the experiment is its very choice."""
    info, chosen = experiment.method_info, experiment.select
    if (
        search is None
        or search.space is None
        or (search.code, search.select) != (info.code, chosen)
    ):
        return None
    faults = choice_faults(search, experiment.spec, info, experiment.recipe, chosen)
    return None if list(faults) else search


class Draft:
    """A submission whose runs may be still to come. Its jobs are those of one experiment."""

    def __init__(self, jobs: Sequence[Job], claims: Claims, root: Path) -> None:
        self.jobs, self.experiment, self.root = jobs, jobs[0].experiment, root
        self._seeds = len(self.experiment.data_seeds), len(self.experiment.train_seeds)
        self._given = claims
        self._files = source_files(type(self.experiment.method))  # as they are before training

    def describe(self) -> str:
        experiment, spec, tuning = self.experiment, self.experiment.spec, self.claims.tuning
        dataset = self.jobs[0].setup.dataset
        changes = off_protocol(spec, dataset.parameters, experiment.recipe)
        reasons = reasons_unranked(spec, changes, self._seeds, tuning.on, self.claims.search)
        standing = f"no, it will stand apart ({'; '.join(reasons)})" if reasons else "yes"
        if not dataset.canonical:
            standing += "; on non-canonical data, so only beside entries on the same data"
        missing = [
            f"{j.setup.data_seed}/{j.setup.train_seed}" for j in self.jobs if not j.trained()
        ]
        track = Track.of(experiment.uses, experiment.select, tuning.on, experiment.recipe)
        tier = tier_of(experiment.method_info, experiment.uses, experiment.select, tuning)
        folder = self._folder()
        return "\n".join(
            [
                f"Entry:    {experiment.method_info.label()} on {spec.id}",
                f"Track:    {track}",
                f"Tuned on: {tuning}"
                + ("" if tuning == self._given.tuning else ", as your earlier entry declared"),
                f"Tier:     {tier}",
                f"Eligible: {standing}",
                f"Missing:  {len(missing)} of {len(self.jobs)} runs"
                + (f" (data/training seeds {', '.join(missing)})" if missing else ""),
                f"Folder:   {folder}"
                + (", replacing the entry that is there" if folder.exists() else ""),
                *(
                    f"Note:     {twin} is the same entry under other authors, and stays. "
                    "If it is yours, delete that folder."
                    for twin in self._same_runs(mine=False)
                ),
            ]
        )

    def write(self, failures: Failures) -> Path:
        labels, targets = {}, {}
        for job in self.jobs:
            dataset = job.dataset()
            targets[dataset.fingerprint] = evidence.pack_targets(dataset)
            if job.training not in failures:
                predictions, selects = (
                    load_run(job.result.folder).predictions,
                    bool(self.experiment.select),
                )
                own = evidence.labels_of(dataset, predictions, selects=selects)
                labels[job.setup.data_seed, job.setup.train_seed] = own
        files = self._files | {evidence.PREDICTIONS: evidence.pack_labels(labels)}
        checksums = {name: checksum(name, content) for name, content in files.items()}
        submission = submission_of(self.jobs, failures, self.claims)
        files[SUBMISSION] = to_json(submission.model_copy(update={"files": checksums}), indent=1)
        with writing_to(self.root, "--leaderboards"):
            for fingerprint, content in targets.items():
                write_atomically(evidence.targets_path(self.root, fingerprint), content)
            _replace_folder(self._folder(), files, staging=self.root)
        return self._folder()

    @cached_property
    def _others(self) -> list[Entry]:
        """All on its dataset, with the one in its own folder first."""
        experiment, entries = self.experiment, []
        for folder in submission_folders(self.root, experiment.spec.id):
            try:
                entry = Entry.load(folder)
            except UsageError as error:
                if folder.name == self._name and isinstance(error, NewerFormatError):
                    raise
                if folder.name == self._name:
                    warn(f"What the entry that is replaced declared is not known. {error}")
                continue
            entries.append(entry)
        return sorted(entries, key=lambda entry: entry.folder.name != self._name)

    @cached_property
    def _alike(self) -> list[Entry]:
        """The entries with this method, these settings and this data, however they are spelt."""
        return [e for e in self._others if e.folder.name == self._name or self._is_alike(e)]

    def _has_the_same_defaults(self, entry: Entry) -> bool:
        """Before either's standard search."""
        search, name = self._given.search, self.experiment.method_info.name
        own = search.trials[0].settings if search else self.experiment.settings()
        return (entry.method.name, entry.defaults) == (name, own)

    def _is_alike(self, entry: Entry) -> bool:
        experiment, spec = self.experiment, self.experiment.spec
        theirs, mine = entry.submission.in_suite, self._given.in_suite
        if theirs and mine:
            return theirs.entry == mine.entry
        return (
            entry.method.name == experiment.method_info.name
            and entry.fingerprints.get(0) == self.jobs[0].setup.fingerprint
            and is_variant(entry.method, experiment.method, experiment.recipe)
            and resolved_recipe(spec, recipe_settings(spec, entry.recipe)) == experiment.recipe
        )

    def _same_runs(self, *, mine: bool) -> list[Path]:
        return [
            entry.folder
            for entry in self._alike
            if (entry.submission.data_seeds, entry.submission.train_seeds) == self._seeds
            and entry.select == self.experiment.select
            and self._is_mine(entry) == mine
            and not (entry.submission.in_suite or self._given.in_suite)
        ]

    def _is_mine(self, entry: Entry) -> bool:
        return entry.submission.credit.authors.split() == self._given.credit.authors.split()

    @cached_property
    def claims(self) -> Claims:
        """What its authors have once declared of this configuration stays true of it. But the
        search of a suite's validated entry says nothing of the method's defaults."""
        known = [self._given.tuning]
        for entry in filter(self._is_mine, self._others):
            tuning, alike = entry.submission.tuning, entry in self._alike
            whole = alike and (entry.folder.name == self._name or not entry.submission.in_suite)
            if whole or (tuning.by_hand and (alike or self._has_the_same_defaults(entry))):
                known.append(tuning)
        tuning = most_telling(known)
        return replace(self._given, tuning=tuning)

    @cached_property
    def _name(self) -> str:
        experiment, given = self.experiment, self._given
        runs = experiment.settings(), experiment.select, self.jobs[0].setup.fingerprint, self._seeds
        return folder_name(experiment.method_info.name, runs, given.in_suite, given.credit.authors)

    def _folder(self) -> Path:
        """The same entry by the same authors replaces its older self."""
        new = self.root / "submissions" / self.experiment.spec.id / self._name
        return next(iter(self._same_runs(mine=True)), new)


def _replace_folder(folder: Path, files: Mapping[str, bytes], staging: Path) -> None:
    partial = staging / f".{uuid.uuid4().hex}.partial"
    try:
        for name, content in files.items():
            write_atomically(partial / "new" / name, content)
        folder.parent.mkdir(parents=True, exist_ok=True)
        if folder.exists():
            folder.rename(partial / "old")
        (partial / "new").rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
