"""A board as a paper's table, with the figure and the references that go with it."""

from collections.abc import Mapping, Sequence
from itertools import product

from matplotlib.figure import Figure

from shortbench.data.spec import Metric
from shortbench.reports.marks import BELOW_CHANCE, CONTROL_COST, CONTROL_COST_MEANING, marks_of
from shortbench.reports.papers.caption import caption_of
from shortbench.reports.papers.columns import Column, columns_of
from shortbench.reports.papers.figures import draw_differences
from shortbench.reports.papers.latex import as_float
from shortbench.reports.papers.naming import title_of
from shortbench.reports.papers.references import dataset_entry, key_of, method_entry
from shortbench.reports.pictures.boards import marked
from shortbench.reports.tables import Table, Text, as_markdown
from shortbench.reports.titles import dataset_title
from shortbench.reports.verdicts import is_contradicted
from shortbench.results.board import Board
from shortbench.results.gains import Difference, Gain
from shortbench.results.rows import Row
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import UsageError
from shortbench.support.escaping import markdown_text

Body = list[tuple[str, list[list[Text]]]]
"""Each section's title and rows."""


class PaperTable:
    def __init__(
        self,
        board: Board,
        suite: str | None,
        titles: Mapping[str, str],
        metrics: Mapping[str, Sequence[Metric]] = {},
        firsts: Mapping[Row, Row] = {},
        named: Sequence[Row] = (),
    ) -> None:
        """`titles` are the user's own, and `metrics` those to show on each task in place of the
        usual ones. `firsts` has an ablation's rows in order, each with its reference. Rows that
        were `named` stand in that order, with no sections."""
        self._board, self._suite, self._firsts = board.once_each(), suite, firsts
        order = list(firsts) or named or self._board.in_order
        self._named = [row for row in order if row in self._board.rows] if named else []
        self._text_columns = 2 if self._named else 1
        self._sections = [(s, sorted(s.rows, key=order.index)) for s in self._board.sections]
        self._titles = {
            row: title_of(row, rows, titles) for _, rows in self._sections for row in rows
        }
        self._rival = title_of(order[0], [], titles) if firsts else "ERM"
        self._columns = [
            column
            for column in columns_of(board.suite, metrics, of_a_suite=suite is not None)
            if not column.is_gain or any(self._gain(row, column) for row in self._titles)
        ]
        self._best = {
            (row, column)
            for section, _ in self._sections
            for column in self._columns
            if not column.is_gain and (column.task or column.ranking)
            for row in section.in_bold(column.task, column.metric)
        }
        cells = [cell for row in self._titles for cell in row.cells_by_task.values()]
        uneven = len({len(cell.runs) for cell in cells}) > 1 or any(c.count("dead") for c in cells)
        self._shows_runs = len(board.suite) == 1 and uneven
        self._shows_cost = any(row.control_cost for row in self._titles) and not metrics
        self._names_tasks = bool(metrics and board.suite[1:])

    def markdown(self) -> str:
        lines, body = [], self._body(cite=False)
        for title, rows in body:
            lines += [[Text(title, italic=True)], *rows] if title else rows
        header = [": ".join(map(str, filter(None, texts))) for texts in self._header(cite=False)]
        table = Table(header, lines, left=self._text_columns)
        return f"{as_markdown(table)}\n\n{markdown_text(self._caption(body))}"

    def latex(self, *, cite: bool) -> str:
        header, body = self._header(cite=cite), self._body(cite=cite)
        return as_float(header, body, self._caption(body), left=self._text_columns)

    def references(self) -> list[str | None]:
        methods = (method_entry(row.entry.method.name) for row in self._titles)
        return [*map(dataset_entry, self._board.suite), *methods]

    def figure(self) -> Figure:
        panels: dict[str, list[tuple[str, Estimate]]] = {}
        for column, (section, rows) in product(self._columns, self._sections):
            for row in rows:
                if column.is_gain and not column.ranking and (gain := self._gain(row, column)):
                    rival = self._rival if self._firsts else row.erm_title(column.task)
                    title = f"{column.title}\n{section.title}\nDifference from {rival}"
                    name = marked(self._titles[row], row, column.task)
                    name += (
                        " (under chance)"
                        if isinstance(gain, Gain) and is_contradicted(gain)
                        else ""
                    )
                    panels.setdefault(title, []).append((name, gain))
        if not panels:
            raise UsageError(
                f"The figure is of differences from {self._rival}, and there are none."
            )
        return draw_differences(panels)

    def _gain(self, row: Row, column: Column) -> Difference | None:
        task, metric = column.task, column.metric
        if not row.has(task, metric) or self._firsts.get(row) is row:
            return None
        first = self._firsts.get(row)
        gain = row.minus(first, task, metric) if first else row.gain(task, metric)
        return gain.ranking if gain and column.ranking else gain

    def _score(self, row: Row, column: Column) -> Estimate | None:
        if not row.has(column.task, column.metric):
            return None
        score = row.score(column.task, column.metric)
        return score.ranking if column.ranking else score

    def _caption(self, body: Body) -> str:
        leads = {column.task: column.metric for column in self._columns if column.leads}
        rival = self._rival if any(column.is_gain for column in self._columns) else None
        sentences = [caption_of(self._board, self._suite, self._titles, leads, rival)]
        figures = (cell for _, rows in body for row in rows for cell in row[self._text_columns :])
        if any(" − " in cell.text for cell in figures):
            sentences.append(
                "Where a difference is not that of two scores in the table, parentheses give the "
                "two scores."
            )
        return " ".join([*sentences, *([CONTROL_COST_MEANING] if self._shows_cost else [])])

    def _header(self, *, cite: bool) -> list[tuple[Text | None, Text]]:
        """Returns each column's heading, after the one that it shares with its neighbours."""
        tasks: dict[str | None, Text] = {
            spec.id: Text(
                dataset_title(spec), citation=key_of(dataset_entry(spec)) if cite else None
            )
            for spec in self._board.suite
        }
        header: list[tuple[Text | None, Text]] = [(None, Text("Method"))]
        header += [(None, Text("Supervision"))] if self._named else []
        for column in self._columns:
            task, heading = tasks.get(column.task), Text(column.title)
            if column.is_gain:
                heading = Text("Against the first row" if self._firsts else "Against ERM")
            elif task and column.leads and not self._names_tasks:
                heading = Text(column.title, citation=task.citation)
            header.append((task if self._names_tasks else None, heading))
        header += [(None, Text(CONTROL_COST))] if self._shows_cost else []
        return header + ([(None, Text("Runs"))] if self._shows_runs else [])

    def _body(self, *, cite: bool) -> Body:
        if self._named:
            return [("", [self._line(row, cite=cite) for row in self._named])]
        return [
            (section.title, [self._line(r, cite=cite) for r in rows])
            for section, rows in self._sections
        ]

    def _line(self, row: Row, *, cite: bool) -> list[Text]:
        reference = method_entry(row.entry.method.name) if cite else None
        cells = [Text(self._titles[row], citation=key_of(reference))]
        if self._named:
            cells += [Text(section.title) for section, rows in self._sections if row in rows]
        cells += [self._cell(row, column) for column in self._columns]
        if self._shows_cost:
            cost = row.control_cost
            cells.append(Text(str(cost).replace("-", "−") if cost and not row.is_its_erm() else ""))
        if self._shows_runs:
            (cell,) = row.cells_by_task.values()
            runs, dead_runs = len(cell.runs), cell.count("dead")
            cells.append(
                Text(f"{runs} ({dead_runs} with collapsed models)" if dead_runs else str(runs))
            )
        return cells

    def _cell(self, row: Row, column: Column) -> Text:
        if column.is_gain:
            gain, scores = self._gain(row, column), (self._score(r, column) for r in self._titles)
            printed = (score.mean for score in scores if score)
            return Text(gain.beside(printed).replace("-", "−") if gain else "")
        if (score := self._score(row, column)) is None:
            return Text("")
        marks = marks_of(row, column.task) if column.task and column.leads else ""
        marks = marks.removeprefix(BELOW_CHANCE) if column.metric else marks
        return Text(f"{marks}{score}", bold=(row, column) in self._best)
