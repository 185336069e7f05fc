"""Commands that train."""

import shlex
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_STORE
from shortbench.support.errors import UsageError

if TYPE_CHECKING:
    from shortbench.results.result import Result


def evaluate(
    method: o.MethodOption,
    dataset: o.DatasetOption = DEFAULT_DATASET,
    settings: o.Settings = None,
    data_seeds: o.DataSeeds = 1,
    train_seeds: o.TrainSeeds = 1,
    select: o.Select = None,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    sources: o.Sources = None,
    out: o.Store = DEFAULT_STORE,
    force: Annotated[bool, Option("--force", help="Train even what the store has.")] = False,
    save_models: Annotated[bool, Option("--save-models", help="Keep the weights.")] = False,
    json: o.Json = False,
) -> None:
    """Train a method on a dataset, and score it."""
    from shortbench.results.evaluate import results_of
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.schemas.settings import parse_settings

    runner = Runner(out, o.executor_for(executor, slurm, jobs, out), force, save_models)
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):  # what a method prints is not a result
        experiment = plan(method, dataset, parse_settings(settings or []), seeds, select)
        (result,) = results_of(runner, experiment)
    print(result.model_dump_json(indent=2) if json else result, flush=True)
    _suggest_more(method, dataset, result, data_seeds, train_seeds)


def _suggest_more(
    method: str, dataset: str, result: "Result", data_seeds: int, train_seeds: int
) -> None:
    from shortbench.datasets.registry import find_dataset, is_own_dataset

    trial = result.spec.name == DEFAULT_DATASET
    spec = find_dataset("mnist_cifar").spec if trial else result.spec
    seeds = f"--data-seeds {spec.data_seeds} --train-seeds {spec.train_seeds}"
    if trial:
        command = f"shortbench evaluate --method {shlex.quote(method)} --dataset {spec.name}"
        note(f"\n{DEFAULT_DATASET} is a quick trial. The full benchmark:\n  {command} {seeds}")
    elif data_seeds < spec.data_seeds or train_seeds < spec.train_seeds:
        dataset = dataset if is_own_dataset(dataset) else spec.name
        note(f"\nA full result takes: --dataset {shlex.quote(dataset)} {seeds}")


def _refuse_method_flag(given: str | None) -> None:
    if given is not None:
        raise UsageError(
            f"compare takes two methods with no flag: shortbench compare {shlex.quote(given)} erm"
        )


def compare(
    first: Annotated[str, Argument(metavar="METHOD", help="A name, a variant or a file.")],
    second: Annotated[str, Argument(metavar="METHOD", help="The one to compare it with.")],
    dataset: o.DatasetOption = DEFAULT_DATASET,
    settings: o.Settings = None,
    data_seeds: o.FullDataSeeds = None,
    train_seeds: o.FullTrainSeeds = None,
    select: o.Select = None,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    sources: o.Sources = None,
    out: o.Store = DEFAULT_STORE,
    json: o.Json = False,
    _: Annotated[
        str | None, Option("--method", hidden=True, is_eager=True, callback=_refuse_method_flag)
    ] = None,
) -> None:
    """Run or collect two methods on the same seeds, and say which is better."""
    from shortbench.results.comparison import compare
    from shortbench.results.evaluate import results_of
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.schemas.settings import parse_settings

    shared = parse_settings(settings or [])
    for key in (key for key in shared if key.startswith("method.")):
        variant = shlex.quote(f"{first}:{key.removeprefix('method.')}={shared[key]}")
        raise UsageError(f"--set {key} could mean either method. Name a variant, as in {variant}")
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out))
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):
        experiments = [plan(method, dataset, shared, seeds, select) for method in (first, second)]
        comparison = compare((first, second), results_of(runner, *experiments), out)
    print(comparison.model_dump_json(indent=2) if json else comparison, flush=True)
    if experiments[0].spec.name == DEFAULT_DATASET:
        note(f"\n{DEFAULT_DATASET} is a quick trial. For a paper, add --dataset mnist_cifar_small.")
