"""What can be scored without looking at any input."""

import numpy as np

from shortbench.data.dataset import Truth
from shortbench.data.spec import DatasetSpec, chance
from shortbench.scoring.metrics import measure


def floor_of(spec: DatasetSpec, truth: Truth) -> float:
    """Returns the ranking metric of a coin, or of the best constant answer if that is higher."""
    metric = spec.metric(spec.ranking_metric)
    constants = (
        {split: np.full_like(truth[split]["label"], answer) for split in metric.splits}
        for answer in range(len(spec.classes))
    )
    return max(chance(spec), *(float(measure(metric, truth, labels)) for labels in constants))
