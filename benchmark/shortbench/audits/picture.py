"""The picture of an audit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from shortbench.data.dataset import Dataset
from shortbench.reports.pictures.examples import COLUMNS, Example, draw_examples
from shortbench.support.pictures import style_of

if TYPE_CHECKING:
    from shortbench.audits.findings import Audit, Rate


def draw(
    audit: "Audit", groups: Mapping[str, "Rate"], data: Dataset, table: pd.DataFrame
) -> Figure:
    wrong = table[(table.group == audit.worst_group) & ~table.hit]
    shown = wrong.head(2 * COLUMNS if data.spec.inputs == "images" else 0)
    errors = [
        Example(data.split(split).inputs(row), f"{error.label}\n→ {error.predicted}")
        for (split, row), error in shown.iterrows()
    ]
    rows = [("", errors[start : start + COLUMNS]) for start in range(0, len(errors), COLUMNS)]
    heights = [1.1 + 0.27 * len(groups), 0.4 + 1.15 * len(rows) if rows else 0.01]
    figure = Figure(figsize=(9, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=heights)
    axes = figure.add_subfigure(grid[0]).subplots()
    for place, (name, rate) in enumerate(groups.items()):
        colour, marker = style_of(name == audit.worst_group)
        axes.plot([100 * (rate.low or 0), 100 * (rate.high or 0)], [place, place], color=colour)
        axes.plot(100 * rate.mean, place, marker, color=colour)
    names = [f"{name:.50} ({rate.count:,})" for name, rate in groups.items()]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(
        xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5), xlabel="Accuracy, with its 95% interval"
    )
    axes.grid(axis="x", color="0.9")
    title = f"{audit.dataset}, by group (examples)"
    if len(groups) < len(audit.groups):
        title += f": the {len(groups)} lowest of {len(audit.groups):,}"
    axes.set_title(title)
    if rows:
        title = f"Errors in {audit.worst_group}: {len(wrong):,} (label → prediction)"
        draw_examples(figure.add_subfigure(grid[1]), title, rows)
    return figure
