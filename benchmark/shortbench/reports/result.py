"""The result of `sb.evaluate`, and its printed form."""

from typing import Any, Literal

from pydantic import Field

from shortbench.data.changes import parameter_changes, recipe_settings
from shortbench.data.spec import DatasetInfo, DatasetSpec
from shortbench.methods.track import Select, Use
from shortbench.models.recipe import Recipe
from shortbench.reports.tables import Table, as_text
from shortbench.results.cells import Cell, sampling_text
from shortbench.results.scores import RunSummary
from shortbench.runs.records import MethodInfo
from shortbench.scoring.intervals import Estimate, estimate
from shortbench.scoring.metrics import Sample
from shortbench.support.console import counted
from shortbench.support.records import Record

FIXED_DATA = (
    "Every seed has the same test examples, so the intervals leave out their sampling error."
)
WHY_DEAD = (
    "A collapsed model predicts one class for all, as after too high a learning rate or penalty."
)
NON_CANONICAL = "Non-canonical: the source data is not the pinned data."


class Result(Record):
    """The result of `sb.evaluate`. It prints as a table, and `summary[metric]` has the scores."""

    format_version: Literal[1] = 1
    dataset: DatasetInfo
    method: MethodInfo
    uses: tuple[Use, ...]
    select: Select | None
    recipe: Recipe
    runs: list[RunSummary]
    summary: dict[str, Estimate]
    samples: dict[str, Sample] = {}
    """Where the data is fixed: the test examples behind each metric."""
    adapts: bool = False
    """Whether the predictor's answer for one example depends on the others in its batch."""
    spec: DatasetSpec = Field(exclude=True)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        method = f"Method:  {_with_values(self.method.name, self.method.hyperparameters)}"
        seen = [*self.uses, *(["unlabelled test data, through its batch"] if self.adapts else [])]
        uses = f"Uses:    {', '.join(seen) or 'only inputs and their labels'}"
        return "\n".join([method, uses, *heading(self), "", _table(self), "", *_remarks(self)])


def result_of(cell: Cell) -> Result:
    entry = cell.entry
    everywhere = {name: v for name, v in cell.values.items() if len(v) == len(cell.runs)}
    return Result(
        dataset=entry.dataset,
        method=entry.method,
        uses=tuple(sorted({*entry.uses, entry.select})) if entry.select else entry.uses,
        select=entry.select,
        recipe=entry.recipe,
        runs=list(cell.runs.values()),
        summary={name: estimate(values) for name, values in everywhere.items()},
        samples=dict(entry.samples),
        adapts=entry.observed.adapts,
        spec=entry.spec,
    )


def heading(result: Result) -> list[str]:
    """Returns the lines that name its dataset, any changed settings, and its seeds."""
    parameters = parameter_changes(result.spec, result.dataset.parameters)
    lines = [f"Dataset: {_with_values(result.dataset.id, parameters)}"]
    if changes := recipe_settings(result.spec, result.recipe):
        lines.append(f"Recipe:  {_with_values('changed', changes)}")
    data = len({run.data_seed for run in result.runs})
    train = len({run.train_seed for run in result.runs})
    over = "data" if data > 1 else "training"
    spread = f", as the mean ± its 95% interval over {over} seeds" if result.runs[1:] else ""
    seeds = f"{counted(data, 'data seed')} × {counted(train, 'training seed')}"
    return [*lines, f"Seeds:   {seeds}", f"Scores:  in percent{spread}"]


def _with_values(name: str, values: dict[str, Any]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in values.items() if value is not None)
    return f"{name} ({listed})" if listed else name


def _table(result: Result) -> str:
    members = result.runs[0].members or 1
    columns = {"Score": "{}"}
    if members > 1:
        columns = {"Single model": "{}@1"}
        columns |= {f"First {m}": f"{{}}@{m}" for m in (2, 4) if m < members <= 8}
        columns[f"Ensemble of {members}"] = "{}"
        columns |= {"Selected": "selected_{}"} if result.select else {}
        columns["Oracle"] = "oracle_{}"
    elif result.select and result.recipe.choose_epoch:
        columns = {"Blind epoch": "{}", "Selected epoch": "selected_{}"}
    rows = []
    for metric in result.spec.metrics:
        if metric.name not in result.summary or (metric.of_members and members == 1):
            continue
        title = metric.description + (" *" if metric.name == result.spec.ranking_metric else "")
        row = [title, *(result.summary.get(name.format(metric.name)) for name in columns.values())]
        if sample := result.samples.get(metric.name):
            row.append(sampling_text(sample, result.summary[metric.name].mean))
        rows.append(row)
    return as_text(Table(["", *columns, *(["Sampling error"] if result.samples else [])], rows))


def _remarks(result: Result) -> list[str]:
    runs = result.runs
    lines = [f"* The dataset's main metric: {result.spec.ranking_metric}."]
    if runs[0].members != 1:
        lines.append("Oracle: the member that is best on the test data. It is only a bound.")
    if result.samples:
        lines.append(FIXED_DATA)
    if len(runs) == 1:
        lines.append("This is one run, so it has no error bars.")
    if not result.dataset.canonical:
        lines.append(NON_CANONICAL)
    for run in runs:
        seeds = f"Seeds {run.data_seed}/{run.train_seed}"
        if run.divergences:
            lines.append(f"{seeds}: diverged and kept: {'; '.join(map(str, run.divergences))}.")
        if run.dead_members:
            dead = ", ".join(map(str, run.dead_members))
            lines.append(f"{seeds}: collapsed and kept: member {dead}.")
    if any(run.dead_members for run in runs):
        lines.append(WHY_DEAD)
    place = runs[0].path if len(runs) == 1 else runs[0].path.parent
    if stored := sum(run.stored for run in runs):
        which = "A stored result" if len(runs) == 1 else f"{stored} of {len(runs)} runs are stored"
        return [*lines, f"{which}, from {place}. --force trains again."]
    return [*lines, f"Saved in {place}"]
