"""A board as a paper's table, with the figure and the references that go with it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from shortbench.data.spec import headline_metrics
from shortbench.reports.marks import marks_of
from shortbench.reports.papers.caption import caption_of
from shortbench.reports.papers.latex import as_float
from shortbench.reports.papers.references import dataset_entry, key_of, method_entry
from shortbench.reports.pictures.boards import Differences
from shortbench.reports.tables import Table, Text, as_markdown
from shortbench.reports.titles import METHOD_TITLES, dataset_title
from shortbench.results.board import Board, Section
from shortbench.results.rows import Row
from shortbench.results.saw import Tier
from shortbench.support.errors import UsageError
from shortbench.support.escaping import markdown_text

_TIERS: dict[Tier, str] = {
    "blind": "no group label or shifted example anywhere",
    "validated": "tuned on validation data",
    "informed": "sees groups or shifted data",
    "undeclared": "set by hand, perhaps on test data",
}


class Column(NamedTuple):
    title: str
    task: str | None
    """None for the mean of all."""
    metric: str | None = None
    """None for the ranking metric."""
    with_gain: bool = False


class PaperTable:
    def __init__(self, board: Board, suite: str | None, titles: Mapping[str, str]) -> None:
        """`titles` are the user's own, for methods or for variants."""
        self._board, self._suite = board.once_each(), suite
        self._titles = {
            row: _title(row, section.rows, titles)
            for section in self._board.sections
            for row in section.rows
        }
        self._columns = _columns(self._board, with_mean=suite is not None)
        self._best = {
            (row, column)
            for section in self._board.sections
            for column in self._columns
            if sum(row.has(column.task) for row in section.rows) > 1
            for row in section.best(column.task, column.metric)
        }
        cells = [cell for row in self._titles for cell in row.own.values()]
        uneven = len({len(cell.runs) for cell in cells}) > 1 or any(c.count("dead") for c in cells)
        self._shows_runs = len(board.suite) == 1 and uneven

    def markdown(self) -> str:
        lines = []
        for title, rows in self._body(cite=False):
            lines += [[Text(title, italic=True)], *rows]
        header = [cell.text for cell in self._header(cite=False)]
        return f"{as_markdown(Table(header, lines))}\n\n{markdown_text(self._caption())}"

    def latex(self, *, cite: bool) -> str:
        return as_float(self._header(cite=cite), self._body(cite=cite), self._caption())

    def references(self) -> list[str | None]:
        methods = (method_entry(row.entry.method.name) for row in self._titles)
        return [*map(dataset_entry, self._board.suite), *methods]

    def figure(self) -> Figure:
        columns = [column for column in self._columns if column.with_gain]
        headings = {c.task: f"{c.title}. " if len(columns) > 1 else "" for c in columns}
        if picture := Differences.of(self._board, headings, self._titles.__getitem__):
            return picture.draw()
        raise UsageError("The figure is of differences from ERM, and this table has none.")

    def _caption(self) -> str:
        with_gains = any(column.with_gain for column in self._columns)
        return caption_of(self._board, self._suite, self._titles, with_gains=with_gains)

    def _header(self, *, cite: bool) -> list[Text]:
        keys = {spec.id: key_of(dataset_entry(spec)) for spec in self._board.suite if cite}
        cells = [Text("Method")]
        for column in self._columns:
            citation = keys.get(column.task) if column.task and not column.metric else None
            cells.append(Text(column.title, citation=citation))
            cells += [Text("Against ERM")] if column.with_gain else []
        return cells + ([Text("Runs")] if self._shows_runs else [])

    def _body(self, *, cite: bool) -> list[tuple[str, list[list[Text]]]]:
        def part(section: Section) -> tuple[str, list[list[Text]]]:
            heading = f"{section.title}: {_TIERS[section.tier]}"
            return heading, [self._line(row, cite=cite) for row in section.rows]

        return [part(section) for section in self._board.sections]

    def _line(self, row: Row, *, cite: bool) -> list[Text]:
        reference = method_entry(row.entry.method.name) if cite else None
        cells = [Text(self._titles[row], citation=key_of(reference))]
        for column in self._columns:
            task, text, gain = column.task, "", None
            if row.has(task):
                mark = marks_of(row, task) if task and not column.metric else ""
                text, gain = f"{mark}{row.score(task, column.metric)}", row.gain(task)
            cells.append(Text(text, bold=(row, column) in self._best))
            if column.with_gain:
                cells.append(Text(gain.signed().replace("-", "−") if gain else ""))
        if self._shows_runs:
            (cell,) = row.own.values()
            runs, dead_runs = len(cell.runs), cell.count("dead")
            cells.append(Text(f"{runs} ({dead_runs} with dead models)" if dead_runs else str(runs)))
        return cells


def _columns(board: Board, *, with_mean: bool) -> list[Column]:
    def with_gain(title: str, task: str | None) -> Column:
        return Column(title, task, None, any(r.has(task) and r.gain(task) for r in board.rows))

    if with_mean:
        tasks = (Column(dataset_title(spec), spec.id) for spec in board.suite)
        return [*tasks, with_gain("Mean", None)]
    if len(board.suite) > 1:
        return [with_gain(dataset_title(spec), spec.id) for spec in board.suite]
    (spec,) = board.suite
    ranked, *others = headline_metrics(spec)
    columns = (Column(metric.description, spec.id, metric.name) for metric in others)
    return [with_gain(ranked.description, spec.id), *columns]


def _title(row: Row, section: Sequence[Row], given: Mapping[str, str]) -> str:
    """It says as much as tells the row from its namesakes in the section."""
    entry, method = row.entry, row.entry.method.name
    namesakes = [other.entry for other in section if other.entry.label == entry.label]
    title = given.get(method) or METHOD_TITLES.get(method, method)
    details = [entry.label.removeprefix(method)[1:].replace(",", ", ")]
    if entry.label != method and entry.label in given:
        title, details = given[entry.label], []
    if entry.search and (entry.is_erm or not all(other.search for other in namesakes)):
        details.append("tuned")
    if sum(bool(other.search) == bool(entry.search) for other in namesakes) > 1:
        details.append("yours" if entry.origin == "yours" else entry.credit.authors or "submitted")
    return f"{title} ({', '.join(filter(None, details))})" if any(details) else title
