"""What `sb.benchmark` returns, and what a suite's JSON holds: one row of a board."""

from collections.abc import Iterator
from typing import Any

from shortbench.methods.track import Select
from shortbench.reports.comparison import verdict_text
from shortbench.reports.tables import Table, Value, as_text
from shortbench.results.board import Board, verdict_of
from shortbench.results.entry import ERM
from shortbench.results.rows import Row
from shortbench.results.saw import TUNED_TIERS, Tier
from shortbench.scoring.intervals import Estimate
from shortbench.support.records import Record
from shortbench.support.settings import setting_text

NOT_COVERED = (
    "The intervals cover seeds, but not another draw of the search, nor of the test images where "
    "the data is fixed."
)


class TaskScore(Estimate):
    metric: str
    against_erm: Estimate | None
    against_best: Estimate | None
    stand_in: bool
    """Whether these are ERM's runs, since the method cannot run on the task."""
    dead_runs: int
    failed_runs: int
    choice: dict[str, Any]
    """Where the search chose other settings than the defaults."""
    select: Select | None
    remarks: list[str]

    @property
    def chosen(self) -> str:
        chosen = [setting_text(key, value) for key, value in self.choice.items()]
        return (
            ", ".join(chosen + (["its selected member"] if self.select else [])) or "the defaults"
        )


class SuiteResult(Record):
    """A method on a suite. Printed, it is a table and a verdict. Scores are fractions."""

    suite: str
    method: str
    variant: str
    """The method, with the hyperparameters that were held."""
    tier: Tier
    saw: str
    score: Estimate
    against_erm: Estimate | None
    best_baseline: str | None
    """The best other row of the tier, on the tasks that were run."""
    against_best: Estimate | None
    place: int | None
    rows: int
    """Of the tier's table, with this one."""
    reasons_unranked: list[str]
    tasks: dict[str, TaskScore]

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        heading = [f"Method: {self.variant}", f"Suite:  {self.suite}, tier {self.tier}"]
        heading.append(f"Saw:    {self.saw}")
        parts = [heading, [as_text(_table(self))], [*_details(self)], [*_verdict(self)]]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def suite_result(board: Board, row: Row) -> SuiteResult:
    assert row.entry.in_suite is not None
    rivals = board.rivals_of(row)
    best = rivals[0] if rivals else None
    ahead = sum(rival.score().mean > row.score().mean for rival in rivals)
    return SuiteResult(
        suite=row.entry.in_suite.suite,
        method=row.entry.method.name,
        variant=row.entry.name,
        tier=row.tier,
        saw=row.saw,
        score=row.score(),
        against_erm=row.minus(row.erm),
        best_baseline=best.entry.name if best else None,
        against_best=row.minus(best),
        place=None if row.reasons_unranked else ahead + 1,
        rows=len(rivals) + 1,
        reasons_unranked=row.reasons_unranked,
        tasks={task: _task_score(row, task, best) for task in row.cells},
    )


def _task_score(row: Row, task: str, best: Row | None) -> TaskScore:
    cell, stand_in = row.cells[task], task in row.stand_ins
    search = None if stand_in else cell.entry.search
    sampling = [f"sampling error {cell.sampling()}"] if cell.entry.samples else []
    return TaskScore(
        **dict(cell.score()),
        metric=cell.reported(),
        against_erm=row.minus(row.erm, task),
        against_best=row.minus(best, task),
        stand_in=stand_in,
        dead_runs=cell.count("dead"),
        failed_runs=cell.count("failed"),
        choice=search.departures if search else {},
        select=cell.entry.select,
        remarks=row.remarks(task) + sampling,
    )


def _table(result: SuiteResult) -> Table:
    with_best = result.best_baseline not in (None, ERM)

    def cells(name: str, score: Estimate, of: TaskScore | SuiteResult) -> list[Value]:
        gaps = [of.against_erm, of.against_best] if with_best else [of.against_erm]
        return [name, score, *(gap and gap.signed() for gap in gaps)]

    rows = [cells(name, task, task) for name, task in result.tasks.items()]
    header = ["", "Score (%)", "Against ERM"]
    header += [f"Against {result.best_baseline}"] if with_best else []
    return Table(header, [*rows, cells("Mean", result.score, result)])


def _details(result: SuiteResult) -> Iterator[str]:
    for name, task in result.tasks.items():
        searched = result.tier in TUNED_TIERS and not task.stand_in
        if remarks := ([f"chose {task.chosen}"] if searched else []) + task.remarks:
            yield f"{name}: {'; '.join(remarks)}."


def _verdict(result: SuiteResult) -> Iterator[str]:
    rivals = {"tuned ERM" if result.tier in TUNED_TIERS else "ERM": result.against_erm}
    if result.best_baseline not in (None, ERM):
        rivals[f"the tier's best baseline, {result.best_baseline}"] = result.against_best
    for rival, gap in rivals.items():
        if gap is not None:
            yield verdict_text(result.variant, rival, gap, verdict_of(gap))
    if any(task.failed_runs for task in result.tasks.values()):
        yield "That counts failed runs at chance, which on some tasks is more than ERM scores."
    if result.place is None:
        yield f"It would not be ranked: {'; '.join(result.reasons_unranked)}."
    else:
        yield f"It would take place {result.place} of {result.rows} in the {result.tier} tier."
    yield NOT_COVERED
