"""`sb.evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shortbench.methods.method import Method
from shortbench.runs.experiment import plan_experiment
from shortbench.runs.job import Job
from shortbench.runs.result import Result, summarise
from shortbench.runs.workers import run_jobs
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_STORE
from shortbench.support.errors import UsageError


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
        dataset: `name` or `name@version`.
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
    for name, count in {"data_seeds": data_seeds, "train_seeds": train_seeds, "jobs": jobs}.items():
        if count is not None and not (isinstance(count, int) and count >= 1):
            raise UsageError(f"{name} is a count, 1 or more, not {count!r}.")
    experiment = plan_experiment(
        method, dataset, settings or {}, select=select, device=device, sources=sources
    )
    todo = [
        Job(experiment, data_seed, train_seed, Path(out).expanduser(), force, save_models)
        for data_seed in range(data_seeds)
        for train_seed in range(train_seeds)
    ]
    return summarise(experiment.spec, run_jobs(todo, jobs))
