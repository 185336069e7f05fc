"""A spec's metrics, from predicted labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortbench.data.dataset import Truth
from shortbench.data.sources.images import Integers
from shortbench.data.spec import DatasetSpec, Metric
from shortbench.support.records import Record

Labels = Mapping[str, Integers]
"""Predicted labels, by split."""


class Sample(Record):
    """The test examples behind a metric."""

    images: int
    effective: float
    """The size of a plain sample with the same error: less, where groups are weighted."""


@dataclass(frozen=True)
class Predictions:
    """By split: the averaged predictor's labels [N], and each member's [M, N]."""

    labels: Labels
    member_labels: Labels
    selected_labels: Labels = field(default_factory=dict)
    """Where the epoch is chosen too: those of the member and epoch that shifted data picks."""


def measure(metric: Metric, truth: Truth, labels: Labels) -> NDArray[np.float64]:
    """The metric of labels [..., N], in the shape [...]."""
    rates = []
    for split in metric.splits:
        columns = truth[split]
        hits = labels[split] == columns[metric.target]
        counted = counted_rows(metric, columns)
        if not metric.groups:
            rates.append((hits[..., counted] if metric.where else hits).mean(axis=-1))
            continue
        places = group_places(metric, columns)
        rows = np.flatnonzero(places >= 0)
        rows = rows[places[rows].argsort(stable=True)]
        present, starts, sizes = np.unique(places[rows], return_index=True, return_counts=True)
        each = np.moveaxis(np.add.reduceat(hits[..., rows], starts, -1, np.int64) / sizes, -1, 0)
        if metric.weights:
            each = np.average(each.copy(), axis=0, weights=np.take(metric.weights, present))[None]
        rates += list(each)
    return np.asarray(np.min(rates, axis=0))


def counted_rows(metric: Metric, columns: Mapping[str, Integers]) -> NDArray[np.bool_]:
    return columns[metric.where] != 0 if metric.where else np.ones(len(columns["label"]), bool)


def group_places(metric: Metric, columns: Mapping[str, Integers]) -> Integers:
    """Returns the position of each row's group in `metric.groups`, or −1 if it does not count."""
    places = _index_of(metric.groups).get_indexer(columns["group"]) if metric.groups else 0
    return np.where(counted_rows(metric, columns), places, -1)


@lru_cache(maxsize=1024)
def _index_of(groups: tuple[int, ...]) -> pd.Index:
    return pd.Index(groups)


def score(metrics: Iterable[Metric], truth: Truth, predictions: Predictions) -> dict[str, float]:
    return {
        metric.name: float(
            measure(metric, truth, predictions.member_labels).mean()
            if metric.of_members
            else measure(metric, truth, predictions.labels)
        )
        for metric in metrics
    }


def score_labels(metrics: Iterable[Metric], truth: Truth, labels: Labels) -> dict[str, float]:
    """Those of the metrics that one predictor's labels on these splits decide."""
    return {
        metric.name: float(measure(metric, truth, labels))
        for metric in metrics
        if not metric.of_members and labels.keys() >= set(metric.splits)
    }


def score_members(
    metrics: Iterable[Metric], truth: Truth, predictions: Predictions
) -> dict[str, list[float]]:
    return {
        metric.name: measure(metric, truth, predictions.member_labels).tolist()
        for metric in metrics
        if not metric.of_members
    }


def samples_of(spec: DatasetSpec, truth: Truth) -> dict[str, Sample]:
    """Counts the test examples behind each metric, if no seed draws other ones."""
    return {m.name: _sample(m, truth) for m in spec.metrics_for("test")} if spec.fixed else {}


def _sample(metric: Metric, truth: Truth) -> Sample:
    """The lowest of several rates gets the smallest of their samples."""
    samples = []
    for columns in (truth[split] for split in metric.splits):
        places = group_places(metric, columns)
        sizes = np.bincount(places[places >= 0], minlength=len(metric.groups))
        if metric.weights:
            weights, sizes = np.array(metric.weights)[sizes > 0], sizes[sizes > 0]
            effective = weights.sum() ** 2 / (weights**2 / sizes).sum()
            samples.append(Sample(images=int(sizes.sum()), effective=round(effective, 3)))
        else:
            size = int(sizes[sizes > 0].min())
            samples.append(Sample(images=size, effective=size))
    return min(samples, key=lambda sample: sample.effective)
