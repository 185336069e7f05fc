"""Which examples agree with a dataset's shortcut, going by its training data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shortbench.data.dataset import Truth
from shortbench.data.sources.images import Integers
from shortbench.data.spec import DatasetSpec
from shortbench.support.errors import unknown

Columns = Mapping[str, Integers]

_SIGNIFICANT = 0.01
_MOST_VALUES = 1000


@dataclass(frozen=True)
class Shortcut:
    column: str
    sides: NDArray[np.int64]
    """[classes, values]: 1 where a value goes with the class, −1 where it goes against it, and 0
    where training says nothing."""

    def side_of(self, columns: Columns) -> Integers:
        values = columns[self.column]
        known = (values >= 0) & (values < self.sides.shape[1])
        return np.where(known, self.sides[columns["label"], np.where(known, values, 0)], 0)


def find_shortcut(spec: DatasetSpec, truth: Truth, column: str | None) -> Shortcut | None:
    """Finds the metadata column that says most about the training labels, among those that some
    held-out example contradicts."""
    shared = [name for name in truth["train"] if all(name in c for c in truth.values())]
    names = [name for name in shared if name not in ("label", "fold")]
    if column is not None and column not in names:
        raise unknown("metadata column", column, names)
    # A column that a metric reads, such as the owner of a background, is the dataset's own answer.
    targets = [metric.target for metric in spec.metrics if metric.target in names]
    found = list(_candidates(len(spec.classes), truth, [column] if column else targets or names))
    held_out = [columns for name, columns in truth.items() if name != "train"]
    tested = [
        (strength, shortcut)
        for strength, shortcut in found
        if any((shortcut.side_of(columns) < 0).any() for columns in held_out)
    ]
    return max(tested or found, key=lambda pair: pair[0], default=(0, None))[1]


def _candidates(
    classes: int, truth: Truth, names: list[str]
) -> Iterator[tuple[tuple[int, float], Shortcut]]:
    """Gives each its strength. Groups count last, since they may only repeat the class."""
    for name in names:
        count = max(int(columns[name].max()) for columns in truth.values()) + 1
        if not 1 < count <= _MOST_VALUES:
            continue
        tables = {k: _table(c["label"], c[name], classes, count) for k, c in truth.items()}
        seen, exists = tables["train"], sum(tables.values()) > 0
        if name == "group":
            yield (0, 0), Shortcut(name, _sides_of_groups(seen, np.asarray(exists)))
        elif information := _information(seen):
            yield (1, round(information, 6)), Shortcut(name, _lifted(seen))


def _sides_of_groups(seen: Integers, exists: NDArray[np.bool_]) -> Integers:
    """Where each class has its own groups, and equally many, its k-th group is taken to have the
    k-th value of an attribute. Where that says nothing of the class, the rare groups contradict."""
    sizes = exists.sum(1)
    if (exists.sum(0) <= 1).all():
        if (sizes == sizes[0]).all() and _information(table := seen[exists].reshape(len(seen), -1)):
            sides = np.zeros_like(seen)
            sides[exists] = _lifted(table).ravel()
            return sides
    elif _information(seen):
        return _lifted(seen)
    rare = seen < seen.sum(1, keepdims=True) / sizes.clip(min=1)[:, None] / 2
    return np.where(exists & (rare & exists).any(), np.where(rare, -1, 1), 0)


def _table(labels: Integers, values: Integers, classes: int, count: int) -> Integers:
    cells = (labels * count + values)[values >= 0]
    return np.bincount(cells, minlength=classes * count).reshape(classes, count)


def _lifted(table: Integers) -> Integers:
    """Returns the sign of how much more often each pair occurs than it would by chance."""
    return np.asarray(np.sign(table * table.sum() - np.outer(table.sum(1), table.sum(0))))


def _information(table: Integers) -> float:
    """Returns the mutual information of rows and columns, or 0 where it may be chance."""
    from scipy.stats import chi2_contingency

    present = table[table.any(1)][:, table.any(0)]
    if min(present.shape) < 2:
        return 0
    test = chi2_contingency(present, correction=False, lambda_="log-likelihood")
    return float(test.statistic / (2 * table.sum())) if test.pvalue < _SIGNIFICANT else 0
