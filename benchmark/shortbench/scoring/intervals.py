"""95% intervals, over seeds or over test examples.

Those over seeds are Student's t, because with 3 to 5 data seeds a percentile bootstrap is far too
narrow.
"""

import math
import statistics
from collections.abc import Mapping
from functools import lru_cache

from shortbench.support.records import Record

Seeds = tuple[int, int]
"""A data seed and a training seed."""

Z_95 = statistics.NormalDist().inv_cdf(0.975)

_stdev = lru_cache(maxsize=4096)(statistics.stdev)
"""It is exact, and so slow. A leaderboard asks for the same ones many times."""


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
        mean = f"{100 * self.mean:{sign}z.1f}"
        if self.low is None or self.high is None:
            return mean
        if abs(self.low + self.high - 2 * self.mean) > 0.001:  # ± would misstate one end
            return span(self, sign)
        return f"{mean} ± {100 * (self.high - self.mean):.1f}"

    def in_percent(self) -> tuple[float, float]:
        """The mean and half the interval's width, rounded to what a plot can show."""
        half = 0.0 if self.high is None else self.high - self.mean
        return round(100 * self.mean, 3), round(100 * float(half), 3)

    def moved(self, by: float) -> "Estimate":
        low, high = (end if end is None else end + by for end in (self.low, self.high))
        return Estimate(mean=self.mean + by, low=low, high=high)

    def negated(self) -> "Estimate":
        low, high = (end if end is None else -end for end in (self.high, self.low))
        return Estimate(mean=-self.mean, low=low, high=high)

    def widened(self, by: float) -> "Estimate":
        """Adds an independent error, given as half the width of its own interval."""
        if self.high is None or not by:
            return self
        half = math.hypot(self.high - self.mean, by)
        return Estimate(mean=self.mean, low=self.mean - half, high=self.mean + half)

    def clear_of_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def span(estimate: Estimate, sign: str = "") -> str:
    """Returns the mean in percent, with both ends of its interval."""
    mean, low, high = (100 * (part or 0) for part in (estimate.mean, estimate.low, estimate.high))
    return f"{mean:{sign}z.1f} ({low:z.1f} to {high:z.1f})"


def percent(share: float) -> str:
    return f"{100 * share:z.1f}"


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

    half = stdtrit(len(units) - 1, 0.975) * _stdev(tuple(units)) / math.sqrt(len(units))
    return Estimate(mean=mean, low=mean - half, high=mean + half)


def difference(first: Mapping[Seeds, float], second: Mapping[Seeds, float]) -> dict[Seeds, float]:
    """First less second, on the seeds that both have."""
    return {seeds: value - second[seeds] for seeds, value in first.items() if seeds in second}


def sampling_error(rate: float, images: float) -> float:
    """Half the width of Wilson's 95% interval, which is not 0 even for a rate of 0 or 1."""
    return Z_95 * math.sqrt(rate * (1 - rate) * images + Z_95**2 / 4) / (images + Z_95**2)


def of_rate(rate: float, images: float) -> Estimate:
    """With Wilson's interval, whose middle lies nearer to a half than the rate does."""
    middle, half = (rate * images + Z_95**2 / 2) / (images + Z_95**2), sampling_error(rate, images)
    return Estimate(mean=rate, low=max(middle - half, 0), high=min(middle + half, 1))
