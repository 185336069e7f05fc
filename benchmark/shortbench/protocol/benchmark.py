"""`sb.benchmark`: plan the trials, run them, choose in each seed, and make the board."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, overload

import pandas as pd

from shortbench.data.dataset import refuse_folds
from shortbench.data.registry import Reference
from shortbench.data.suites import SEEDS, find_suite, seeds_of, suite_for
from shortbench.methods.method import Method
from shortbench.protocol.benchmark_plan import BenchmarkPlan, Contender, not_blind, plan_benchmark
from shortbench.protocol.erm_times import erm_seconds
from shortbench.protocol.needs import downloads_of, downloads_text
from shortbench.protocol.seed_searches import Trials, plan_trials, run_trials
from shortbench.protocol.spaces import Space
from shortbench.protocol.submit import Claims, declared, require_declaration
from shortbench.reports.ablation import Ablation, ablation_of
from shortbench.reports.suite_result import SuiteResult
from shortbench.reports.summarizing import suite_result
from shortbench.results.board import Board
from shortbench.results.cells import Cell
from shortbench.results.choices import Rule
from shortbench.results.entry import ERM, Entry, InSuite
from shortbench.results.observed import Observed
from shortbench.results.rows import Row
from shortbench.results.scores import joined, where
from shortbench.results.tuning import recipe_set_by_hand
from shortbench.runs.plan import Planner, checked_count
from shortbench.runs.runner import Failures, Runner, first_error
from shortbench.runs.workers import Local
from shortbench.submissions.benchmarks import save_benchmark
from shortbench.submissions.loading import submitted_scores
from shortbench.submissions.writing import check_submittable, prepare, withdraw, write_submission
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_STORE
from shortbench.support.errors import UsageError

Cells = dict[Rule, list[Cell]]
"""One method's cells on its tasks, under each rule that it may enter."""


class Outcome(NamedTuple):
    cells: Cells
    models: list[Path]
    """The folders of the method's saved models."""


@overload
def benchmark(method: str | Method, suite: str | None = ..., **options: Any) -> SuiteResult: ...
@overload
def benchmark(method: list[str | Method], suite: str | None = ..., **options: Any) -> Ablation: ...
def benchmark(  # type: ignore[misc]
    method: str | Method | list[str | Method],
    suite: str | None = None,
    *,
    tier: str | None = None,
    datasets: Reference | Sequence[Reference] = (),
    settings: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    device: str = "auto",
    jobs: int | None = None,
    sources: str | Path | None = None,
    out: str | Path = DEFAULT_STORE,
    force: bool = False,
    save_models: bool = False,
    tuned_on: str | None = None,
) -> SuiteResult | Ablation:
    """Tunes a method on each dataset and seed, and compares it with the suite's baselines.

    Args:
        method: An instance, a registered name or the path of a Python file. Hyperparameters that
            it is given are fixed, and the search covers the other ranges. A list of methods gives
            an `Ablation`, and one method a `SuiteResult`.
        suite: `name` or `name@version`. Left out: "core", or "real" if only that has `datasets`.
        tier: "blind" selects models with no group labels and no shifted data.
            Left out: "validated", or "informed" for a method that has `uses`.
        datasets: In place of the suite's: any that `sb.evaluate` takes.
        settings: As `--set` takes them: `{"recipe.epochs": 5}`. ERM gets those of the dataset and
            the recipe too.
        seeds: In place of the suite's number. This, `datasets`, or a setting of the dataset or the
            recipe leaves the result unranked.
        device: auto, cpu, mps, cuda or cuda:N.
        jobs: Run in this many worker processes, of one thread each.
        sources: A folder of local copies to use in place of the Hub.
        out: The store's folder.
        force: Train even what the store has.
        save_models: Keep each seed's chosen model for `sb.load_model`. `SuiteResult.models` has
            their folders.
        tuned_on: What you chose values on by hand: "nothing", "validation", "ood_validation" or
            "test".
    """
    runner = Runner(Path(out).expanduser(), Local(checked_count("jobs", jobs)), force)
    planner = Planner(runner.executor.device(device), sources, runner.store)
    several = isinstance(method, list | tuple)
    datasets = [datasets] if isinstance(datasets, Reference) else list(datasets)
    plan = plan_benchmark(
        planner,
        method if isinstance(method, list | tuple) else [method],
        find_suite(suite) if suite else suite_for(datasets),
        datasets=datasets,
        settings=settings,
        seeds=seeds,
        tier=tier,
    )
    ablation = run_benchmark(plan, runner, Claims(tuned_on), save_models=save_models)
    return ablation if several else ablation.results[0]


