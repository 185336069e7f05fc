"""95% intervals, over seeds or over test images.

Those over seeds are Student's t, because with 3 to 5 data seeds a percentile bootstrap is far too
narrow.
"""

import math
import statistics
from collections.abc import Mapping

from shortbench.support.records import Record

Seeds = tuple[int, int]
"""A data seed and a training seed."""

_Z = statistics.NormalDist().inv_cdf(0.975)


class Estimate(Record):
    """A mean and its 95% interval. One run has no interval."""

    mean: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return self._in_percent("")

    def signed(self) -> str:
        return self._in_percent("+")

    def _in_percent(self, sign: str) -> str:
        spread = "" if self.high is None else f" ± {100 * (self.high - self.mean):.1f}"
        return f"{100 * self.mean:{sign}z.1f}{spread}"

    def in_percent(self) -> tuple[float, float]:
        """The mean and half the interval's width, rounded to what a plot can show."""
        half = 0.0 if self.high is None else self.high - self.mean
        return round(100 * self.mean, 3), round(100 * float(half), 3)

    def clear_of_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def independent(values: Mapping[Seeds, float]) -> list[float]:
    """Runs on the same data are not independent, so each data seed counts once, by its mean.
    With a single data seed, each training seed does."""
    by_data: dict[int, list[float]] = {}
    for (data_seed, _), value in sorted(values.items()):
        by_data.setdefault(data_seed, []).append(value)
    return [*map(statistics.fmean, by_data.values())] if len(by_data) > 1 else by_data.popitem()[1]


def estimate(values: Mapping[Seeds, float]) -> Estimate:
    units = independent(values)
    mean = statistics.fmean(units)
    if len(units) < 2:
        return Estimate(mean=mean, low=None, high=None)

    from scipy.special import stdtrit

    half = stdtrit(len(units) - 1, 0.975) * statistics.stdev(units) / math.sqrt(len(units))
    return Estimate(mean=mean, low=mean - half, high=mean + half)


def difference(first: Mapping[Seeds, float], second: Mapping[Seeds, float]) -> dict[Seeds, float]:
    """First less second, on the seeds that both have."""
    return {seeds: value - second[seeds] for seeds, value in first.items() if seeds in second}


def sampling_error(rate: float, images: float) -> float:
    """Half the width of Wilson's 95% interval, which is not 0 even for a rate of 0 or 1."""
    return _Z * math.sqrt(rate * (1 - rate) * images + _Z**2 / 4) / (images + _Z**2)


def of_rate(rate: float, images: float) -> Estimate:
    """With Wilson's interval, whose middle lies nearer to a half than the rate does."""
    middle, half = (rate * images + _Z**2 / 2) / (images + _Z**2), sampling_error(rate, images)
    return Estimate(mean=rate, low=max(middle - half, 0), high=min(middle + half, 1))
