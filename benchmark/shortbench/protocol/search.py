"""The standard search: the same twelve trials for every method, on a seed that no result uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shortbench.data.exports import Export
from shortbench.data.spec import search_level, search_metric
from shortbench.methods.method import Method
from shortbench.methods.registry import find_method
from shortbench.methods.space import (
    SEARCH_SEED,
    Dimension,
    method_space,
    points_in,
    recipe_space,
)
from shortbench.results.search import Search, Trial, best_trial, searched_keys
from shortbench.results.searches import log_search
from shortbench.results.tables import Table, Value, as_text
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment, Planner
from shortbench.runs.runner import Failures, Runner, distinct, first_error
from shortbench.runs.stored import load_run
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import InapplicableError, UsageError


@dataclass(frozen=True)
class SearchPlan:
    space: list[Dimension]
    points: list[dict[str, Any]]
    trials: list[Experiment]

    def conclude(self, jobs: Sequence[Job], failures: Failures) -> Search:
        """From the trials' records, which have validation scores and no others."""
        first = self.trials[0]
        own = {job.experiment: job for job in jobs}
        metric, trials = search_metric(first.spec), []
        for point, job in zip(self.points, map(own.__getitem__, self.trials), strict=True):
            record = None if job.training in failures else load_run(job.result.folder).record
            scores = record.metrics if record else {}
            selects = record is not None and record.members > 1
            trials.append(
                Trial(
                    settings=first.settings() | point,
                    score=scores.get(metric.name),
                    selected_score=scores.get(f"selected_{metric.name}") if selects else None,
                    dead_members=len(record.dead_members) if record else 0,
                )
            )
        best, select = best_trial(trials, metric.higher_is_better) or (trials[0], None)
        keys = {*(d.key for d in self.space), *(f"method.{k}" for k in first.method_info.changed)}
        return Search(
            method=first.method_info.name,
            dataset=own[first].setup.dataset,
            code=first.method_info.code,
            metric=metric.name,
            tuned_on=search_level(first.spec),
            trials=trials,
            choice={key: value for key, value in best.settings.items() if key in keys},
            select=select,
            space=self.space,
        )


def plan_search(
    planner: Planner, method: str | Method, dataset: str, settings: Mapping[str, Any]
) -> SearchPlan:
    """A hyperparameter that `settings` or the method's variant sets is held, and not searched."""
    first = planner.plan(method, dataset, settings, (1, 1))
    search_metric(first.spec)
    space = recipe_space(first.spec, first.recipe)
    if taken := settings.keys() & {own.key for own in space}:
        raise UsageError(f"The search chooses {min(taken)}. To fix it, give your own --grid.")
    variant = method.model_fields_set if isinstance(method, Method) else find_method(method)[1]
    held = {*settings, *(f"method.{name}" for name in variant)}
    space += [own for own in method_space(type(first.method)) if own.key not in held]
    points, trials = points_in(space), []
    seed: dict[str, Any] = {"data_seeds": [SEARCH_SEED]}
    if first.spec.fixed or isinstance(first.definition, Export):
        seed = {"train_seeds": [SEARCH_SEED]}
    for point in points:
        try:
            trial = planner.plan(method, dataset, {**settings, **point}, (1, 1))
        except UsageError as error:
            raise UsageError(f"A range holds a value that the method refuses. {error}") from None
        if trial.uses != first.uses:
            raise UsageError("A hyperparameter that changes `uses` cannot have a range.")
        trials.append(replace(trial, trial=True, **seed))
    return SearchPlan(space, points, trials)


def run_search(
    planner: Planner, runner: Runner, method: str, dataset: str, settings: Mapping[str, Any]
) -> tuple[Search, str]:
    """On one dataset. Gives the search, and a table of its scores."""
    plan = plan_search(planner, method, dataset, settings)
    jobs = runner.jobs(plan.trials)
    failures = runner.complete(jobs)
    check_failures(jobs, failures)
    search = plan.conclude(jobs, failures)
    log_search(search, runner.store, jobs[0].setup.method.name)
    return search, as_text(_table(search, search_metric(plan.trials[0].spec).higher_is_better))


def check_failures(jobs: Sequence[Job], failures: Failures) -> None:
    """A method's failure counts against it, unless it has no run at all. A worker's never does."""
    if others := {slot: own for slot, own in failures.items() if not own.in_method}:
        raise first_error(others)
    for failure in failures.values():
        if failure.was(InapplicableError):
            raise UsageError(
                "The method reads images where there are only a frozen backbone's features. "
                "Declare that in its class, as needs_pixels = True."
            )
    if len(failures) == len(distinct(jobs)):
        raise first_error(failures)


def _table(search: Search, higher_is_better: bool) -> Table:
    def percent(score: float | None) -> Value:
        return None if score is None else Estimate(mean=score, low=None, high=None)

    keys = searched_keys(search)
    best = best_trial(search.trials, higher_is_better)
    selects = any(trial.selected_score is not None for trial in search.trials)
    rows: list[list[Value]] = []
    for trial in search.trials:
        row: list[Value] = [str(trial.settings.get(key, "default")) for key in keys]
        row.append(percent(trial.score) or "failed")
        row += [percent(trial.selected_score)] if selects else []
        remarks = ["chosen"] if best and best[0] is trial else []
        remarks += ["dead models"] if trial.dead_members else []
        rows.append([*row, "; ".join(remarks)])
    header = [*keys, f"{search.metric} (%)", *(["selected member"] if selects else []), ""]
    return Table(header, rows, left=len(keys))
