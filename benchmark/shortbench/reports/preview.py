"""A picture of a dataset's splits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from shortbench.datasets.dataset import Dataset
from shortbench.sources.images import Integers

COLUMNS = 10


def preview(dataset: Dataset) -> Figure:
    """A row for each split, with the classes in turn along it."""
    spec = dataset.spec
    figure = Figure(
        figsize=(COLUMNS * 0.85 + 1.6, len(spec.splits) * 0.9 + 0.7), layout="constrained"
    )
    figure.suptitle(f"{spec.id}, data seed {dataset.seed}")
    grid = figure.subplots(len(spec.splits), COLUMNS, squeeze=False)
    for row, name in zip(grid, spec.splits, strict=True):
        split = dataset.split(name)
        examples = _classes_in_turn(split.labels.numpy())
        for axes, index in zip(row, examples, strict=False):
            show_image(axes, split.images[index])
            if name == "train":
                axes.set_title(spec.classes[split.labels[index]], fontsize=9, parse_math=False)
        for axes in row[len(examples) :]:
            axes.set_axis_off()
        row[0].set_ylabel(f"{name}\n{len(split):,}", rotation=0, ha="right", va="center")
    return figure


def show_image(axes: Axes, image: Tensor) -> None:
    pixels = image.permute(1, 2, 0).numpy()
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set(xticks=[], yticks=[])


def _classes_in_turn(labels: Integers) -> list[int]:
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    turns = [int(of_class[k]) for k in range(COLUMNS) for of_class in rows if k < len(of_class)]
    return turns[:COLUMNS]
