"""Searching a grid on a validation metric."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from shortbench.runs.execution import Execution
from shortbench.runs.experiment import Experiment
from shortbench.runs.searches import log_search
from shortbench.schemas.settings import Typed
from shortbench.schemas.spec import DatasetSpec, Metric
from shortbench.schemas.submission import Search, Trial
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import ShortbenchError, UsageError, unknown

MOST_TRIALS = 500

Grid = dict[str, list[Any]]


def parse_grid(texts: Sequence[str]) -> Grid:
    """`weight=0.1,1` as {"method.weight": ["0.1", "1"]}. Brackets keep their commas."""
    grid: Grid = {}
    for text in texts:
        key, equals, listed = (part.strip() for part in text.partition("="))
        key = key if "." in key else f"method.{key}"
        values = [value.strip() for value in _split_outside_brackets(listed) if value.strip()]
        if not (equals and values):
            raise UsageError(f"Expected --grid KEY=A,B, not {text!r}.")
        if key.startswith("dataset."):
            raise UsageError(
                f"{key} changes the problem, so it cannot be tuned. Fix it with --set."
            )
        grid[key] = list(map(Typed, dict.fromkeys([*grid.get(key, []), *values])))
    if (size := math.prod(map(len, grid.values()))) > MOST_TRIALS:
        raise UsageError(f"This grid has {size:,} points, and the limit is {MOST_TRIALS}.")
    return grid


def validation_metric(spec: DatasetSpec, name: str) -> Metric:
    chosen = {split for selection in spec.selections for split in selection.splits}
    metrics = {metric.name: metric for metric in spec.metrics_for("val", "ood_val")}
    metrics |= {f"selected_{k}": m for k, m in metrics.items() if chosen >= set(m.splits)}
    if name in metrics:
        return metrics[name]
    if any(metric.name in name for metric in spec.metrics_for("test")) and "val_" not in name:
        raise UsageError(
            f"{name} is measured on test data, so it cannot be tuned on. "
            f"The validation metrics are: {', '.join(metrics)}."
        )
    raise unknown("validation metric", name, metrics)


def tune(
    plan: Callable[[Mapping[str, Any], str | None], Experiment],
    grid: Grid,
    metric_name: str,
    execution: Execution,
) -> tuple[Search, str]:
    """Runs `plan(point, select)` at each point. Gives the search, and a table of its scores."""
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    spec = plan(points[0], None).spec
    metric = validation_metric(spec, metric_name)
    shifted = metric not in spec.metrics_for("val") or metric_name != metric.name
    # Selection is what brings the shifted validation scores into a run's record.
    experiments = [plan(point, "ood_validation" if shifted else None) for point in points]

    results = execution.try_each(experiments)
    scores = [result.summary[metric_name] if result else None for result in results]
    finished = {i: score.mean for i, score in enumerate(scores) if score}
    if not finished:
        raise ShortbenchError("The loss stopped being finite at every point of the grid.")
    best = (max if metric.higher_is_better else min)(finished, key=finished.__getitem__)
    search = Search(
        dataset=next(result.dataset for result in results if result),
        code=experiments[best].method_info.code,
        metric=metric_name,
        tuned_on="ood_validation" if shifted else "validation",
        trials=[
            Trial(settings=e.settings(), score=finished.get(i)) for i, e in enumerate(experiments)
        ],
        choice=_choice(experiments[best], grid),
    )
    log_search(search, execution.store, experiments[best].method_info.name)
    return search, _table(points, scores, best, metric_name)


def _choice(best: Experiment, grid: Grid) -> dict[str, Any]:
    """The grid's keys, and the hyperparameters that the user held away from their defaults."""
    keys = {*grid, *(f"method.{name}" for name in best.method_info.changed)}
    return {key: value for key, value in best.settings().items() if key in keys}


def _table(
    points: Sequence[Mapping[str, Any]], scores: Sequence[Estimate | None], best: int, metric: str
) -> str:
    rows = [
        [*point.values(), score or "diverged", "chosen" if number == best else ""]
        for number, (point, score) in enumerate(zip(points, scores, strict=True))
    ]
    return tabulate(rows, [*points[0], f"{metric} (%)", ""], disable_numparse=True)


def _split_outside_brackets(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
