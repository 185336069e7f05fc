"""A board as the lines of a CSV file: every result, with its origin."""

from shortbench.data.spec import headline_metrics
from shortbench.reports.tables import Table, Value
from shortbench.results.board import Board
from shortbench.results.rows import Cell, Row
from shortbench.scoring.intervals import sampling_error


def table_of_rows(board: Board) -> Table:
    """For a suite, it has a line for each method."""
    return Table.of([_of_row(row) for row in board.in_order])


def table_of_cells(board: Board) -> Table:
    """For datasets, it has a line for each method on each."""
    rows = board.in_order
    cells = [row.own[spec.id] for spec in board.suite for row in rows if spec.id in row.own]
    several = len(board.suite) > 1
    return Table.of(
        [({"dataset": c.entry.spec.id} if several else {}) | _of_cell(c) for c in cells]
    )


def _of_row(row: Row) -> dict[str, Value]:
    notes = (f"{task}: {remark}" for task in row.cells for remark in row.remarks(task))
    return {
        "method": row.entry.label,
        "tier": row.tier,
        "origin": ", ".join([row.entry.origin, *row.reasons_unranked]),
        **{spec.id: row.score(spec.id) if row.has(spec.id) else None for spec in row.suite},
        "score": row.score(),
        "against_erm": row.gain(),
        "saw": row.saw,
        "notes": "; ".join(notes),
    }


def _of_cell(cell: Cell) -> dict[str, Value]:
    entry, spec = cell.entry, cell.entry.spec
    marks = [entry.origin, *entry.doubts]
    if not entry.dataset.canonical:
        marks.append("non-canonical data")
    if failed := cell.count("failed"):
        marks.append(f"{failed} failed and at chance")
    record: dict[str, Value] = {
        "method": entry.label,
        "tier": entry.saw.tier,
        "tuned_on": entry.saw.tuned_on,
        "track": str(entry.saw).replace("no side information", "none"),
        "origin": ", ".join(marks),
        "runs": len(cell.runs),
        **{metric.name: cell.score(metric.name) for metric in headline_metrics(spec)},
        "dead_runs": cell.count("dead"),
    }
    if sample := entry.samples.get(spec.ranking_metric):
        error = sampling_error(cell.score().mean, sample.effective)
        record |= {"test_images": sample.images, "sampling_error": error}
    return record
