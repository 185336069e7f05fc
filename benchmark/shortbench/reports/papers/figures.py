"""A paper's two figures: differences between methods, and scores against a shortcut's strength."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from shortbench.data.spec import chance
from shortbench.methods.space import TRIALS
from shortbench.reports.papers.naming import title_of
from shortbench.reports.pictures.boards import marked
from shortbench.reports.studies.charts import Curve, Panel, Point
from shortbench.reports.titles import dataset_title
from shortbench.results.cells import Cell
from shortbench.results.rows import Row
from shortbench.scoring.intervals import Estimate
from shortbench.support.console import counted
from shortbench.support.pictures import style_of
from shortbench.support.settings import setting_text

STRENGTH = "dataset.spurious_strength"


def draw_differences(panels: Mapping[str, Sequence[tuple[str, Estimate]]]) -> Figure:
    """Draws a panel for each title, with a line for each name."""
    heights = [len(gains) + 0.6 for gains in panels.values()]
    size = 6.5, 0.6 + 0.7 * len(heights) + 0.2 * sum(heights)
    figure = Figure(figsize=size, layout="constrained")
    column = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, gains) in zip(column, panels.items(), strict=True):
        means, halves = zip(*(gain.in_percent() for _, gain in gains), strict=True)
        places, (colour, marker) = range(len(gains)), style_of(0)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.errorbar(means, places, xerr=halves, fmt=marker, markersize=4, capsize=3, color=colour)
        axes.set_yticks(places, [name for name, _ in gains], parse_math=False, fontsize=9)
        axes.set_ylim(len(gains) - 0.2, -0.8)
        axes.set_title(title, fontsize=10, loc="left", parse_math=False)
        axes.grid(axis="x", alpha=0.3)
    column[-1].set_xlabel("Difference (points), with its paired 95% interval")
    # The layout would give long names the room that the titles and that label need.
    widest = max(n.get_window_extent().width for axes in column for n in axes.get_yticklabels())
    figure.set_figwidth(max(figure.get_figwidth(), widest / figure.dpi + 4.5))
    return figure


def against_strength(cells: Mapping[float, Sequence[Cell]], titles: Mapping[str, str]) -> Panel:
    """Takes every method's benchmark at each strength. A curve is dashed if its method trains on
    side information."""
    curves = []
    for colour, along in enumerate(zip(*cells.values(), strict=True)):
        row = Row([], dict(zip(map(str, cells), along, strict=True)))  # each strength is a task
        label = marked(title_of(row, [], titles), row)
        tiers = " or ".join(dict.fromkeys(cell.entry.exposure.tier for cell in along))
        points = [Point(x, c.score(), len(c.runs)) for x, c in zip(cells, along, strict=True)]
        curves.append(Curve(f"{label}, {tiers}", points, colour, dashed=bool(row.entry.uses)))
    entry, spec = row.entry, row.entry.spec
    changes = {k: v for k, v in entry.changes.items() if k.startswith("dataset.") and k != STRENGTH}
    data = [dataset_title(spec), *(setting_text(*change) for change in changes.items())]
    data += ["fine-tuned"] if entry.recipe.finetune else []
    data += [] if row.is_canonical else ["non-canonical data"]
    chosen = (
        "in-distribution data, with no" if entry.exposure.rule == "blind" else "shifted data, with"
    )
    title = (
        f"{', '.join(data)}. Each seed and strength has the best of {TRIALS} trials, validated on "
        f"{chosen} group labels. 95% intervals over {counted(points[0].runs, 'seed')}."
    )
    y_label = f"{spec.metric(spec.ranking_metric).description} (%)"
    return Panel(title, "Strength of the shortcut", y_label, curves, [("Chance", chance(spec))])
