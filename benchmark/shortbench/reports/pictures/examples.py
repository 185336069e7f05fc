"""Grids of a dataset's images."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure, SubFigure
from torch import Tensor

from shortbench.data.dataset import Dataset, refuse_without_images, splits_of
from shortbench.data.sources.images import Integers

COLUMNS = 10


class Example(NamedTuple):
    image: Tensor
    caption: str


def preview(dataset: Dataset) -> Figure:
    """Draws a row for each split, with the classes in turn along it."""
    refuse_without_images(dataset.spec, "a preview")
    rows = {}
    for name, split in splits_of(dataset).items():
        rows[f"{name}\n{len(split):,}"] = [
            Example(split.inputs(i), dataset.spec.classes[split.labels[i]])
            for i in _classes_in_turn(split.labels.numpy())
        ]
    return example_grid(f"{dataset.spec.id}, data seed {dataset.seed}", rows.items())


def example_grid(title: str, rows: Collection[tuple[str, Sequence[Example]]]) -> Figure:
    figure = Figure(figsize=(COLUMNS * 0.8 + 1.8, len(rows) * 0.98 + 0.5), layout="constrained")
    draw_examples(figure, title, rows)
    return figure


def draw_examples(
    figure: Figure | SubFigure, title: str, rows: Collection[tuple[str, Sequence[Example]]]
) -> None:
    figure.suptitle(title, parse_math=False)
    grid = figure.subplots(len(rows), COLUMNS, squeeze=False)
    for cells, (name, examples) in zip(grid, rows, strict=True):
        for axes in cells:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, (image, caption) in zip(cells, examples, strict=False):
            pixels = image.permute(1, 2, 0).numpy()
            axes.imshow(
                pixels,
                cmap="gray",
                vmin=0,
                vmax=1,
                interpolation="auto" if len(pixels) > 64 else "nearest",
            )
            axes.set_title(caption, fontsize=9 if len(caption) < 12 else 6, pad=2, parse_math=False)
        cells[0].set_ylabel(name, rotation=0, ha="right", va="center")


def _classes_in_turn(labels: Integers) -> list[int]:
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    turns = [int(of_class[k]) for k in range(COLUMNS) for of_class in rows if k < len(of_class)]
    return turns[:COLUMNS]
