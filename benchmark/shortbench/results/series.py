"""One configuration's scores by seed. Every table, page and verdict is made of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from shortbench.runs.stored import Run
from shortbench.schemas.protocol import off_protocol
from shortbench.schemas.recipe import Recipe
from shortbench.schemas.run import DatasetInfo, MethodInfo
from shortbench.schemas.spec import DatasetSpec
from shortbench.schemas.submission import RunScores
from shortbench.schemas.track import Select, Track, TunedOn, Use
from shortbench.scoring.ensembles import constant_members
from shortbench.scoring.intervals import Estimate, Seeds, difference, estimate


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

    @classmethod
    def of(
        cls, spec: DatasetSpec, runs: Sequence[Run], tuned_on: TunedOn = "nothing", **more: Any
    ) -> Self:
        """From stored runs. `more` has the fields of a subclass."""
        s = runs[0].record.setup
        scores = {(own.data_seed, own.train_seed): own for own in map(scores_of, runs)}
        return cls(spec, s.dataset, s.method, s.recipe, s.uses, s.select, tuned_on, scores, **more)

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
        return f"dead models in {self.dead_runs} of {len(self.runs)} runs" if self.dead_runs else ""

    def values(self, metric: str) -> dict[Seeds, float]:
        return {seeds: run.metrics[metric] for seeds, run in self.runs.items()}

    def reported(self, metric: str | None = None) -> str:
        """The name under which its track reports a metric, or the ranking metric: that of the
        selected members, where there is one."""
        name = metric or self.spec.ranking_metric
        return f"selected_{name}" if self.select and f"selected_{name}" in self.metrics else name

    def score(self, metric: str | None = None) -> Estimate:
        return estimate(self.values(self.reported(metric)))

    def minus(self, other: "Series") -> Estimate:
        """The difference in the ranking metric, paired by seed."""
        return estimate(difference(*(own.values(own.reported()) for own in (self, other))))

    def best_first(self) -> float:
        """A key to sort by."""
        higher = self.spec.metric(self.spec.ranking_metric).higher_is_better
        return -self.score().mean if higher else self.score().mean


def scores_of(run: Run) -> RunScores:
    record = run.record
    failed = len(record.dead_members)
    if record.divergences:  # these name places in a stage, which need not be members
        failed = int(constant_members(run.predictions).sum())
    known = dict(record.setup) | dict(record) | {"failed_members": failed}
    return RunScores.model_validate({name: known[name] for name in RunScores.model_fields})
