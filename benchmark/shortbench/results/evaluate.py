"""`sb.evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shortbench.methods.method import Method
from shortbench.results.result import Result, summarise
from shortbench.runs.job import Job
from shortbench.runs.plan import Planner, checked_count
from shortbench.runs.runner import Runner, by_experiment
from shortbench.runs.stored import load_run
from shortbench.runs.workers import Local
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_STORE


def evaluate(
    method: str | Method,
    dataset: str = DEFAULT_DATASET,
    *,
    settings: Mapping[str, Any] | None = None,
    data_seeds: int = 1,
    train_seeds: int = 1,
    select: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
    sources: str | Path | None = None,
    out: str | Path = DEFAULT_STORE,
    force: bool = False,
    save_models: bool = False,
) -> Result:
    """Trains and scores `method` for each pair of seeds, or takes the run from the store.

    Args:
        method: An instance, a registered name or the path of a Python file.
        dataset: `name`, `name@version`, or an export: its folder, or `hf://owner/name`.
        settings: As `--set` takes them: `{"dataset.backgrounds_per_class": 16}`.
        data_seeds: How many datasets to build.
        train_seeds: How many runs on each.
        select: "ood_validation" also scores the member that is best on shifted validation data.
        device: auto, cpu, mps, cuda or cuda:N.
        jobs: Run in this many worker processes, of one thread each.
        sources: A folder of local copies to use in place of the Hub.
        out: The store's folder.
        force: Train even what the store has.
        save_models: Keep the members' weights beside the record.
    """
    local = Local(checked_count("jobs", jobs))
    planner = Planner(local.device(device), sources)
    experiment = planner.plan(method, dataset, settings or {}, (data_seeds, train_seeds), select)
    runner = Runner(Path(out).expanduser(), local, force, save_models)
    return results_of(runner, runner.jobs([experiment]))[0]


def results_of(runner: Runner, jobs: Sequence[Job]) -> list[Result]:
    """One for each experiment among the jobs."""
    stored = {job: job.trained() is not None for job in jobs}
    runner.finish(jobs)
    results = []
    for experiment, own in by_experiment(jobs).items():
        runs = [load_run(job.result.folder) for job in own]
        results.append(summarise(experiment.spec, runs, [stored[job] for job in own]))
    return results
