"""The frame of scores. The store and the submissions are two loaders of these columns."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field, NonNegativeInt

from shortbench.data.spec import DatasetSpec
from shortbench.methods.journal import Divergence
from shortbench.results.entry import Entry
from shortbench.runs.records import Environment
from shortbench.support.files import json_digest
from shortbench.support.records import Record

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

Count = Annotated[int, Field(ge=0, le=10**18)]
Seconds = Annotated[float, Field(ge=0, le=1e10)]
"""Both are bounded, so that no submission's figure can overflow a mean or a plot."""

COLUMNS = {
    "entry": "The `Entry` that the score belongs to",
    "task": "Its dataset, as name@version",
    "owner": "Whose row it goes into: a submission's authors, or None for the user",
    "data_seed": "",
    "train_seed": "",
    "data": "The same text wherever the data counts as the same",
    "key": "The same text wherever it is the same run, in a store or in a submission",
    "status": "ok; dead, if a model predicts one class for all; or failed, which counts at chance",
    "run": "Its `RunSummary`, for what it cost and where it lies",
    "metric": "",
    "value": "A fraction",
}


class RunScores(Record):
    """One run, as a submission holds it."""

    data_seed: NonNegativeInt
    train_seed: NonNegativeInt
    fingerprint: Digest
    parameters: Count | None
    steps: Count
    seconds: Seconds
    failed_members: Count
    """Dead or diverged, and counted in the metrics."""
    environment: Environment
    metrics: dict[str, float]
    members: NonNegativeInt | None = None
    dead_members: list[int] = []
    failed: bool = False
    """A suite's run that gave no predictor. It has no predictions, and counts at chance."""
    floor: float | None = None
    """In a benchmark, the chance level of its test set. A lower score counts as this."""


class RunSummary(RunScores):
    """One run, with where it lies."""

    path: Path
    divergences: list[Divergence] = []
    stored: bool = True
    """Whether it was there already, instead of being trained just now."""


def scores_of(entry: Entry, runs: Iterable[RunSummary]) -> pd.DataFrame:
    """Returns a row for each metric of each run."""
    owner = entry.credit.authors if entry.origin == "submitted" else None
    rows = []
    for run in runs:
        seeds = run.data_seed, run.train_seed
        data = data_of(entry, run.fingerprint)
        # With the score, since a script's method has no digest that tells two trainings apart.
        key = json_digest([entry.key, data, seeds, run.metrics[entry.spec.ranking_metric]])
        status = "failed" if run.failed else "dead" if run.failed_members else "ok"
        about = (entry, entry.spec.id, owner, *seeds, data, key, status, run)
        rows += [(*about, metric, value) for metric, value in run.metrics.items()]
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object)


def joined(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(columns=list(COLUMNS), dtype=object), *frames])


def where(scores: pd.DataFrame, wanted: Callable[[Entry], object]) -> pd.DataFrame:
    """Returns the scores of the entries that are wanted."""
    return scores[scores.entry.isin(list(filter(wanted, scores.entry.unique())))]


def data_of(entry: Entry, fingerprint: str) -> str:
    if entry.dataset.canonical and _ranks_any_copy(entry.spec):
        return json_digest(entry.dataset.parameters)
    return fingerprint


def _ranks_any_copy(spec: DatasetSpec) -> bool:
    """Says whether canonical copies count as the same data, whatever their bytes."""
    return bool(spec.sources) and all(source.counted_by for source in spec.sources.values())
