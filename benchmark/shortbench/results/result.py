"""A method's runs on a dataset, summarised over seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from shortbench.data.changes import recipe_settings
from shortbench.data.spec import DatasetInfo, DatasetSpec
from shortbench.methods.journal import Divergence
from shortbench.methods.track import Select, Use
from shortbench.models.recipe import Recipe
from shortbench.results.series import Series, sampling_text
from shortbench.results.tables import Table, as_text
from shortbench.runs.records import MethodInfo
from shortbench.runs.stored import Run
from shortbench.scoring.intervals import Estimate, estimate
from shortbench.scoring.metrics import Sample
from shortbench.support.records import Record

FIXED_DATA = "Every seed has the same test images, so the intervals leave out their sampling error."
WHY_DEAD = "A dead model predicts one class for all, as after too high a rate or penalty."


class RunSummary(Record):
    data_seed: int
    train_seed: int
    fingerprint: str
    members: int
    parameters: int | None
    steps: int
    seconds: float
    dead_members: list[int]
    divergences: list[Divergence]
    metrics: dict[str, float]
    stored: bool
    """Whether it came from the store instead of being trained just now."""
    path: Path


class Result(Record):
    """What `sb.evaluate` returns. Printed, it is a table; `summary[metric]` has the figures."""

    format_version: Literal[1] = 1
    dataset: DatasetInfo
    method: MethodInfo
    uses: tuple[Use, ...]
    select: Select | None
    recipe: Recipe
    runs: list[RunSummary]
    summary: dict[str, Estimate]
    samples: dict[str, Sample] = {}
    """Where the data is fixed: the test images behind each metric."""
    spec: DatasetSpec = Field(exclude=True)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return "\n".join([*_heading(self), "", _table(self), "", *_remarks(self)]).rstrip()


def summarise(spec: DatasetSpec, runs: Sequence[Run], stored: Sequence[bool]) -> Result:
    series, summaries = Series.of(spec, runs), []
    for run, was_there in zip(runs, stored, strict=True):
        known = dict(run.record.setup) | dict(run.record) | {"stored": was_there, "path": run.path}
        summaries.append(RunSummary.model_validate({k: known[k] for k in RunSummary.model_fields}))
    return result_of(series, summaries)


def result_of(series: Series, summaries: list[RunSummary]) -> Result:
    return Result(
        dataset=series.dataset,
        method=series.method,
        uses=series.uses,
        select=series.select,
        recipe=series.recipe,
        runs=summaries,
        summary={name: estimate(series.values(name)) for name in series.metrics},
        samples=dict(series.samples),
        spec=series.spec,
    )


def seed_counts(result: Result) -> tuple[int, int]:
    return len({r.data_seed for r in result.runs}), len({r.train_seed for r in result.runs})


def seeds_line(result: Result) -> str:
    data, train = seed_counts(result)
    over = "data" if data > 1 else "training"
    spread = f"mean ± 95% interval over {over} seeds" if len(result.runs) > 1 else "no interval"
    return f"Seeds:   {data} data × {train} training; in percent, {spread}"


def problem_lines(result: Result) -> list[str]:
    lines = [f"Dataset: {_with_values(result.dataset.id, result.dataset.parameters)}"]
    if changes := recipe_settings(result.spec, result.recipe):
        lines.append(f"Recipe:  {_with_values('changed', changes)}")
    return lines


def _heading(result: Result) -> list[str]:
    return [
        f"Method:  {_with_values(result.method.name, result.method.hyperparameters)}",
        *problem_lines(result),
        f"Uses:    {', '.join(result.uses) or 'no side information'}",
        seeds_line(result),
    ]


def _with_values(name: str, values: dict[str, Any]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in values.items() if value is not None)
    return f"{name} ({listed})" if listed else name


def _table(result: Result) -> str:
    members = result.runs[0].members
    columns = {"Single model": "{}"}
    if members > 1:
        columns = {"Single model": "{}@1"}
        columns |= {f"First {m}": f"{{}}@{m}" for m in (2, 4) if m < members <= 8}
        columns[f"Ensemble of {members}"] = "{}"
        columns |= {"Selected": "selected_{}"} if result.select else {}
        columns["Oracle"] = "oracle_{}"
    metrics = [m for m in result.spec.metrics if m.name in result.summary]
    metrics = [m for m in metrics if members > 1 or not m.of_members]
    rows = [
        [
            metric.description + (" *" if metric.name == result.spec.ranking_metric else ""),
            *(result.summary.get(column.format(metric.name), "") for column in columns.values()),
        ]
        for metric in metrics
    ]
    if not result.samples:
        return as_text(Table(["", *columns], rows))
    rows = [[*row, sampling_of(result, m.name)] for row, m in zip(rows, metrics, strict=True)]
    return as_text(Table(["", *columns, "Sampling error"], rows))


def sampling_of(result: Result, metric: str) -> str:
    sample = result.samples.get(metric.removeprefix("selected_"))
    return sampling_text(sample, result.summary[metric].mean) if sample else ""


def _remarks(result: Result) -> list[str]:
    runs = result.runs
    lines = [f"* The ranking metric, {result.spec.ranking_metric}."]
    if runs[0].members > 1:
        lines.append("Oracle: the one member that ranks best on the test data, so not a result.")
    if result.samples:
        lines.append(FIXED_DATA)
    if len(runs) == 1:
        lines.append("One run is noisy: `shortbench compare` gives a verdict over seeds.")
    if not result.dataset.canonical:
        lines.append("Non-canonical: the source images are not the pinned ones.")
    for run in runs:
        seeds = f"Seeds {run.data_seed}/{run.train_seed}"
        if run.divergences:
            lines.append(f"{seeds}: diverged and kept: {'; '.join(map(str, run.divergences))}.")
        if run.dead_members:
            dead = ", ".join(map(str, run.dead_members))
            lines.append(f"{seeds}: dead and kept: member {dead}.")
    if any(run.dead_members for run in runs):
        lines.append(WHY_DEAD)
    place = runs[0].path if len(runs) == 1 else runs[0].path.parent
    if stored := sum(run.stored for run in runs):
        which = "A stored result" if len(runs) == 1 else f"{stored} of {len(runs)} runs are stored"
        return [*lines, f"{which}, from {place}. --force trains again."]
    return [*lines, f"Saved in {place}"]
