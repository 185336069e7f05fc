"""Experiments over their seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from shortbench.datasets.dataset import refuse_folds
from shortbench.methods.code import local_modules
from shortbench.methods.predictor import DivergedError
from shortbench.runs.experiment import Experiment
from shortbench.runs.job import Job, Outcome
from shortbench.runs.result import Result, summarise
from shortbench.runs.workers import run_jobs
from shortbench.schemas.run import Request
from shortbench.support.errors import UsageError
from shortbench.support.files import file_digest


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

    def jobs(self, experiment: Experiment, request: Request | None = None) -> list[Job]:
        if self.save_models:
            refuse_folds(experiment.spec, "model to save")
        return [
            Job(
                experiment, data_seed, train_seed, self.store, request, self.force, self.save_models
            )
            for data_seed in experiment.definition.seeds(self.data_seeds)
            for train_seed in range(self.train_seeds or experiment.spec.train_seeds)
        ]

    def run(self, *experiments: Experiment) -> list[Result]:
        results = []
        for result in self._gather([self.jobs(each, _request(each)) for each in experiments]):
            if isinstance(result, DivergedError):
                raise result
            results.append(result)
        return results

    def try_each(self, trials: Sequence[Experiment]) -> list[Result | None]:
        """None for one that diverges. These runs stay out of tables until they are asked for."""
        results = self._gather([self.jobs(trial) for trial in trials])
        return [result if isinstance(result, Result) else None for result in results]

    def _gather(self, jobs: Sequence[Sequence[Job]]) -> Iterator[Result | DivergedError]:
        answers = iter(run_jobs([job for own in jobs for job in own], self.workers))
        for own in jobs:
            mine = [next(answers) for _ in own]
            errors = [answer for answer in mine if isinstance(answer, DivergedError)]
            outcomes = [answer for answer in mine if isinstance(answer, Outcome)]
            yield errors[0] if errors else summarise(own[0].experiment.spec, outcomes)


def _request(experiment: Experiment) -> Request:
    files = local_modules(type(experiment.method)).values()
    digests = {file.resolve(): file_digest(file) for file in files}
    return Request(time=datetime.now(UTC), dataset=experiment.reference, files=digests)
