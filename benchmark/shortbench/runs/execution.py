"""Experiments over their seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from shortbench.methods.predictor import DivergedError
from shortbench.runs.experiment import Experiment
from shortbench.runs.job import Job, Outcome
from shortbench.runs.result import Result, summarise
from shortbench.runs.workers import Answer, run_jobs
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

    def jobs(self, experiment: Experiment, asked: str | None = None) -> list[Job]:
        return [
            Job(experiment, data_seed, train_seed, self.store, asked, self.force, self.save_models)
            for data_seed in experiment.definition.seeds(self.data_seeds)
            for train_seed in range(self.train_seeds or experiment.spec.train_seeds)
        ]

    def run(self, experiment: Experiment) -> Result:
        jobs = self.jobs(experiment, asked=datetime.now(UTC).isoformat(timespec="microseconds"))
        result = _gather(experiment, run_jobs(jobs, self.workers))
        if isinstance(result, DivergedError):
            raise result
        return result

    def try_each(self, trials: Sequence[Experiment]) -> list[Result | None]:
        """None for one that diverges. These runs stay out of tables until they are asked for."""
        jobs = [self.jobs(trial) for trial in trials]
        answers = iter(run_jobs([job for own in jobs for job in own], self.workers))
        results = [_gather(own[0].experiment, [next(answers) for _ in own]) for own in jobs]
        return [result if isinstance(result, Result) else None for result in results]


def _gather(experiment: Experiment, answers: Sequence[Answer]) -> Result | DivergedError:
    errors = [answer for answer in answers if isinstance(answer, DivergedError)]
    outcomes = [answer for answer in answers if isinstance(answer, Outcome)]
    return errors[0] if errors else summarise(experiment.spec, outcomes)
