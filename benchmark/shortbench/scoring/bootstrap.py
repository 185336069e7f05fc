"""The hierarchical bootstrap of Hidayat (2026), section 3.4."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from shortbench.scoring.intervals import Estimate, Seeds

REPLICATES = 2000


def bootstrap(values: Mapping[Seeds, float]) -> Estimate:
    """The mean of the data seeds' means, between the percentiles 2.5 and 97.5 of its replicates.

    A replicate draws data seeds with replacement, and then training seeds within each.
    """
    ordered = sorted(values)
    counts = Counter(data_seed for data_seed, _ in ordered)
    scores = np.array([values[seeds] for seeds in ordered])
    mean = float(scores @ [1 / (len(counts) * counts[data_seed]) for data_seed, _ in ordered])
    if len(scores) < 2:
        return Estimate(mean=mean, low=None, high=None)
    low, high = np.percentile(_weights(tuple(counts.values())) @ scores, [2.5, 97.5])
    return Estimate(mean=mean, low=low, high=high)


@lru_cache(maxsize=256)
def _weights(counts: tuple[int, ...]) -> NDArray[np.float64]:
    """[replicates, runs]: how much each run counts in each replicate's mean."""
    random = np.random.RandomState(0)
    drawn = random.multinomial(len(counts), [1 / len(counts)] * len(counts), size=REPLICATES)
    parts = []
    for times, runs in zip(drawn.T, counts, strict=True):
        # A data seed that is drawn k times has k × its number of runs drawn from them.
        inner = np.zeros((REPLICATES, runs))
        for k in np.unique(times):
            inner[times == k] = random.multinomial(k * runs, [1 / runs] * runs, (times == k).sum())
        parts.append(inner / runs)
    return np.concatenate(parts, axis=1) / len(counts)
