"""A submission's content, from runs in the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from shortbench.data.spec import chance
from shortbench.methods.method_code import source_files
from shortbench.methods.registry import package_of
from shortbench.results.search import Search
from shortbench.results.series import scores_of
from shortbench.results.submission import (
    Credit,
    InSuite,
    RunScores,
    Submission,
    SubmittedMethod,
    Tuning,
)
from shortbench.runs.job import Job
from shortbench.runs.runner import Failures
from shortbench.runs.stored import load_run
from shortbench.submissions import evidence
from shortbench.support.settings import validated


@dataclass(frozen=True)
class Claims:
    """What a submission says of itself that its runs cannot."""

    credit: Credit
    tuning: Tuning
    search: Search | None = None
    in_suite: InSuite | None = None


def submission_of(jobs: Sequence[Job], failures: Failures, claims: Claims) -> Submission:
    """Without its files. The jobs are those of one experiment."""
    experiment, setup = jobs[0].experiment, jobs[0].setup
    names = evidence.metric_names(experiment.spec, selects=bool(experiment.select))
    runs, samples = [], {}
    for job in jobs:
        if job.training in failures:
            runs.append(_at_chance(job, names))
            continue
        run = load_run(job.result.folder)
        metrics, samples = {name: run.metrics[name] for name in names}, run.record.samples
        runs.append(scores_of(run).model_copy(update={"metrics": metrics}))
    cls = type(experiment.method)
    origin = {"package": package_of(cls), "source": next(iter(source_files(cls)), None)}
    return Submission(
        submitted=datetime.now(UTC).date(),
        credit=claims.credit,
        dataset=setup.dataset,
        method=validated(SubmittedMethod, dict(setup.method) | origin, "submission"),
        uses=experiment.uses,
        select=experiment.select,
        tuning=claims.tuning,
        recipe=experiment.recipe,
        data_seeds=len(experiment.data_seeds),
        train_seeds=len(experiment.train_seeds),
        runs=runs,
        suite_code=setup.suite_code,
        samples=samples,
        search=claims.search,
        in_suite=claims.in_suite,
        files={},
    )


def _at_chance(job: Job, metrics: Sequence[str]) -> RunScores:
    failure = job.training.last_failure()
    assert failure is not None
    return RunScores(
        **job.setup.model_dump(include={"data_seed", "train_seed", "fingerprint"}),
        **failure.model_dump(include={"steps", "seconds", "environment"}),
        parameters=None,
        failed_members=0,
        metrics=dict.fromkeys(metrics, chance(job.experiment.spec)),
        failed=True,
    )
