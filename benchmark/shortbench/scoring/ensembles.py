"""Scoring an ensemble: whole, by its first members, and by random subsets of them."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from shortbench.data.dataset import Truth
from shortbench.data.spec import DatasetSpec, Metric
from shortbench.scoring.metrics import Predictions, score
from shortbench.scoring.selection import score_best_members

Probabilities = Mapping[str, NDArray[np.float32]]
"""By split: [M, N, classes]."""

SUBSETS = 20


class Ensemble:
    def __init__(self, probabilities: Probabilities) -> None:
        self._probabilities = probabilities
        self._member_labels = {split: p.argmax(-1) for split, p in probabilities.items()}
        self.size = len(next(iter(probabilities.values())))

    def predictions(self, members: Sequence[int] | None = None) -> Predictions:
        """Those of the given members, or of all, with their probabilities averaged."""
        rows = list(range(self.size) if members is None else members)
        return Predictions(
            {split: p[rows].mean(0).argmax(-1) for split, p in self._probabilities.items()},
            {split: labels[rows] for split, labels in self._member_labels.items()},
        )


def constant_members(predictions: Predictions) -> NDArray[np.bool_]:
    """Whether each gives all validation examples one class, as dead and diverged members do."""
    return np.asarray(np.ptp(predictions.member_labels["val"], axis=1) == 0)


def score_ensemble(
    spec: DatasetSpec, metrics: Sequence[Metric], truth: Truth, ensemble: Ensemble
) -> dict[str, float]:
    """Every score that needs no side information."""
    predictions = ensemble.predictions()
    return (
        score(metrics, truth, predictions)
        | score_smaller(metrics, truth, ensemble)
        | score_best_members("oracle", spec, truth, predictions)
    )


def score_smaller(metrics: Sequence[Metric], truth: Truth, ensemble: Ensemble) -> dict[str, float]:
    """At each power of two M: `<metric>@<M>` of the first M members, and `subset_mean_` and
    `subset_std_<metric>@<M>` over subsets of M."""
    scores: dict[str, float] = {}
    sizes = [2**k for k in range(ensemble.size.bit_length())] if ensemble.size > 1 else []
    for size in sizes:
        first = score(metrics, truth, ensemble.predictions(range(size)))
        scores |= {f"{name}@{size}": value for name, value in first.items()}
        if size < ensemble.size:
            drawn = [ensemble.predictions(rows) for rows in subsets(ensemble.size, size)]
            table = [score(metrics, truth, predictions) for predictions in drawn]
            for name in first:
                values = [row[name] for row in table]
                scores[f"subset_mean_{name}@{size}"] = float(np.mean(values))
                scores[f"subset_std_{name}@{size}"] = float(np.std(values, ddof=1))
    return scores


def subsets(members: int, size: int) -> list[tuple[int, ...]]:
    """20 different subsets, or all where there are fewer. Members are exchangeable, so every run
    can use the same ones."""
    if math.comb(members, size) <= SUBSETS:
        return list(itertools.combinations(range(members), size))
    random = np.random.RandomState(size)
    drawn: set[tuple[int, ...]] = set()
    while len(drawn) < SUBSETS:
        drawn.add(tuple(sorted(random.permutation(members)[:size].tolist())))
    return sorted(drawn)
