"""A submission as a leaderboard sees it: its tier, its standing and its scores."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from shortbench.data.registry import DATASETS
from shortbench.data.spec import DatasetSpec
from shortbench.methods.track import Tier, TunedOn
from shortbench.results.search import Search, searched_keys
from shortbench.results.series import Series
from shortbench.results.submission import InSuite, Submission, tier_of
from shortbench.runs.records import settings_of
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import json_digest, slug
from shortbench.support.formats import read_record
from shortbench.support.settings import setting_text

SUBMISSION = "submission.json"
ERM = "erm"


def reasons_unranked(
    spec: DatasetSpec,
    changes: Mapping[str, Any],
    seeds: tuple[int, int],
    tuned_on: TunedOn,
    search: Search | None,
) -> list[str]:
    """Why a result cannot be ranked; empty if it can. What the standard search chose is on the
    protocol."""
    searched = set(searched_keys(search))
    changes = {key: value for key, value in changes.items() if key not in searched}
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
        return cls.from_submission(read_record(Submission, folder / SUBMISSION), folder)

    @classmethod
    def from_submission(cls, s: Submission, folder: Path) -> "Entry":
        try:
            spec = DATASETS.get(s.dataset.name, s.dataset.version).spec
        except ShortbenchError as error:
            raise UsageError(
                f"{folder / SUBMISSION} is for a dataset that is not here. {error}"
            ) from None
        runs = {(run.data_seed, run.train_seed): run for run in s.runs}
        given = s.dataset, s.method, s.recipe, s.uses, s.select
        return cls(spec, *given, s.tuning.on, runs, s.samples, folder, s)

    @cached_property
    def name(self) -> str:
        """Without the values that the standard search chose."""
        if self.submission.in_suite:
            return self.submission.in_suite.entry
        return self.method.model_copy(update={"changed": self.set_by_hand}).label()

    @cached_property
    def set_by_hand(self) -> list[str]:
        search = self.submission.search
        searched = set(searched_keys(search))
        return [name for name in self.method.changed if f"method.{name}" not in searched]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Its settings before the standard search."""
        search = self.submission.search
        return (
            search.trials[0].settings
            if search
            else settings_of(self.spec, self.method, self.recipe)
        )

    @cached_property
    def tier(self) -> Tier:
        return tier_of(self.method, self.uses, self.select, self.submission.tuning)

    @cached_property
    def reasons_unranked(self) -> list[str]:
        s = self.submission
        seeds = s.data_seeds, s.train_seeds
        return reasons_unranked(self.spec, self.off_protocol, seeds, self.tuned_on, s.search)

    @cached_property
    def is_erm(self) -> bool:
        """The suite's own, with the protocol's recipe or the search's choice."""
        own_recipe = any(key.startswith("recipe.") for key in self.off_protocol)
        return (
            self.name == ERM
            and (self.submission.method.package or "").startswith("shortbench==")
            and self.tuned_on != "test"
            and (self.submission.search is not None or not own_recipe)
        )

    @cached_property
    def ceiling(self) -> Estimate | None:
        """Its score, if it is ERM with the shortcut removed."""
        spec, s = self.spec, self.submission
        removed = {f"dataset.{key}": value for key, value in spec.ceiling.items()}
        whole = (s.data_seeds, s.train_seeds) == (spec.data_seeds, spec.train_seeds)
        if removed and self.is_erm and whole and self.off_protocol == removed:
            return self.score(spec.ceiling_metric)
        return None

    @cached_property
    def identity(self) -> str:
        """The name that `submit` gives its folder."""
        s = self.submission
        settings, data = settings_of(self.spec, s.method, s.recipe), self.fingerprints.get(0, "")
        runs = settings, s.select, data, (s.data_seeds, s.train_seeds)
        return folder_name(s.method.name, runs, s.in_suite, s.credit.authors)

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


def folder_name(method: str, runs: Sequence[Any], in_suite: InSuite | None, authors: str) -> str:
    """A suite has one entry for each method and tier, whatever its search has chosen."""
    what = [in_suite.suite, in_suite.entry, in_suite.tier] if in_suite else runs
    return f"{slug(method)}-{json_digest([method, *what, authors])[:8]}"


def submission_folders(root: Path, dataset_id: str = "*") -> list[Path]:
    return sorted(folder for folder in root.glob(f"submissions/{dataset_id}/*") if folder.is_dir())
