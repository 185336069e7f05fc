"""Scoring a trial of a search. It has predictions on test data, but only validation scores."""

import numpy as np

from shortbench.data.dataset import Truth
from shortbench.data.spec import DatasetSpec
from shortbench.scoring.metrics import Predictions, score
from shortbench.scoring.selection import score_best_members

BLIND_METRIC = "val_worst_class_accuracy"
"""It needs no group label and no shifted example."""


def score_trial(spec: DatasetSpec, truth: Truth, predictions: Predictions) -> dict[str, float]:
    splits = spec.splits_for("val", "ood_val")
    truth = {name: truth[name] for name in splits}
    predictions = Predictions(
        {name: predictions.labels[name] for name in splits},
        {name: predictions.member_labels[name] for name in splits},
    )
    labels = truth["val"]["label"]
    hits = predictions.labels["val"] == labels
    return (
        score(spec.metrics_for("val", "ood_val"), truth, predictions)
        | score_best_members("selected", spec, truth, predictions)
        | {BLIND_METRIC: min(float(hits[labels == label].mean()) for label in np.unique(labels))}
    )
