"""From runs in the store to a submission."""

import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from shortbench.datasets.dataset import targets_of
from shortbench.datasets.exports import Export
from shortbench.datasets.registry import is_registered
from shortbench.hashing.method_code import local_modules
from shortbench.leaderboards import evidence
from shortbench.leaderboards.entries import (
    SUBMISSION,
    Entry,
    folder_name,
    reasons_unranked,
    submission_folders,
)
from shortbench.leaderboards.evidence import checksum
from shortbench.methods.registry import package_of
from shortbench.results.series import scores_of
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.runs.resolving import is_variant, resolved_recipe
from shortbench.runs.runner import Runner
from shortbench.runs.stored import load_run
from shortbench.schemas.formats import NewerFormatError, to_json
from shortbench.schemas.protocol import off_protocol, recipe_settings
from shortbench.schemas.recipe import Recipe
from shortbench.schemas.settings import validated
from shortbench.schemas.submission import Credit, Submission, SubmittedMethod, Tuning
from shortbench.schemas.track import Track, tuning_level
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to

MOST_SOURCE_BYTES = 10**6


@dataclass(frozen=True)
class Draft:
    """A submission that has been checked, and whose runs may be still to come."""

    experiment: Experiment
    runner: Runner
    declared: Tuning
    credit: Credit
    root: Path
    """The leaderboards."""

    def __post_init__(self) -> None:
        spec = self.experiment.spec
        if isinstance(self.experiment.definition, Export):
            raise UsageError(f"An export holds one data seed. Submit with --dataset {spec.id}.")
        if not is_registered(spec.name):
            raise UsageError(
                f"Nobody else can build {spec.name}, so it has no leaderboard. For a table of your "
                "runs on it, use `shortbench table`."
            )
        if self._seeds[0] > spec.data_seeds or self._seeds[1] > spec.train_seeds:
            raise UsageError(
                f"Every entry on {spec.name} uses the same seeds: at most {spec.data_seeds} data "
                f"seeds and {spec.train_seeds} training seeds."
            )
        self._method()

    @property
    def _seeds(self) -> tuple[int, int]:
        return len(self.experiment.data_seeds), len(self.experiment.train_seeds)

    @cached_property
    def _jobs(self) -> list[Job]:
        return self.runner.jobs([self.experiment])

    def describe(self) -> str:
        experiment, spec = self.experiment, self.experiment.spec
        changes = off_protocol(
            spec, experiment.parameters.model_dump(mode="json"), experiment.recipe
        )
        reasons = reasons_unranked(spec, changes, self._seeds, self.tuning.on)
        standing = f"no, it will stand apart ({'; '.join(reasons)})" if reasons else "yes"
        if not self._jobs[0].setup.dataset.canonical:
            standing += "; on non-canonical data, so only beside entries on the same data"
        track = Track.of(experiment.uses, experiment.select, self.tuning.on, experiment.recipe)
        folder, jobs = self._folder(), self._jobs
        missing = [f"{j.setup.data_seed}/{j.setup.train_seed}" for j in jobs if not j.trained()]
        return "\n".join(
            [
                f"Entry:    {experiment.method_info.label()} on {spec.id}",
                f"Track:    {track}",
                f"Tuned on: {self.tuning}"
                + ("" if self.tuning == self.declared else ", as your earlier entry declared"),
                f"Eligible: {standing}",
                f"Missing:  {len(missing)} of {len(jobs)} runs"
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

    def submit(self) -> Path:
        """Runs what is missing, and writes the submission's folder."""
        experiment, root, folder = self.experiment, self.root, self._folder()
        method, files = self._method()
        with writing_to(root, "--leaderboards"):
            (root / "targets").mkdir(parents=True, exist_ok=True)
        self.runner.finish(self._jobs)
        runs, labels, targets = [], {}, {}
        for job in self._jobs:
            run, dataset = load_run(job.result.folder), experiment.dataset(job.setup.data_seed)
            own = evidence.labels_of(dataset, run.predictions, selects=bool(experiment.select))
            labels[job.setup.data_seed, job.setup.train_seed] = own
            targets[dataset.fingerprint] = evidence.pack_targets(dataset)
            metrics = evidence.rescore(experiment.spec, targets_of(dataset), own)
            runs.append(scores_of(run).model_copy(update={"metrics": metrics}))
        files[evidence.PREDICTIONS] = evidence.pack_labels(labels)
        submission = Submission(
            submitted=datetime.now(UTC).date(),
            credit=self.credit,
            dataset=self._jobs[0].setup.dataset,
            method=method,
            uses=experiment.uses,
            select=experiment.select,
            tuning=self.tuning,
            recipe=experiment.recipe,
            data_seeds=self._seeds[0],
            train_seeds=self._seeds[1],
            runs=runs,
            files={name: checksum(name, content) for name, content in files.items()},
        )
        files[SUBMISSION] = to_json(submission, indent=1)
        with writing_to(root, "--leaderboards"):
            for fingerprint, content in targets.items():
                write_atomically(evidence.targets_path(root, fingerprint), content)
            _replace_folder(folder, files, staging=root)
        return folder

    @cached_property
    def _alike(self) -> list[Entry]:
        """The entries with this method, these settings and this data, however they are spelt."""
        experiment, alike = self.experiment, []
        for folder in submission_folders(self.root, experiment.spec.id):
            try:
                entry = Entry.load(folder)
            except UsageError as error:
                if folder.name == self._name and isinstance(error, NewerFormatError):
                    raise
                if folder.name == self._name:
                    warn(f"What the entry that is replaced declared is not known. {error}")
                continue
            if (
                entry.method.name == experiment.method_info.name
                and entry.fingerprints.get(0) == self._jobs[0].setup.fingerprint
                and is_variant(entry.method, experiment.method, experiment.recipe)
                and self._resolved(entry.recipe) == experiment.recipe
            ):
                alike.append(entry)
        return sorted(alike, key=lambda entry: entry.folder.name != self._name)

    def _resolved(self, recipe: Recipe) -> Recipe:
        spec = self.experiment.spec
        return resolved_recipe(spec, recipe_settings(spec, recipe), self.experiment.method)

    def _same_runs(self, *, mine: bool) -> list[Path]:
        return [
            entry.folder
            for entry in self._alike
            if (entry.submission.data_seeds, entry.submission.train_seeds) == self._seeds
            and entry.select == self.experiment.select
            and self._is_mine(entry) == mine
        ]

    def _is_mine(self, entry: Entry) -> bool:
        return entry.submission.credit.authors.split() == self.credit.authors.split()

    @cached_property
    def tuning(self) -> Tuning:
        """What its authors have once declared of this configuration stays true of it."""
        known = [self.declared, *(e.submission.tuning for e in self._alike if self._is_mine(e))]
        return Tuning(
            on=tuning_level(*(tuning.on for tuning in known)),
            trials=max(tuning.trials for tuning in known),
            by_hand=any(tuning.by_hand for tuning in known),
        )

    @cached_property
    def _name(self) -> str:
        experiment, data = self.experiment, self._jobs[0].setup.fingerprint
        identity = experiment.settings(), experiment.select, data, self._seeds, self.credit.authors
        return folder_name(experiment.method_info.name, *identity)

    def _folder(self) -> Path:
        """The same entry by the same authors replaces its older self."""
        new = self.root / "submissions" / self.experiment.spec.id / self._name
        return next(iter(self._same_runs(mine=True)), new)

    def _method(self) -> tuple[SubmittedMethod, dict[str, bytes]]:
        cls, info = type(self.experiment.method), self.experiment.method_info
        package = package_of(cls)
        files = {} if package else _source_files(cls)
        if sum(map(len, files.values())) > MOST_SOURCE_BYTES:
            raise UsageError(
                f"{info.name} and the modules that it imports are over 1 MB. Make it a package: "
                "`shortbench new-method --package` shows how."
            )
        values = {**dict(info), "package": package, "source": next(iter(files), None)}
        return validated(SubmittedMethod, values, "submission"), files


def _source_files(cls: type) -> dict[str, bytes]:
    """At the paths that they need in order to import one another."""
    files = {}
    for name, file in local_modules(cls).items():
        folders = name.split(".")[: None if file.name == "__init__.py" else -1]
        files["/".join(["source", *folders, file.name])] = file.read_bytes()
    return files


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
