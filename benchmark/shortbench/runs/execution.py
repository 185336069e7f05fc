"""Experiments over their seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shortbench.runs.experiment import Experiment
from shortbench.runs.fit import DivergedError
from shortbench.runs.job import Job, Outcome
from shortbench.runs.result import Result, summarise
from shortbench.runs.workers import run_jobs
from shortbench.support.errors import UsageError


@dataclass(frozen=True)
class Execution:
    """Where and how often to run. For a count of seeds, None means what the spec asks for."""

    store: Path
    data_seeds: int | None
    train_seeds: int | None
    workers: int | None = None
    force: bool = False
    save_models: bool = False

    def __post_init__(self) -> None:
        counts = {
            "data_seeds": self.data_seeds,
            "train_seeds": self.train_seeds,
            "jobs": self.workers,
        }
        for name, count in counts.items():
            if count is not None and not (isinstance(count, int) and count >= 1):
                raise UsageError(f"{name} is a count, 1 or more, not {count!r}.")

    def jobs(self, experiment: Experiment) -> list[Job]:
        return [
            Job(experiment, data_seed, train_seed, self.store, self.force, self.save_models)
            for data_seed in experiment.definition.seeds(self.data_seeds)
            for train_seed in range(self.train_seeds or experiment.spec.train_seeds)
        ]

    def run(self, experiment: Experiment) -> Result:
        (result,) = self.run_each([experiment])
        if isinstance(result, DivergedError):
            raise result
        return result

    def run_each(self, experiments: Sequence[Experiment]) -> list[Result | DivergedError]:
        """A run that diverges fails its experiment, but the other runs go on."""
        jobs = [self.jobs(experiment) for experiment in experiments]
        answers = iter(run_jobs([job for own in jobs for job in own], self.workers))
        results: list[Result | DivergedError] = []
        for experiment, own in zip(experiments, jobs, strict=True):
            mine = [next(answers) for _ in own]
            errors = [answer for answer in mine if isinstance(answer, DivergedError)]
            outcomes = [answer for answer in mine if isinstance(answer, Outcome)]
            results.append(errors[0] if errors else summarise(experiment.spec, outcomes))
        return results
