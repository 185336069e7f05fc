"""Taking a baseline's runs from its committed entry, in place of training them again."""

from collections.abc import Sequence
from dataclasses import replace

from shortbench.methods.track import TunedOn
from shortbench.results.evaluate import results_of
from shortbench.results.result import Result, RunSummary, result_of
from shortbench.results.searches import known_tuning
from shortbench.results.series import Series, ranks_any_copy
from shortbench.runs.job import Job
from shortbench.runs.plan import Experiment
from shortbench.runs.runner import Runner, by_experiment, missing_from
from shortbench.runs.stored import load_run
from shortbench.submissions.entries import Entry
from shortbench.submissions.verifying import released
from shortbench.support.console import note


def run_or_borrow(runner: Runner, experiments: Sequence[Experiment]) -> list[tuple[Result, Series]]:
    """The store's own runs come first, where it has them all."""
    jobs, sides, tunings = runner.jobs(experiments), {}, {}
    for experiment, own in by_experiment(jobs).items():
        tunings[experiment] = known_tuning(runner.store, own[0].setup)
        if not runner.force and missing_from(own) and (found := _borrow(own, tunings[experiment])):
            name = experiment.method_info.label()
            note(f"Taking the runs of {name} from its committed entry. --force trains them here.")
            sides[experiment] = found
    rest = [experiment for experiment in experiments if experiment not in sides]
    results = results_of(runner, [job for job in jobs if job.experiment in rest])
    for experiment, result in zip(rest, results, strict=True):
        runs = [load_run(run.path) for run in result.runs]
        sides[experiment] = result, Series.of(result.spec, runs, tunings[experiment])
    return [sides[experiment] for experiment in experiments]


def _borrow(jobs: Sequence[Job], tuned_on: TunedOn) -> tuple[Result, Series] | None:
    """For the jobs of one experiment. None unless an entry has every one of them."""
    for entry in released(jobs[0].experiment.spec):
        if all(_has(entry, job) for job in jobs):
            wanted = [(job.setup.data_seed, job.setup.train_seed) for job in jobs]
            series = replace(entry, runs={k: entry.runs[k] for k in wanted}, tuned_on=tuned_on)
            more = {"divergences": [], "stored": True, "path": entry.folder}
            known = (dict(run) | more for run in series.runs.values())
            runs = [{name: own[name] for name in RunSummary.model_fields} for own in known]
            result = result_of(series, list(map(RunSummary.model_validate, runs)))
            return result, series
    return None


def _has(entry: Entry, job: Job) -> bool:
    setup, run = job.setup, entry.runs.get((job.setup.data_seed, job.setup.train_seed))
    if run is None or run.failed or entry.submission.suite_code != setup.suite_code:
        return False
    any_copy = ranks_any_copy(entry.spec) and setup.dataset.canonical
    return (
        (any_copy or run.fingerprint == setup.fingerprint)
        and all(getattr(entry.method, name) == value for name, value in setup.method)
        and (entry.dataset, entry.recipe) == (setup.dataset, setup.recipe)
        and entry.select == job.experiment.select
    )
