"""`sb.benchmark`: plan the trials, run them, run the seeds of their choice, and make the board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from shortbench.data.spec import DatasetSpec
from shortbench.data.suites import Suite, find_suite, tasks_of
from shortbench.methods.method import Method
from shortbench.protocol.dry_run import Kind, needs_of
from shortbench.protocol.running import cell_of, complete, entry_for
from shortbench.protocol.search import SearchPlan, plan_search, run_searches
from shortbench.protocol.submit import Claims, declared, require_declaration
from shortbench.reports.suite_result import SuiteResult, suite_result
from shortbench.results.board import Board, board
from shortbench.results.entry import ERM, Entry, InSuite, variant_name
from shortbench.results.rows import Row
from shortbench.results.saw import Tier
from shortbench.results.scores import joined
from shortbench.results.search import Search
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment, Planner, checked_count
from shortbench.runs.runner import Runner, by_experiment
from shortbench.runs.workers import Local
from shortbench.submissions.benchmarks import save_benchmark
from shortbench.submissions.loading import submitted_scores
from shortbench.submissions.writing import check_submittable, prepare, write_submission
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_STORE, DEFAULT_SUITE
from shortbench.support.errors import InapplicableError, UsageError, unknown


def benchmark(
    method: str | Method,
    suite: str = DEFAULT_SUITE,
    *,
    tier: str | None = None,
    datasets: Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    sources: str | Path | None = None,
    out: str | Path = DEFAULT_STORE,
    force: bool = False,
    tuned_on: str | None = None,
) -> SuiteResult:
    """Searches, runs the seeds of every task, and sets the method beside the suite's baselines.

    Args:
        method: An instance, a registered name or the path of a Python file. Hyperparameters that
            it is given are held, and the search covers the other ranges.
        suite: `name` or `name@version`.
        tier: "blind" runs the defaults with no search. Left out: "validated", or "informed" for a
            method that has `uses`.
        datasets: Only these tasks, which leaves the result unranked.
        device: auto, cpu, mps, cuda or cuda:N.
        jobs: Run in this many worker processes, of one thread each.
        sources: A folder of local copies to use in place of the Hub.
        out: The store's folder.
        force: Train even what the store has.
        tuned_on: What you chose values on by hand: "nothing", "validation", "ood_validation" or
            "test".
    """
    runner = Runner(Path(out).expanduser(), Local(checked_count("jobs", jobs)), force)
    planner = Planner(runner.executor.device(device), sources, runner.store)
    names = [datasets] if isinstance(datasets, str) else datasets
    plan = plan_benchmark(planner, method, find_suite(suite), tier, names)
    return run_benchmark(plan, runner, Claims(tuned_on))


@dataclass(frozen=True)
class BenchmarkPlan:
    planner: Planner
    method: str | Method
    suite: Suite
    tasks: list[DatasetSpec]
    """Those that were asked for."""
    defaults: dict[str, Experiment]
    """For each of those on which the method can run."""
    searches: dict[str, SearchPlan]
    """Likewise, unless the tier is blind."""
    in_suite: InSuite

    def kinds(self) -> list[Kind]:
        """Lists its runs for a dry run. The seeds cannot be planned until the search has chosen."""
        name = self.in_suite.entry
        if not self.searches:
            return [Kind(name, [experiment]) for experiment in self.defaults.values()]
        return [
            Kind(name, self.searches[task].trials, later=len(e.data_seeds) * len(e.train_seeds))
            for task, e in self.defaults.items()
        ]


def plan_benchmark(
    planner: Planner, method: str | Method, suite: Suite, tier: str | None, only: Sequence[str]
) -> BenchmarkPlan:
    """Finds a user's mistakes before any data is built."""
    specs = tasks_of(suite)
    if strays := set(only) - {name for spec in specs for name in (spec.name, spec.id)}:
        raise unknown(f"task of {suite.id}", min(strays), suite.tasks)
    tasks = [spec for spec in specs if not only or {spec.name, spec.id} & set(only)]
    everywhere, refusals = {}, {}
    for spec in specs:
        try:
            everywhere[spec.id] = planner.plan(method, spec.id, {}, (None, None))
        except InapplicableError as error:
            refusals[spec.id] = error
    defaults = {spec.id: everywhere[spec.id] for spec in tasks if spec.id in everywhere}
    if not defaults:
        raise refusals[tasks[0].id]

    first = next(iter(defaults.values()))
    tier = _tier_for(first, tier)
    searches = {t: plan_search(planner, method, t, {}) for t in defaults if tier != "blind"}
    held = {key.removeprefix("method.") for plan in searches.values() for key in plan.held}
    # One name for all tasks, though a value may spell out the default on only some.
    infos = (experiment.method_info for experiment in everywhere.values())
    name = max((variant_name(info, {*held, *info.changed}) for info in infos), key=len)
    pixels = bool(first.method.needs_pixels)
    in_suite = InSuite(suite=suite.id, entry=name, tier=tier, needs_pixels=pixels)
    return BenchmarkPlan(planner, method, suite, tasks, defaults, searches, in_suite)


