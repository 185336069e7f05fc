"""One entry's scores on one dataset."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortbench.data.spec import chance, headline_metrics
from shortbench.results.answers import labels_of_runs, targets_of_run
from shortbench.results.entry import Entry
from shortbench.results.scores import RunSummary
from shortbench.scoring.intervals import Estimate, Seeds, estimate, sampling_error
from shortbench.scoring.metrics import Sample
from shortbench.scoring.sampling import influence
from shortbench.support.console import counted
from shortbench.support.errors import UsageError

_SEEDS = ["data_seed", "train_seed"]


@dataclass(frozen=True, eq=False)
class Cell:
    """A view of the frame's rows for one entry."""

    entry: Entry
    scores: pd.DataFrame

    @cached_property
    def by_run(self) -> pd.DataFrame:
        """The frame's first row for each run."""
        first: dict[object, int] = {}
        for row, seeds in enumerate(zip(*(self.scores[k].to_numpy() for k in _SEEDS), strict=True)):
            first.setdefault(seeds, row)
        return self.scores.take(list(first.values()))

    @cached_property
    def runs(self) -> dict[Seeds, RunSummary]:
        return {(run.data_seed, run.train_seed): run for run in self.by_run.run}

    @cached_property
    def data(self) -> dict[int, str]:
        return dict(zip(self.by_run.data_seed, self.by_run.data, strict=True))

    @cached_property
    def values(self) -> dict[str, dict[Seeds, float]]:
        """Each metric's values, by seeds."""
        values: dict[str, dict[Seeds, float]] = {}
        columns = (self.scores[name].to_numpy() for name in ("metric", *_SEEDS, "value"))
        for metric, data_seed, train_seed, value in zip(*columns, strict=True):
            values.setdefault(metric, {})[data_seed, train_seed] = value
        return values

    def reported(self, metric: str | None = None) -> str:
        """Returns the name under which it reports a metric, or the ranking metric. With member
        selection, that is the selected member's."""
        name = metric or self.entry.spec.ranking_metric
        selected = f"selected_{name}"
        return selected if self.entry.select and selected in self.values else name

    def has(self, metric: str | None) -> bool:
        return self.reported(metric) in self.values

    def by_seed(self, metric: str | None = None) -> dict[Seeds, float]:
        return self.values[self.reported(metric)]

    def score(self, metric: str | None = None) -> Estimate:
        return estimate(self.by_seed(metric))

    def mean_accuracy(self, weights: Sequence[int]) -> dict[Seeds, float]:
        """Returns each run's mean of the groups' test accuracies, with these weights."""
        metrics = [m for m in self.entry.spec.metrics_for("test") if len(m.groups) == 1]
        values = [self.by_seed(metric.name) for metric in metrics]
        shares = [weights[metric.groups[0]] for metric in metrics]
        return {s: statistics.fmean([each[s] for each in values], shares) for s in self.runs}

    def series(self, name: str | None = None) -> "Series":
        """Returns the values that are stored under that name, or those of the ranking metric."""
        return self._series[name or self.reported()]

    @cached_property
    def _series(self) -> dict[str, "Series"]:
        return {name: Series(self, name) for name in self.values}

    @property
    def below_chance(self) -> int:
        """How many of its runs count for more in a ranking than they scored."""
        series = self.series()
        return sum(series.ranking[seeds] > value for seeds, value in series.plain.items())

    @property
    def seconds(self) -> float:
        """The median time of its runs."""
        return statistics.median(run.seconds for run in self.runs.values())

    @property
    def hardware(self) -> str:
        return "; ".join(sorted({str(run.environment) for run in self.runs.values()}))

    def count(self, status: str) -> int:
        return int((self.by_run.status == status).sum())

    @cached_property
    def failure_summary(self) -> str:
        """What went wrong in its runs, if anything. They count like any other."""
        parts = []
        if dead := self.count("dead"):
            parts.append(f"a model predicted only one class in {dead} of {len(self.runs)} runs")
        if failed := self.count("failed"):
            parts.append(f"{failed} of {len(self.runs)} runs failed, and count at chance")
        return "; ".join(parts)

    @property
    def collapsed(self) -> bool:
        """Whether it has learnt nothing: it is within 2 points of chance even in distribution, or
        where there is no such test, over all groups together."""
        spec = self.entry.spec
        overall = (metric.name for metric in headline_metrics(spec) if not metric.groups)
        return abs(self.score(spec.id_metric or next(overall, None)).mean - chance(spec)) <= 0.02

    def sampling(self, metric: str | None = None) -> str:
        """Where the data is fixed, gives the number of test examples and their sampling error."""
        sample = self.entry.samples.get(metric or self.entry.spec.ranking_metric)
        return sampling_text(sample, self.score(metric).mean) if sample else ""

    def has_other_bytes_than(self, other: "Cell") -> bool:
        """Compares the fingerprints of the runs that both have."""
        shared = self.runs.keys() & other.runs.keys()
        return any(
            self.runs[seeds].fingerprint != other.runs[seeds].fingerprint for seeds in shared
        )

    def is_on_the_data_of(self, other: "Cell") -> bool:
        """Compares the data seeds that both have."""
        return all(other.data.get(seed, data) == data for seed, data in self.data.items())