def run_benchmark(
    plan: BenchmarkPlan, runner: Runner, claims: Claims, *, save_models: bool = False
) -> Ablation:
    for spec in plan.specs if save_models else ():
        refuse_folds(spec, "model to save")
    note(downloads_text(downloads_of(s.defaults for each in plan.contenders for s in each.spaces)))
    others = where(submitted_scores(plan.specs, claims.root), lambda entry: entry.per_seed_searches)
    if isinstance(runner.executor, Local) and any(plan.without(b, others) for b in plan.baselines):
        runner.executor.expect_baselines()
    outcomes = run_contenders(plan, runner, claims, save_models=save_models)
    contenders = [outcome.cells for outcome in outcomes]
    own = where(_scores(*contenders), lambda entry: any(map(entry.is_baseline, plan.baselines)))
    others = joined([own, others])
    for name in plan.baselines:
        others = joined([_missing_baseline(name, plan, contenders, others, runner, claims), others])

    results, rows = [], []
    for cells, folders in outcomes:
        ranking, row = _row(plan, cells, plan.rule, others)
        result = suite_result(ranking, row, plan.suite).model_copy(update={"models": folders})
        if plan.rule != "blind" and "blind" in cells:
            blind = suite_result(*_row(plan, cells, "blind", others), plan.suite)
            result = result.model_copy(update={"blind": blind})
        results.append(result)
        rows.append(row)
    return ablation_of(results, rows)


def _missing_baseline(
    name: str,
    plan: BenchmarkPlan,
    contenders: Sequence[Cells],
    others: pd.DataFrame,
    runner: Runner,
    claims: Claims,
) -> pd.DataFrame:
    """Runs the baseline wherever `others` has none that matches, and returns those scores."""
    known = where(others, lambda entry: entry.is_baseline(name))
    rows = [_row(plan, cells, rule, known)[1] for cells in contenders for rule in cells]
    tasks = {task for row in rows for task in row.lacking(name)}
    if not (lacking := [spec for spec in plan.specs if spec.id in tasks]):
        return joined([])
    title, places = "ERM" if name == ERM else name, ", ".join(spec.id for spec in lacking)
    note(f"There are no precomputed {title} results for {places}, so {title} runs too.")
    # What was declared covers the recipe that it shares, but no reference is tuned on test data.
    shared = any(key.startswith("recipe.") for key in plan.settings) and claims.tuned_on != "test"
    its_claims = replace(claims, tuned_on=claims.tuned_on if shared else None)
    (outcome,) = run_contenders(plan.for_baseline(name, lacking), runner, its_claims)
    return _scores(outcome.cells)


def _scores(*contenders: Cells) -> pd.DataFrame:
    return joined(cell.scores for cells in contenders for row in cells.values() for cell in row)


def _row(plan: BenchmarkPlan, cells: Cells, rule: Rule, others: pd.DataFrame) -> tuple[Board, Row]:
    entries = [cell.entry for cell in cells[rule]]
    others = where(others, lambda entry: entry not in entries)
    ranking = plan.board(joined([*(cell.scores for cell in cells[rule]), others]))
    return ranking, next(row for row in ranking.rows if row.entry is entries[0])