def run_benchmark(plan: BenchmarkPlan, runner: Runner, claims: Claims) -> SuiteResult:
    note(str(needs_of(plan.defaults.values())))
    baselines = submitted_scores(plan.tasks, claims.root)
    baselines = baselines[baselines.suite == plan.suite.id]
    scores = _run(plan, runner, claims)
    ranking = board(joined([scores, baselines]), plan.tasks)
    if not _row_in(ranking, scores).tuned_alike:
        note("No committed ERM has these tasks' data, so ERM runs too.")
        tier, tasks = "validated" if plan.searches else "blind", [task.id for task in plan.tasks]
        erm = plan_benchmark(plan.planner, ERM, plan.suite, tier, tasks)
        erm_scores = _run(erm, runner, Claims(root=claims.root))
        ranking = board(joined([scores, erm_scores, baselines]), plan.tasks)
    return suite_result(ranking, replace(_row_in(ranking, scores), suite=tasks_of(plan.suite)))


def _run(plan: BenchmarkPlan, runner: Runner, claims: Claims) -> pd.DataFrame:
    """Returns the scores of the method's seeds on every task, and keeps them in the store."""
    if claims.submits:
        for experiment in plan.defaults.values():
            check_submittable(experiment)
            require_declaration(experiment, None, claims)
        prepare(claims.root)

    experiments, searches = dict(plan.defaults), dict[str, Search]()
    if plan.searches:
        note("Searching.")
        for search, _ in run_searches(runner, list(plan.searches.values())):
            task, seeds = search.dataset.id, (None, None)
            searches[task] = search
            experiments[task] = plan.planner.plan(
                plan.method, task, search.choice, seeds, search.select
            )

    jobs = runner.jobs(list(experiments.values()))
    by_task = list(by_experiment(jobs).values())
    entries = [_entry(plan, task_jobs, searches, runner.store, claims) for task_jobs in by_task]
    if any(entry.undeclared for entry in entries):  # a value may be the default on some tasks
        entries = [replace(entry, undeclared=True) for entry in entries]
    note("Running the seeds.")
    failures = complete(runner, jobs)
    cells = [
        cell_of(entry, task_jobs, failures)
        for entry, task_jobs in zip(entries, by_task, strict=True)
    ]

    save_benchmark(runner.store, cells, jobs[0].request)
    if claims.submits:
        for cell, task_jobs in zip(cells, by_task, strict=True):
            note(f"Wrote {write_submission(cell, task_jobs, claims.root)}")
    return joined(cell.scores for cell in cells)


def _entry(
    plan: BenchmarkPlan,
    jobs: Sequence[Job],
    searches: Mapping[str, Search],
    store: Path,
    claims: Claims,
) -> Entry:
    cannot_run = tuple(task.id for task in plan.tasks if task.id not in plan.defaults)
    entry = replace(entry_for(jobs), in_suite=plan.in_suite, cannot_run=cannot_run)
    entry = declared(entry, store, searches.get(entry.spec.id), claims)
    # ERM may run as the reference of a blind method, whatever else has been tried with it.
    if (
        plan.in_suite.tier == "blind"
        and entry.saw.is_tuned
        and (claims.submits or not entry.is_erm)
    ):
        raise _not_blind(entry.method.name, f"was tuned for {entry.spec.id} on {entry.tuning}")
    return entry


def _tier_for(experiment: Experiment, wanted: str | None) -> Tier:
    if wanted == "blind" and experiment.uses:
        raise _not_blind(experiment.method_info.name, f"uses {' and '.join(experiment.uses)}")
    if wanted not in (None, "blind", "validated", "informed" if experiment.uses else None):
        raise unknown("tier for this method", str(wanted), ["blind", "validated"])
    return "blind" if wanted == "blind" else "informed" if experiment.uses else "validated"


def _not_blind(method: str, cause: str) -> UsageError:
    return UsageError(f"{method} {cause}, so it cannot be blind. Leave out --tier.")


def _row_in(ranking: Board, scores: pd.DataFrame) -> Row:
    return next(row for row in ranking.rows if row.entry is scores.entry.iloc[0])
