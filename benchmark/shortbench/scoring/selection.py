"""Letting one member answer for the ensemble."""

from typing import Literal

from shortbench.schemas.spec import DatasetSpec
from shortbench.scoring.metrics import Predictions, Truth, measure
from shortbench.sources.images import Integers

Rule = Literal["selected", "oracle"]
"""The best member on shifted validation data, or on the test data itself (only a bound)."""


def score_best_members(
    rule: Rule, spec: DatasetSpec, truth: Truth, predictions: Predictions
) -> dict[str, float]:
    """`<rule>_<metric>` for each metric whose splits have a chosen member. Ties go to the first."""
    labels: dict[str, Integers] = {}
    for selection in spec.selections:
        judge = spec.metric(
            selection.validation_metric if rule == "selected" else selection.test_metric
        )
        scores = measure(judge, truth, predictions.member_labels)
        best = scores.argmax() if judge.higher_is_better else scores.argmin()
        labels |= {split: predictions.member_labels[split][best] for split in selection.splits}
    metrics = spec.metrics if rule == "selected" else spec.metrics_for("test")
    return {
        f"{rule}_{metric.name}": float(measure(metric, truth, labels))
        for metric in metrics
        if not metric.of_members and labels.keys() >= set(metric.splits)
    }
