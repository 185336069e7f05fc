"""A paper's table for a suite: the user's benchmarks beside the submitted ones."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from shortbench.datasets.suites import tasks_of
from shortbench.leaderboards.entries import Entry
from shortbench.leaderboards.standings import TIERS
from shortbench.leaderboards.suite_result import NOT_COVERED, suite_result
from shortbench.leaderboards.suite_rows import SuiteRow, suite_rows
from shortbench.leaderboards.verifying import known_entries
from shortbench.reports.paper_table import Row, in_format, only
from shortbench.results.tables import Table, Value
from shortbench.schemas.settings import split_settings
from shortbench.schemas.suite import Suite
from shortbench.suites.records import stored_benchmarks
from shortbench.support.errors import UsageError


def suite_table(suite: Suite, methods: Collection[str], store: Path, root: Path, style: str) -> str:
    origins = _rows(suite, store, root)
    if methods:
        firsts = {Row(_before_the_search(row), row.name, origins[row]): row for row in origins}
        kept = only(list(firsts), methods)
        origins = {firsts[own]: origins[firsts[own]] for own in kept}
    if not origins:
        raise UsageError(f"Nothing has run on {suite.id}. Start with `shortbench benchmark`.")
    cells: list[list[Value]] = []
    for row in sorted(origins, key=lambda row: (TIERS.index(row.tier), -row.score.mean)):
        result = suite_result(row, ())
        tasks = (row.entries[task].score() if task in row.entries else None for task in suite.tasks)
        gap = None if row.first.is_erm else result.against_erm
        notes = [
            f"{name}: {note}"
            for name, own in result.tasks.items()
            for note in own.remarks
            if not note.startswith("sampling")
        ]
        origin = ", ".join([origins[row], *row.reasons_unranked])
        signed = gap.signed() if gap and style != "csv" else gap
        cells.append(
            [row.name, row.tier, origin, *tasks, row.score, signed, row.saw, "; ".join(notes)]
        )
    header = ["Method", "Tier", "Result", *suite.tasks, "Mean", "Against ERM", "Saw", "Notes"]
    if style == "csv":
        header = ["method", "tier", "origin", *suite.tasks, "score", "against_erm", "saw", "notes"]
    elif not any(row[-1] for row in cells):
        header, cells = header[:-1], [row[:-1] for row in cells]
    samples = {k: e.sampling() for row in origins for k, e in row.entries.items() if e.samples}
    errors = "".join(
        f" Sampling error on {task}: about {error}." for task, error in samples.items()
    )
    caption = (
        f"{suite.id}: percent, mean and 95% Student-t interval over seeds. {NOT_COVERED}{errors}"
    )
    return in_format(Table(header, cells, left=3), caption, style)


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
