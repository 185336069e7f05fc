"""A submission as a leaderboard sees it: its track, its standing and its scores."""

import hashlib
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from shortbench.datasets.registry import DATASETS
from shortbench.results.series import Series
from shortbench.schemas.formats import read_record
from shortbench.schemas.run import settings_of
from shortbench.schemas.settings import setting_text
from shortbench.schemas.spec import DatasetSpec
from shortbench.schemas.submission import Submission
from shortbench.schemas.track import TunedOn
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import slug

SUBMISSION = "submission.json"


def reasons_unranked(
    spec: DatasetSpec, changes: Mapping[str, Any], seeds: tuple[int, int], tuned_on: TunedOn
) -> list[str]:
    """Why a result cannot be ranked; empty if it can."""
    reasons = [f"off the protocol: {setting_text(key, value)}" for key, value in changes.items()]
    if seeds != (spec.data_seeds, spec.train_seeds):
        wanted = f"{spec.data_seeds} × {spec.train_seeds}"
        reasons.append(f"too few seeds: {seeds[0]} × {seeds[1]} of {wanted}")
    return reasons + (["tuned on test data"] if tuned_on == "test" else [])


@dataclass(frozen=True, eq=False)
class Entry(Series):
    folder: Path
    submission: Submission

    @classmethod
    def load(cls, folder: Path) -> "Entry":
        s = read_record(Submission, folder / SUBMISSION)
        try:
            spec = DATASETS.get(s.dataset.name, s.dataset.version).spec
        except ShortbenchError as error:
            raise UsageError(
                f"{folder / SUBMISSION} is for a dataset that is not here. {error}"
            ) from None
        runs = {(run.data_seed, run.train_seed): run for run in s.runs}
        return cls(
            spec, s.dataset, s.method, s.recipe, s.uses, s.select, s.tuning.on, runs, folder, s
        )

    @cached_property
    def name(self) -> str:
        return self.method.label()

    @cached_property
    def reasons_unranked(self) -> list[str]:
        seeds = self.submission.data_seeds, self.submission.train_seeds
        return reasons_unranked(self.spec, self.off_protocol, seeds, self.tuned_on)

    @cached_property
    def identity(self) -> str:
        """The name that `submit` gives its folder."""
        s = self.submission
        settings, data = settings_of(self.spec, s.method, s.recipe), self.fingerprints.get(0, "")
        seeds = s.data_seeds, s.train_seeds
        return folder_name(s.method.name, settings, s.select, data, seeds, s.credit.authors)

    def command(self, root: Path) -> str:
        """To be run from the folder that holds `root`, the leaderboards."""
        submission, method = self.submission, self.submission.method
        reference = method.name
        if method.source is not None:
            file = root.resolve().name / self.folder.relative_to(root) / method.source
            reference = file.as_posix() + (f":{method.name}" if "=" not in method.name else "")
        words = ["shortbench", "evaluate", "--method", reference, "--dataset", self.spec.id]
        # Every hyperparameter, since a later release may have other defaults.
        settings = {f"method.{k}": v for k, v in method.hyperparameters.items()}
        settings |= self.off_protocol
        settings |= {"recipe.finetune": True} if self.track.finetunes else {}
        for key, value in settings.items():
            words += ["--set", setting_text(key, value)]
        words += ["--data-seeds", str(submission.data_seeds)]
        words += ["--train-seeds", str(submission.train_seeds)]
        if submission.select:
            words += ["--select", submission.select]
        if all(run.environment.threads == 1 for run in submission.runs):
            words += ["--jobs", "2"]  # any number of workers rounds as one thread does
        return shlex.join(words)


def folder_name(method: str, *identity: Any) -> str:
    key = hashlib.sha256(json.dumps([method, *identity], sort_keys=True).encode()).hexdigest()
    return f"{slug(method)}-{key[:8]}"


def submission_folders(root: Path, dataset_id: str = "*") -> list[Path]:
    return sorted(folder for folder in root.glob(f"submissions/{dataset_id}/*") if folder.is_dir())
