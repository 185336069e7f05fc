"""A paper's table, and the figure and the references that go with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from matplotlib.figure import Figure

from shortbench.data.spec import DatasetSpec
from shortbench.reports.papers.caption import caption_of
from shortbench.reports.papers.latex import Cell, as_float
from shortbench.reports.papers.lines import Column, Line, best_in
from shortbench.reports.papers.references import dataset_entry, key_of, method_entry
from shortbench.results.tables import Table, Text, Value, as_markdown, markdown_text
from shortbench.scoring.intervals import estimate
from shortbench.submissions.plot import Differences
from shortbench.submissions.standings import TIERS
from shortbench.support.errors import UsageError, unknown

_SECTIONS = {
    "blind": "Blind: no side information, no tuning",
    "validated": "Validated: tuned on validation data",
    "informed": "Informed: sees groups or shifted data",
}


@dataclass(frozen=True)
class PaperTable:
    subject: str
    """The caption's first sentence."""
    specs: Sequence[DatasetSpec]
    columns: Sequence[Column]
    lines: Sequence[Line]
    """Best first."""
    names: Mapping[str, str]
    """The user's titles for methods."""

    def __post_init__(self) -> None:
        known = {name for line in self.lines for name in (line.name, line.first.method.name)}
        if strays := self.names.keys() - known:
            raise unknown("method in this table, for --name:", min(strays), known)

    def markdown(self) -> str:
        rows: list[list[Value]] = []
        for title, own in self._body(cite=False):
            rows.append([Text(title, italic=True), *[None] * (len(own[0]) - 1)])
            rows += [[Text(cell.text, bold=cell.bold) for cell in row] for row in own]
        header = [cell.text for cell in self._header(cite=False)]
        return f"{as_markdown(Table(header, rows))}\n\n{markdown_text(self._caption())}"

    def latex(self, *, cite: bool) -> str:
        return as_float(self._header(cite=cite), self._body(cite=cite), self._caption())

    def references(self) -> list[str | None]:
        methods = (method_entry(line.first.method.name) for line in self.lines)
        return [*map(dataset_entry, self.specs), *methods]

    def figure(self) -> Figure:
        """Each method's difference from ERM, on one scale."""
        panels: dict[str, list[tuple[str, float, float]]] = {}
        for column in self._with_gaps:
            for title, lines in self._sections.items():
                heading = f"{column.title}. {title}" if len(self._with_gaps) > 1 else title
                gaps = [
                    (self._titles[line], *line.gaps[column.key].in_percent())
                    for line in lines
                    if column.key in line.gaps
                ]
                panels |= {heading: sorted(gaps, key=lambda gap: -gap[1])} if gaps else {}
        if not panels:
            raise UsageError("The figure is of differences from ERM, and this table has none.")
        return Differences(panels).draw()

    @cached_property
    def _titles(self) -> dict[Line, str]:
        return {line: line.title(self.names) for line in self.lines}

    @cached_property
    def _sections(self) -> dict[str, list[Line]]:
        sections: dict[str, list[Line]] = {}
        for line in sorted(
            self.lines, key=lambda k: (k.first.recipe.finetune, TIERS.index(k.tier))
        ):
            title = _SECTIONS[line.tier] + ("; fine-tuned" if line.first.recipe.finetune else "")
            sections.setdefault(title, []).append(line)
        return sections

    @cached_property
    def _with_gaps(self) -> list[Column]:
        return [c for c in self.columns if any(c.key in line.gaps for line in self.lines)]

    @cached_property
    def _shows_runs(self) -> bool:
        """On one dataset, where the caption's number does not say it all."""
        counts = {len(line.first.runs) for line in self.lines}
        dead = any(line.first.dead_runs for line in self.lines)
        return len(self.specs) == 1 and (len(counts) > 1 or dead)

    def _caption(self) -> str:
        return caption_of(self.subject, self.specs, self._titles)

    def _header(self, *, cite: bool) -> list[Cell]:
        keys = {spec.id: key_of(dataset_entry(spec)) for spec in self.specs if cite}
        cells = [Cell("Method")]
        for column in self.columns:
            cells.append(Cell(column.title, citation=keys.get(column.key)))
            cells += [Cell("Against ERM")] if column in self._with_gaps else []
        return cells + ([Cell("Runs")] if self._shows_runs else [])

    def _body(self, *, cite: bool) -> list[tuple[str, list[list[Cell]]]]:
        body = []
        for title, lines in self._sections.items():
            best = {column.key: best_in(column, lines) for column in self.columns}
            body.append((title, [self._row(line, best, cite=cite) for line in lines]))
        return body

    def _row(self, line: Line, best: Mapping[str, Sequence[Line]], *, cite: bool) -> list[Cell]:
        entry = method_entry(line.first.method.name) if cite else None
        cells = [Cell(self._titles[line], citation=key_of(entry))]
        for column in self.columns:
            scores, own = line.scores.get(column.key), line.own.get(column.key)
            mark = "†" if column.key in line.stand_ins else "‡" if own and own.deaths() else ""
            text = f"{mark}{estimate(scores)}" if scores else ""
            cells.append(Cell(text, bold=line in best[column.key]))
            if column in self._with_gaps:
                gap = line.gaps.get(column.key)
                cells.append(Cell(gap.signed().replace("-", "−") if gap else ""))
        if self._shows_runs:
            runs, dead = len(line.first.runs), line.first.dead_runs
            cells.append(Cell(f"{runs} ({dead} with dead models)" if dead else str(runs)))
        return cells
