"""The picture of an audit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from shortbench.reports.pictures.examples import (
    COLUMNS,
    WIDTH,
    Example,
    are_texts,
    draw_examples,
    height_of,
)
from shortbench.support.pictures import style_of

if TYPE_CHECKING:
    from shortbench.audits.findings import Audit, Rate


def draw(
    audit: "Audit", groups: Mapping[str, "Rate"], worst: str, count: int, errors: Sequence[Example]
) -> Figure:
    """`errors` are the first of the `count` errors in the group `worst`."""
    rows = [("", errors[start : start + COLUMNS]) for start in range(0, len(errors), COLUMNS)]
    rows = rows[:1] if are_texts(rows) else rows
    heights = [1.1 + 0.27 * len(groups), 0.1 + height_of(rows) if rows else 0.01]
    figure = Figure(figsize=(WIDTH, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=heights)
    axes = figure.add_subfigure(grid[0]).subplots()
    for place, (name, rate) in enumerate(groups.items()):
        colour, marker = style_of(name == worst)
        axes.plot([100 * (rate.low or 0), 100 * (rate.high or 0)], [place, place], color=colour)
        axes.plot(100 * rate.mean, place, marker, color=colour)
    names = [f"{name:.50} (n = {rate.count:,})" for name, rate in groups.items()]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(
        xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5), xlabel="Accuracy, with its 95% interval"
    )
    axes.grid(axis="x", color="0.9")
    title = f"Accuracy by group on {audit.dataset}"
    if len(groups) < len(audit.groups):
        title += f": the {len(groups)} lowest of {len(audit.groups):,}"
    axes.set_title(title)
    if rows:
        title = f"Errors in the worst group ({count:,} in all), as label → prediction"
        draw_examples(figure.add_subfigure(grid[1]), title, rows)
    return figure
