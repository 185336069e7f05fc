"""`sb.evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shortbench.methods.method import Method
from shortbench.runs.execution import Execution
from shortbench.runs.experiment import plan_experiment
from shortbench.runs.result import Result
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
    execution = Execution(Path(out).expanduser(), data_seeds, train_seeds, jobs, force, save_models)
    experiment = plan_experiment(
        method, dataset, settings or {}, select=select, device=device, sources=sources
    )
    return execution.run(experiment)[0]
