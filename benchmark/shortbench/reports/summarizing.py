"""Turning a row of a board into a `SuiteResult`."""

from collections import Counter
from collections.abc import Sequence

from shortbench.data.changes import parameter_changes
from shortbench.data.suites import GroupSizes, Suite, tasks_by_kind
from shortbench.reports.suite_result import Coverage, SomeTasks, SuiteResult, TaskScore, Wins
from shortbench.reports.verdicts import limits_of
from shortbench.results.board import Board, verdict_of
from shortbench.results.entry import CLASS_BALANCED, ERM
from shortbench.results.rows import Row

_MOST_NAMED = 3


def suite_result(board: Board, row: Row, suite: Suite) -> SuiteResult:
    """The board may have other tasks than the suite."""
    rivals, best, gain = board.rivals_of(row), board.best_baseline(row), row.minus(row.erm)
    balanced = row.class_balanced if suite.imbalanced else None
    ahead = sum(rival.score().ranking.mean > row.score().ranking.mean for rival in rivals)
    datasets = [spec.id for spec in (*board.suite, *row.control_specs)]
    coverage, reasons = _coverage(datasets, suite)
    reasons += row.reasons_unranked
    entries = [cell.entry for cell in row.cells_by_task.values()]

    def some(tasks: Sequence[str]) -> SomeTasks:
        return SomeTasks(
            tasks=[task for task in row.cells if task in tasks],
            score=row.score(tasks),
            against_erm=row.minus(row.erm, tasks),
            against_best=row.minus(best, tasks),
            against_class_balanced=row.minus(balanced, tasks),
        )

    def task_scores(row: Row, best: Row | None) -> dict[str, TaskScore]:
        return {task: _task_score(board, row, task, best, suite) for task in row.cells}

    wins = {ERM: wins_of(row, row.erm), CLASS_BALANCED: wins_of(row, balanced)}
    return SuiteResult(
        suite=suite.id,
        method=row.entry.method.name,
        variant=row.entry.name,
        tier=row.tier,
        saw=row.supervision,
        supervision=row.supervision_by_tier,
        coverage=coverage,
        score=row.score(),
        erm=row.erm_title() if row.gain() else None,
        against_erm=gain,
        verdict=verdict_of(gain) if gain else None,
        against_class_balanced=row.minus(balanced),
        wins={name: each for name, each in wins.items() if each and suite.imbalanced},
        control_cost=row.control_cost,
        accuracy_cost=row.accuracy_cost(_group_sizes(row, suite)),
        real=some(suite.real) if suite.real and all(map(row.has, suite.real)) else None,
        kinds={k: some(v) for k, v in tasks_by_kind(row.suite).items() if all(map(row.has, v))},
        best_baseline=best.entry.name if best else None,
        against_best=row.minus(best),
        place=None if reasons else ahead + 1,
        place_on_some=ahead + 1 if coverage == "some" and not row.reasons_unranked else None,
        rows=len(rivals) + 1,
        reasons_unranked=reasons,
        tasks=task_scores(row, best),
        controls=task_scores(row.controls, None) if row.controls else {},
        recipe_changes=sorted({k for entry in entries for k in entry.observed.recipe_changes}),
        own_choice=any(entry.exposure.own_choice for entry in entries),
    )


def wins_of(row: Row, rival: Row | None) -> Wins | None:
    """Counts the verdicts on its tasks. It is None unless every task has one."""
    gains = (row.minus(rival, task) for task in row.cells)
    found = Counter(verdict_of(gain) for gain in gains if gain)
    won, tied, lost = found["better"], found["no clear difference"], found["worse"]
    return Wins(won=won, tied=tied, lost=lost) if won + tied + lost == len(row.cells) else None


def _group_sizes(row: Row, suite: Suite) -> dict[str, GroupSizes]:
    """The suite's sizes hold only for a dataset that is built as its spec says."""
    return {
        task: suite.group_sizes[task]
        for task, cell in row.cells.items()
        if task in suite.group_sizes
        and not parameter_changes(cell.entry.spec, cell.entry.dataset.parameters)
    }


def _coverage(datasets: Sequence[str], suite: Suite) -> tuple[Coverage, list[str]]:
    """Says how much of the suite these datasets are, and why they get no rank if they get none."""
    if strays := [each for each in datasets if each not in suite.datasets]:
        return "other", [f"{suite.id} does not have {', '.join(strays)}"]
    if missing := [each for each in suite.datasets if each not in datasets]:
        rest = f"the whole suite (use --suite {suite.id})"
        return "some", [f"not run on {', '.join(missing) if len(missing) <= _MOST_NAMED else rest}"]
    return "all", []


def _task_score(board: Board, row: Row, task: str, best: Row | None, suite: Suite) -> TaskScore:
    cell, stand_in, gain = row.cells[task], task in row.erm_fallback_tasks, row.minus(row.erm, task)
    entry, choice = cell.entry, {}
    searches = None if stand_in else entry.per_seed_searches
    if searches:
        choice = {k: v for k, v in searches.typical_choice().items() if v != searches.defaults[k]}
    elif entry.search and not stand_in:
        choice = entry.search.departures
    sizes = _group_sizes(row, suite).get(task)
    sampling = [f"sampling error {cell.sampling()}"] if entry.samples else []
    return TaskScore(
        **dict(row.score(task)),
        metric=cell.reported(),
        against_erm=gain,
        verdict=verdict_of(gain) if gain else None,
        against_best=row.minus(best, task),
        against_class_balanced=row.minus(row.class_balanced, task) if suite.imbalanced else None,
        smallest_test_group=min(sizes.test) if sizes else None,
        stand_in=stand_in,
        dead_runs=cell.count("dead"),
        failed_runs=cell.count("failed"),
        below_chance=cell.below_chance,
        choices=searches.choices() if searches else [],
        choice=choice,
        select=entry.exposure.select,
        advice=list(searches.advice(entry.spec)) if searches else [],
        remarks=[*row.remarks(task), *sampling, *limits_of(entry), *board.other_copy(row, task)],
    )
