"""A paper's table for a suite: the user's benchmarks beside the submitted ones."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from shortbench.data.suites import Suite, tasks_of
from shortbench.protocol.records import stored_benchmarks
from shortbench.reports.papers.caption import dataset_title
from shortbench.reports.papers.dataset_rows import Row, only
from shortbench.reports.papers.lines import Column, Line
from shortbench.reports.papers.table import PaperTable
from shortbench.results.tables import Table, Value
from shortbench.submissions.entries import Entry
from shortbench.submissions.standings import TIERS
from shortbench.submissions.suite_rows import SuiteRow, suite_rows
from shortbench.submissions.verifying import known_entries
from shortbench.support.errors import UsageError
from shortbench.support.settings import split_settings

_MEAN = "mean"


def rows_of_suite(
    suite: Suite, methods: Collection[str], store: Path, root: Path
) -> dict[SuiteRow, str]:
    """With their origins, by tier and best first."""
    origins = _rows(suite, store, root)
    if methods:
        firsts = {Row(_before_the_search(row), row.name, origins[row]): row for row in origins}
        origins = {firsts[own]: own.origin for own in only(list(firsts), methods)}
    if not origins:
        raise UsageError(f"Nothing has run on {suite.id}. Start with `shortbench benchmark`.")
    ordered = sorted(origins, key=lambda row: (TIERS.index(row.tier), -row.score.mean))
    return {row: origins[row] for row in ordered}


def suite_as_table(suite: Suite, origins: Mapping[SuiteRow, str]) -> Table:
    """For CSV."""
    cells: list[list[Value]] = []
    for row, origin in origins.items():
        tasks = (row.entries[task].score() if task in row.entries else None for task in suite.tasks)
        gap = None if row.first.is_erm else row.minus(row.erm)
        notes = (f"{task}: {note}" for task in row.entries for note in row.remarks(task))
        marks = ", ".join([origin, *row.reasons_unranked])
        cells.append([row.name, row.tier, marks, *tasks, row.score, gap, row.saw, "; ".join(notes)])
    header = ["method", "tier", "origin", *suite.tasks, "score", "against_erm", "saw", "notes"]
    return Table(header, cells)


def table_of_suite(
    suite: Suite, origins: Mapping[SuiteRow, str], names: Mapping[str, str]
) -> PaperTable:
    """A user's own row takes the place of a submitted one of the same name."""
    own = {(row.name, row.tier) for row, origin in origins.items() if origin != "submitted"}
    lines = [
        _line(row, origin)
        for row, origin in origins.items()
        if origin != "submitted" or (row.name, row.tier) not in own
    ]
    specs = tasks_of(suite)
    columns = [*(Column(spec.id, dataset_title(spec)) for spec in specs), Column(_MEAN, "Mean")]
    return PaperTable(f"Results on shortbench's suite {suite.id}.", specs, columns, lines, names)


def _line(row: SuiteRow, origin: str) -> Line:
    scores = {task: entry.values(entry.reported()) for task, entry in row.entries.items()}
    whole = len(row.entries) == len(row.suite.tasks)
    gap = row.minus(row.erm) if whole and not row.first.is_erm else None
    return Line(
        name=row.name,
        tier=row.tier,
        own=row.own,
        scores=scores | ({_MEAN: row.by_seed(row.entries)} if whole else {}),
        gaps={_MEAN: gap} if gap else {},
        remarks=[*origin.split(", ")[1:], *row.reasons_unranked],
        stand_ins=list(row.stand_ins),
    )


def _rows(suite: Suite, store: Path, root: Path) -> dict[SuiteRow, str]:
    """With their origins. A submitted row that the store has too stands once."""
    board = suite_rows(suite, (e for spec in tasks_of(suite) for e in known_entries(spec, root)))
    stored = list(stored_benchmarks(store))
    erms = [*board, *(row for entries, _ in stored for row in suite_rows(suite, entries))]
    rows = {
        row: ", ".join(filter(None, ["yours", outdated]))
        for entries, outdated in stored
        for row in suite_rows(suite, entries, erms)
    }
    own = {(row.name, row.tier, row.score) for row in rows}
    others = (row for row in board if (row.name, row.tier, row.score) not in own)
    return rows | {row: "submitted" for row in others if not row.reasons_unranked}


def _before_the_search(row: SuiteRow) -> Entry:
    """As a user would name it."""
    first, defaults = row.first, split_settings(row.first.defaults)["method"]
    return replace(first, method=first.method.model_copy(update={"hyperparameters": defaults}))