@dataclass(frozen=True, eq=False)
class Series:
    """One metric of a cell's runs."""

    cell: Cell
    name: str
    """As it is stored, such as `selected_ood_accuracy`."""

    @property
    def metric(self) -> str:
        return self.name.removeprefix("selected_")

    @property
    def sample(self) -> Sample | None:
        return self.cell.entry.samples.get(self.metric)

    @property
    def plain(self) -> dict[Seeds, float]:
        return self.cell.values[self.name]

    @cached_property
    def ranking(self) -> dict[Seeds, float]:
        """Its values as they count in a ranking. A run whose ranking metric is below chance counts
        as chance: anyone can reach that by random guessing or a constant answer."""
        spec, runs = self.cell.entry.spec, self.cell.runs
        if self.metric != spec.ranking_metric or not spec.metric(self.metric).higher_is_better:
            return self.plain
        return {s: max(value, runs[s].floor or chance(spec)) for s, value in self.plain.items()}

    def has_the_runs_of(self, other: "Series") -> bool:
        ours, theirs = (set(side.cell.by_run.key) for side in (self, other))
        return self.name == other.name and (ours <= theirs or theirs <= ours)

    def influence(self, seeds: Sequence[Seeds], *, ranking: bool) -> NDArray[np.float64] | None:
        """Returns each test example's influence on the mean over those seeds, if it is known. A run
        that counts as chance would do so on any test set."""
        if not self._influences:
            return None
        values = self.ranking if ranking else self.plain
        moving = [
            v for s, v in self._influences.items() if s in seeds and values[s] == self.plain[s]
        ]
        return sum(moving, np.zeros_like(next(iter(self._influences.values())))) / len(seeds)

    @cached_property
    def _influences(self) -> dict[Seeds, NDArray[np.float64]]:
        entry, runs = self.cell.entry, self.cell.runs
        try:
            targets = targets_of_run(next(iter(runs.values())))
            labels = labels_of_runs(entry, runs, self.name.removesuffix(self.metric))
        except (OSError, ValueError, UsageError):
            return {}
        metric = entry.spec.metric(self.metric)
        return {seeds: influence(metric, targets, each) for seeds, each in labels.items()}


def cells_of(scores: pd.DataFrame) -> list[Cell]:
    return [Cell(entry, rows) for entry, rows in scores.groupby("entry", sort=False)]


def sampling_text(sample: Sample, rate: float) -> str:
    error = 100 * sampling_error(rate, sample.effective)
    return f"± {error:.1f} from {counted(sample.images, 'test example')}"
