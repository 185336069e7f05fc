"""Chance level: the score of random guessing or of the best constant prediction."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from shortbench.data.dataset import Truth
from shortbench.data.sources.images import Integers
from shortbench.data.spec import DatasetSpec, Metric, chance
from shortbench.scoring.metrics import group_places, measure


def floor_of(spec: DatasetSpec, truth: Truth) -> float:
    """Returns the ranking metric of random guessing, or of the best constant answer if higher."""
    metric, classes = spec.metric(spec.ranking_metric), len(spec.classes)
    constants = [_constant_scores(metric, truth[split], classes) for split in metric.splits]
    best = np.min(constants, axis=0).argmax()
    answers = {split: np.full_like(truth[split]["label"], best) for split in metric.splits}
    return max(chance(spec), float(measure(metric, truth, answers)))  # rounded as any score is


def _constant_scores(
    metric: Metric, columns: Mapping[str, Integers], classes: int
) -> NDArray[np.float64]:
    """Returns the metric on one split for each class as the only answer."""
    places = group_places(metric, columns)
    answers, places = columns[metric.target][places >= 0], places[places >= 0]
    sizes = np.bincount(places, minlength=len(metric.groups))
    # Only the pairs that occur are counted, since there may be thousands of classes and groups.
    is_a_class = (answers >= 0) & (answers < classes)
    pairs, hits = np.unique((answers * len(sizes) + places)[is_a_class], return_counts=True)
    answers, places = np.divmod(pairs, len(sizes))
    shares = hits / sizes[places]
    if metric.weights:
        weights = np.where(sizes > 0, metric.weights, 0)
        return np.bincount(answers, shares * weights[places], classes) / float(weights.sum())
    lowest = np.ones(classes)
    np.minimum.at(lowest, answers, shares)
    # A class that a group lacks scores 0 there.
    return np.where(np.bincount(answers, minlength=classes) == np.count_nonzero(sizes), lowest, 0)
