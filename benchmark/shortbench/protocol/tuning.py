"""Searching a grid on a validation metric."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shortbench.data.spec import DatasetSpec, Metric, search_metric
from shortbench.methods.predictor import DivergedError
from shortbench.protocol.grids import Grid, points_of, size_of
from shortbench.results.search import Search, Trial
from shortbench.results.searches import log_search
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_text
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.runs.runner import Failures, Runner, by_experiment, summary_of
from shortbench.runs.stored import load_run
from shortbench.scoring.intervals import estimate
from shortbench.support.console import warn
from shortbench.support.errors import ShortbenchError, UsageError, unknown

MOST_TRIALS = 500


def _check_grid(grid: Grid) -> None:
    for key in (key for key in grid if key.startswith("dataset.")):
        raise UsageError(f"{key} changes the problem, so it cannot be tuned. Fix it with --set.")
    if (size := size_of(grid)) > MOST_TRIALS:
        raise UsageError(f"This grid has {size:,} points, and the limit is {MOST_TRIALS}.")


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
    metric_name: str | None,
    runner: Runner,
) -> tuple[Search, str]:
    """Runs `plan(point, select)` at each point. Gives the search, and a table of its scores."""
    _check_grid(grid)
    points = points_of(grid)
    spec = plan(points[0], None).spec
    metric_name = metric_name or search_metric(spec).name
    metric = validation_metric(spec, metric_name)
    shifted = metric not in spec.metrics_for("val") or metric_name != metric.name
    # Selection is what brings the shifted validation scores into a run's record.
    experiments = [plan(point, "ood_validation" if shifted else None) for point in points]

    if shifted and any("ood_validation" in experiment.uses for experiment in experiments):
        warn(f"The method learns from the data behind {metric_name}, so overfitting scores well.")

    jobs = runner.jobs(experiments, trials=True)
    failures = runner.complete(jobs)
    outcomes = [_series(own, failures) for own in by_experiment(jobs).values()]
    finished = {
        number: estimate(own.values(metric_name)).mean
        for number, own in enumerate(outcomes)
        if isinstance(own, Series)
    }
    if not finished:
        raise ShortbenchError(f"No point of the grid finished. {summary_of(failures)}")
    best = (max if metric.higher_is_better else min)(finished, key=finished.__getitem__)
    search = Search(
        method=jobs[0].setup.method.name,
        dataset=jobs[0].setup.dataset,
        code=experiments[best].method_info.code,
        metric=metric_name,
        tuned_on="ood_validation" if shifted else "validation",
        trials=[
            Trial(settings=e.settings(), score=finished.get(i)) for i, e in enumerate(experiments)
        ],
        choice=_choice(experiments[best], grid),
    )
    log_search(search, runner.store, experiments[best].method_info.name)
    return search, _table(points, outcomes, best, metric_name)


def _series(jobs: Sequence[Job], failures: Failures) -> Series | str:
    if errors := [failures[job.training] for job in jobs if job.training in failures]:
        return "diverged" if errors[0].was(DivergedError) else "failed"
    return Series.of(jobs[0].experiment.spec, [load_run(job.result.folder) for job in jobs])


def _choice(best: Experiment, grid: Grid) -> dict[str, Any]:
    """The grid's keys, and the hyperparameters that the user held away from their defaults."""
    keys = {*grid, *(f"method.{name}" for name in best.method_info.changed)}
    return {key: value for key, value in best.settings().items() if key in keys}


def _table(
    points: Sequence[Mapping[str, Any]], outcomes: Sequence[Series | str], best: int, metric: str
) -> str:
    rows: list[list[Value]] = []
    for number, (point, own) in enumerate(zip(points, outcomes, strict=True)):
        if isinstance(own, str):
            rows.append([*point.values(), own, ""])
        else:
            remarks = filter(None, ["chosen" if number == best else "", own.deaths()])
            rows.append([*point.values(), estimate(own.values(metric)), "; ".join(remarks)])
    return as_text(Table([*points[0], f"{metric} (%)", ""], rows, left=len(points[0])))
