"""Charts and tables as files, and as the Markdown that shows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from shortbench.reports.markup import csv_table, markdown_table, markdown_text
from shortbench.reports.pictures.saving import render_picture
from shortbench.reports.studies.charts import Chart, Table
from shortbench.reports.studies.drawing import MOST_CURVES, MOST_PANELS, draw
from shortbench.scoring.intervals import Estimate
from shortbench.support.files import slug, write_atomically


@dataclass(frozen=True)
class Section:
    root: Path
    folder: str
    heading: str

    def add(self, item: Chart | Table) -> str:
        """Writes its files, and gives its Markdown."""
        stem = f"{self.folder}/{slug(item.name)}"
        if isinstance(item, Table):
            write_csv(self.root / f"{stem}.csv", *_spread(item))
            body, kinds = _markdown(item), ["csv"]
        else:
            header = ["panel", "x_label", "y_label", "curve", "x", "mean", "low", "high", "runs"]
            write_csv(self.root / f"{stem}.csv", header, list(_points(item)))
            figure = draw(item, self.heading)
            for kind in ("png", "pdf"):
                write_atomically(self.root / f"{stem}.{kind}", render_picture(figure, kind))
                figure.set_layout_engine("none")  # once is enough, and it is slow
            body, kinds = f"![{markdown_text(item.title)}]({quote(stem)}.png)", ["csv", "pdf"]
            if (
                len(item.panels) > MOST_PANELS
                or max(len(p.curves) for p in item.panels) > MOST_CURVES
            ):
                body += f"\n\nThis is cut to {MOST_PANELS} panels of {MOST_CURVES} curves."
        links = " · ".join(f"[{kind.upper()}]({quote(stem)}.{kind})" for kind in kinds)
        return f"### {markdown_text(item.title)}\n\n{body}\n\n{links}"


def write_csv(path: Path, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    write_atomically(path, f"{csv_table(header, rows)}\n".encode())


def _points(chart: Chart) -> Iterator[list[Any]]:
    for panel in chart.panels:
        for curve in panel.curves:
            for x, estimate, runs in curve.points:
                yield [*panel[:3], curve.label, x, *_parts(estimate), runs]


def _parts(estimate: Any) -> list[float | None]:
    values = (estimate.mean, estimate.low, estimate.high) if estimate else (None,) * 3
    return [None if value is None else round(value, 6) for value in values]


def _spread(table: Table) -> tuple[list[str], list[list[Any]]]:
    """With three columns for each estimate."""
    wide = [
        any(isinstance(v, Estimate) for v in column) for column in zip(*table.rows, strict=True)
    ]
    header = [
        name + part
        for name, is_wide in zip(table.header, wide, strict=True)
        for part in (("", " low", " high") if is_wide else ("",))
    ]
    return header, [
        [
            v
            for cell, is_wide in zip(row, wide, strict=True)
            for v in (_parts(cell) if is_wide else [cell])
        ]
        for row in table.rows
    ]


def _markdown(table: Table) -> str:
    def text(cell: str | int | Estimate | None) -> str:
        if isinstance(cell, Estimate):
            mean, low, high = (v if v is None else f"{100 * v:z.1f}" for _, v in cell)
            return f"{mean}" if low is None else f"{mean} [{low},&nbsp;{high}]"
        return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else markdown_text(cell)

    return markdown_table([*map(text, table.header)], [[*map(text, row)] for row in table.rows])
