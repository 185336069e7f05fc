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
    from shortbench.support.settings import parse_settings

    runner = Runner(out, o.executor_for(executor, slurm, jobs, out), force, save_models)
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):  # what a method prints is not a result
        experiment = plan(method, dataset, parse_settings(settings or []), seeds, select)
        (result,) = results_of(runner, runner.jobs([experiment]))
    print(result.model_dump_json(indent=2) if json else result, flush=True)
    _suggest_more(method, dataset, result, data_seeds, train_seeds)


def _suggest_more(
    method: str, dataset: str, result: "Result", data_seeds: int, train_seeds: int
) -> None:
    spec = result.spec
    if spec.name == DEFAULT_DATASET:
        _suggest_benchmark(method)
    elif data_seeds < spec.data_seeds or train_seeds < spec.train_seeds:
        seeds = f"--data-seeds {spec.data_seeds} --train-seeds {spec.train_seeds}"
        note(f"\nA full result takes: --dataset {shlex.quote(dataset)} {seeds}")


def _suggest_benchmark(method: str) -> None:
    command = f"shortbench benchmark --method {shlex.quote(method)}"
    note(f"\n{DEFAULT_DATASET} is a quick trial. To rank a method:\n  {command}")


def _refuse_method_flag(given: str | None) -> None:
    if given is not None:
        raise UsageError(
            f"compare takes its methods with no flag: shortbench compare {shlex.quote(given)} erm"
        )


def compare(
    first: Annotated[str, Argument(metavar="METHOD", help="A name, a variant or a file.")],
    others: Annotated[
        list[str] | None,
        Argument(metavar="[METHOD]...", help="To compare it with; erm if left out."),
    ] = None,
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
    force: Annotated[
        bool, Option("--force", help="Train even what the store or a committed entry has.")
    ] = False,
    json: o.Json = False,
    _: Annotated[
        str | None, Option("--method", hidden=True, is_eager=True, callback=_refuse_method_flag)
    ] = None,
) -> None:
    """Run or collect methods on the same seeds, and say whether the first is better."""
    from shortbench.results.comparison import compare
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.submissions.borrowing import run_or_borrow
    from shortbench.support.settings import parse_settings

    shared = parse_settings(settings or [])
    for key in (key for key in shared if key.startswith("method.")):
        variant = shlex.quote(f"{first}:{key.removeprefix('method.')}={shared[key]}")
        raise UsageError(
            f"--set {key} could mean any of the methods. Name a variant, as in {variant}"
        )
    names = [first, *(others or ["erm"])]
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out), force)
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):
        experiments = [plan(method, dataset, shared, seeds, select) for method in names]
        comparison = compare(names, run_or_borrow(runner, experiments))
    print(comparison.model_dump_json(indent=2) if json else comparison, flush=True)
    if experiments[0].spec.name == DEFAULT_DATASET:
        _suggest_benchmark(first)