def run_contenders(
    plan: BenchmarkPlan, runner: Runner, claims: Claims, *, save_models: bool = False
) -> list[Outcome]:
    """Runs every method's trials, and keeps what they chose in the store."""
    spaces = [space for contender in plan.contenders for space in contender.spaces]
    if claims.submits:
        _check_submittable(plan, spaces, claims)
    planned = plan_trials(runner, spaces, plan.seeds)
    by_method = [[t for t in planned if t.space in each.spaces] for each in plan.contenders]
    entries = [
        _entries(plan, contender, trials, runner.store, claims, adapts=False)
        for contender, trials in zip(plan.contenders, by_method, strict=True)
    ]
    to_time = plan.erm_to_time() if claims.submits else []
    erm = [job for kind in to_time for job in runner.jobs(kind.experiments)]
    failures = run_trials(runner, planned, beside=erm)
    for number, (contender, trials) in enumerate(zip(plan.contenders, by_method, strict=True)):
        slots = [job.training for each in trials for job in each.jobs]
        if all(slot in failures for slot in slots):
            raise first_error({slot: failures[slot] for slot in slots})
        if any(each.adapts(failures) for each in trials):
            entries[number] = _entries(plan, contender, trials, runner.store, claims, adapts=True)
        for each in trials:
            each.drop_probabilities(failures)

    models = [
        _saved_models(trials, plan.rule, runner, failures) if save_models else []
        for trials in by_method
    ]
    now = datetime.now(UTC)

    def conclude(trials: Trials, entry: Entry, rule: Rule) -> Cell:
        searches = trials.choose(rule, failures)
        chosen = trials.chosen(searches)
        seconds = None if entry.is_erm else erm_seconds(erm, chosen)
        cell = trials.cell(replace(entry, per_seed_searches=searches, erm_seconds=seconds))
        save_benchmark(runner.store, cell, trials.jobs[0].request.model_copy(update={"time": now}))
        if rule == "validated":
            trials.log(failures, runner.store)
        if claims.submits:
            note(f"Wrote {write_submission(cell, chosen, claims.root)}")
        return cell

    cells = [
        {
            rule: [conclude(*each, rule) for each in zip(trials, row, strict=True)]
            for rule, row in rows.items()
        }
        for trials, rows in zip(by_method, entries, strict=True)
    ]
    return list(map(Outcome, cells, models))


def _saved_models(
    planned: Sequence[Trials], rule: Rule, runner: Runner, failures: Failures
) -> list[Path]:
    jobs = [job for trials in planned for job in trials.with_models(trials.choose(rule, failures))]
    name = planned[0].space.defaults.method_info.name
    note(f"Training the selected trials of {name} again, to save their models.")
    runner.finish(jobs)
    return [job.result.folder for job in jobs]


def _check_submittable(plan: BenchmarkPlan, spaces: Sequence[Space], claims: Claims) -> None:
    for space in spaces:
        check_submittable(space.defaults)
        require_declaration(space.defaults, None, claims)
        most = seeds_of(space.defaults.spec) if plan.is_task(space.defaults.spec) else SEEDS
        if len(plan.seeds) > most:
            raise UsageError(f"Every entry has the same seeds, so it can have at most {most}.")
    prepare(claims.root)


def _entries(
    plan: BenchmarkPlan,
    contender: Contender,
    tasks: Sequence[Trials],
    store: Path,
    claims: Claims,
    *,
    adapts: bool,
) -> dict[Rule, list[Entry]]:
    """Returns the method's entries under the rule that was asked for. Where none was, it has blind
    ones too, unless it has seen too much for that."""
    defaults = contender.spaces[0].defaults

    def entry(trials: Trials, rule: Rule) -> Entry:
        plain = replace(trials.entry(rule), observed=Observed(adapts=adapts))
        in_suite = InSuite(
            suite=plan.suite.id if plan.is_task(plain.spec) else "",
            entry=contender.name,
            tier=plain.exposure.tier,
            needs_pixels=defaults.method.needs_pixels,
        )
        plain = replace(plain, in_suite=in_suite)
        # ERM has no value of its own that an earlier search could have moved.
        is_plain_erm = plain.is_erm and not (claims.submits or recipe_set_by_hand(plain))
        return plain if is_plain_erm else declared(plain, store, None, claims)

    def row(rule: Rule) -> list[Entry]:
        entries = [entry(trials, rule) for trials in tasks]
        undeclared = any(each.undeclared for each in entries)  # a value may be the default on some
        return [replace(each, undeclared=undeclared) for each in entries]

    def may_be_blind(entry: Entry) -> bool:
        """A recipe that was set by hand is ERM's too, so the blind choice is still compared."""
        undeclared = entry.undeclared and bool(entry.method.changed)
        return replace(entry, undeclared=undeclared).exposure.tier == "blind"

    rows = {plan.rule: row(plan.rule)}
    if plan.tier is None:
        blind = row("blind")
        if all(map(may_be_blind, blind)):
            rows["blind"] = blind
        for each in blind:
            if claims.submits and claims.tuned_on and each.exposure.is_tuned:
                withdraw(each, claims.root)
    if plan.tier == "blind" and adapts:
        raise not_blind(contender.name, "answers each test example by the others in its batch")
    if plan.tier == "blind" and (
        tuned := [each for each in rows["blind"] if each.exposure.is_tuned]
    ):
        raise not_blind(contender.name, f"was tuned for {tuned[0].spec.id} on {tuned[0].tuning}")
    return rows
