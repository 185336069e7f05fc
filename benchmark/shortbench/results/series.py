"""One configuration's scores by seed. Every table, page and verdict is made of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from shortbench.data.changes import off_protocol
from shortbench.data.spec import DatasetInfo, DatasetSpec, chance
from shortbench.methods.track import Select, Track, TunedOn, Use
from shortbench.models.recipe import Recipe
from shortbench.results.submission import RunScores
from shortbench.runs.records import MethodInfo
from shortbench.runs.stored import Run
from shortbench.scoring.ensembles import constant_members
from shortbench.scoring.intervals import Estimate, Seeds, difference, estimate, sampling_error
from shortbench.scoring.metrics import Sample
from shortbench.support.console import counted


@dataclass(frozen=True, eq=False)
class Series:
    spec: DatasetSpec
    dataset: DatasetInfo
    method: MethodInfo
    recipe: Recipe
    uses: tuple[Use, ...]
    select: Select | None
    tuned_on: TunedOn
    runs: Mapping[Seeds, RunScores]
    samples: Mapping[str, Sample]

    @classmethod
    def of(
        cls, spec: DatasetSpec, runs: Sequence[Run], tuned_on: TunedOn = "nothing", **more: Any
    ) -> Self:
        """From stored runs. `more` has the fields of a subclass."""
        s = runs[0].record.setup
        scores = {(own.data_seed, own.train_seed): own for own in map(scores_of, runs)}
        given = s.dataset, s.method, s.recipe, s.uses, s.select
        return cls(spec, *given, tuned_on, scores, runs[0].record.samples, **more)

    @cached_property
    def track(self) -> Track:
        return Track.of(self.uses, self.select, self.tuned_on, self.recipe)

    @cached_property
    def off_protocol(self) -> dict[str, Any]:
        return off_protocol(self.spec, self.dataset.parameters, self.recipe)

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        return {run.data_seed: run.fingerprint for run in self.runs.values()}

    @cached_property
    def metrics(self) -> list[str]:
        """Those that every run has."""
        first, *others = self.runs.values()
        return [name for name in first.metrics if all(name in run.metrics for run in others)]

    @cached_property
    def dead_runs(self) -> int:
        """Those in which a model predicts one class for everything. They count like any other."""
        return sum(run.failed_members > 0 for run in self.runs.values())

    def deaths(self) -> str:
        parts = []
        if self.dead_runs:
            parts.append(f"dead models in {self.dead_runs} of {len(self.runs)} runs")
        if self.failed_runs:
            parts.append(f"{self.failed_runs} of {len(self.runs)} runs failed, and count at chance")
        return "; ".join(parts)

    @cached_property
    def failed_runs(self) -> int:
        return sum(run.failed for run in self.runs.values())

    @cached_property
    def collapsed(self) -> bool:
        """Whether it has learnt nothing: it is within 2 points of chance even in distribution."""
        return abs(self.score(self.spec.id_metric).mean - chance(self.spec)) <= 0.02

    def values(self, metric: str) -> dict[Seeds, float]:
        return {seeds: run.metrics[metric] for seeds, run in self.runs.items()}

    def reported(self, metric: str | None = None) -> str:
        """The name under which its track reports a metric, or the ranking metric: that of the
        selected members, where there is one."""
        name = metric or self.spec.ranking_metric
        return f"selected_{name}" if self.select and f"selected_{name}" in self.metrics else name

    def score(self, metric: str | None = None) -> Estimate:
        return estimate(self.values(self.reported(metric)))

    def sampling(self, metric: str | None = None) -> str:
        """Where the data is fixed: the test images behind a score, and their sampling error."""
        sample = self.samples.get(metric or self.spec.ranking_metric)
        return sampling_text(sample, self.score(metric).mean) if sample else ""

    def is_on_the_data_of(self, other: "Series") -> bool:
        """As far as they have the same data seeds."""
        if ranks_any_copy(self.spec) and self.dataset.canonical and other.dataset.canonical:
            return self.dataset == other.dataset
        return all(other.fingerprints.get(k, v) == v for k, v in self.fingerprints.items())

    def minus(self, other: "Series") -> Estimate:
        """The difference in the ranking metric, paired by seed."""
        return estimate(difference(*(own.values(own.reported()) for own in (self, other))))

    def best_first(self) -> float:
        """A key to sort by."""
        higher = self.spec.metric(self.spec.ranking_metric).higher_is_better
        return -self.score().mean if higher else self.score().mean


def ranks_any_copy(spec: DatasetSpec) -> bool:
    """Whether canonical copies count as the same data, whatever their bytes."""
    return bool(spec.sources) and all(source.counted_by for source in spec.sources.values())


def sampling_text(sample: Sample, rate: float) -> str:
    error = 100 * sampling_error(rate, sample.effective)
    return f"± {error:.1f} from {counted(sample.images, 'test image')}"


def scores_of(run: Run) -> RunScores:
    record = run.record
    failed = len(record.dead_members)
    if record.divergences:  # these name places in a stage, which need not be members
        failed = int(constant_members(run.predictions).sum())
    known = dict(record.setup) | dict(record) | {"failed_members": failed, "failed": False}
    return RunScores.model_validate({name: known[name] for name in RunScores.model_fields})
