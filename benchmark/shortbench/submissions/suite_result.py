"""What `sb.benchmark` returns, and what a suite's JSON holds for each row."""

from collections.abc import Iterator, Sequence
from typing import Any

from shortbench.methods.track import Select, Tier
from shortbench.results.comparison import verdict_of
from shortbench.results.search import Search
from shortbench.results.tables import Table, Value, as_text
from shortbench.scoring.intervals import Estimate
from shortbench.submissions.entries import ERM
from shortbench.submissions.suite_rows import SuiteRow, rivals_of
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


class SuiteResult(Record):
    """A method on a suite. Printed, it is a table and a verdict. Scores are fractions."""

    suite: str
    method: str
    variant: str
    """The method, with the hyperparameters that were set by hand."""
    tier: Tier
    saw: str
    score: Estimate
    against_erm: Estimate | None
    best_baseline: str | None
    """The best other row of the tier."""
    against_best: Estimate | None
    place: int | None
    rows: int
    """Of the tier's table, with this one."""
    reasons_unranked: list[str]
    tasks: dict[str, TaskScore]

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        heading = (
            f"Method: {self.variant}\nSuite:  {self.suite}, tier {self.tier}\nSaw:    {self.saw}"
        )
        parts = [
            heading,
            as_text(_table(self)),
            "\n".join(_details(self)),
            "\n".join(_verdict(self)),
        ]
        return "\n\n".join(filter(None, parts))


def suite_result(row: SuiteRow, board: Sequence[SuiteRow]) -> SuiteResult:
    """Where `row` stands among the ranked rows of `board`. Its older self is no rival."""
    rivals = rivals_of(row, board)
    best = max(rivals, key=lambda other: other.score.mean, default=None)
    ahead = sum(other.score.mean > row.score.mean for other in rivals)
    return SuiteResult(
        suite=row.suite.id,
        method=row.first.method.name,
        variant=row.name,
        tier=row.tier,
        saw=row.saw,
        score=row.score,
        against_erm=row.minus(row.erm),
        best_baseline=best.name if best else None,
        against_best=row.minus(best),
        place=None if row.reasons_unranked else ahead + 1,
        rows=len(rivals) + 1,
        reasons_unranked=row.reasons_unranked,
        tasks={task: _task_score(row, task, best) for task in row.entries},
    )


def _task_score(row: SuiteRow, task: str, best: SuiteRow | None) -> TaskScore:
    entry, stand_in = row.entries[task], task in row.stand_ins
    search = None if stand_in else entry.submission.search
    sampling = [f"sampling error {entry.sampling()}"] if entry.samples else []
    return TaskScore(
        **dict(entry.score()),
        metric=entry.reported(),
        against_erm=row.minus(row.erm, [task]),
        against_best=row.minus(best, [task]),
        stand_in=stand_in,
        dead_runs=entry.dead_runs,
        failed_runs=entry.failed_runs,
        choice=_departures(search) if search else {},
        select=entry.select,
        remarks=row.remarks(task) + sampling,
    )


def _departures(search: Search) -> dict[str, Any]:
    return {k: v for k, v in search.choice.items() if v != search.trials[0].settings.get(k)}


def _has_other_rival(result: SuiteResult) -> bool:
    return result.best_baseline not in (None, ERM)


def _table(result: SuiteResult) -> Table:
    def cells(name: str, score: Estimate, own: TaskScore | SuiteResult) -> list[Value]:
        gaps = [own.against_erm, *([own.against_best] if _has_other_rival(result) else [])]
        return [name, score, *(gap.signed() if gap else "" for gap in gaps)]

    rows = [cells(task, own, own) for task, own in result.tasks.items()]
    header = ["", "Score (%)", "Against ERM"]
    header += [f"Against {result.best_baseline}"] if _has_other_rival(result) else []
    return Table(header, [*rows, cells("Mean", result.score, result)])


def chosen_text(task: TaskScore) -> str:
    """Empty for the defaults."""
    chosen = [setting_text(key, value) for key, value in task.choice.items()]
    return ", ".join(chosen + (["its selected member"] if task.select else []))


def _details(result: SuiteResult) -> Iterator[str]:
    for name, task in result.tasks.items():
        remarks = list(task.remarks)
        if result.tier != "blind" and not task.stand_in:
            remarks.insert(0, f"chose {chosen_text(task) or 'the defaults'}")
        if remarks:
            yield f"{name}: {'; '.join(remarks)}."


def _verdict(result: SuiteResult) -> Iterator[str]:
    name = result.variant
    rivals = {"ERM" if result.tier == "blind" else "tuned ERM": result.against_erm}
    if _has_other_rival(result):
        rivals[f"the tier's best baseline, {result.best_baseline}"] = result.against_best
    for rival, gap in rivals.items():
        if gap is not None:
            words = {"better": f"{name} beats {rival}", "worse": f"{name} is worse than {rival}"}
            tie = f"These seeds cannot tell {name} from {rival}"
            yield f"{words.get(verdict_of(gap), tie)}: {gap.signed()} points."
    if any(task.failed_runs for task in result.tasks.values()):
        yield "That counts failed runs at chance, which on some tasks is more than ERM scores."
    if result.place is None:
        yield f"It would not be ranked: {'; '.join(result.reasons_unranked)}."
    else:
        yield f"It would take place {result.place} of {result.rows} in the {result.tier} tier."
    yield NOT_COVERED
