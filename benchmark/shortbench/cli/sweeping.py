"""Commands that run grids."""

import shlex
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_STORE
from shortbench.support.errors import ShortbenchError


def sweep(
    study: Annotated[str, Argument(help="A TOML file, or a name from `list studies`.")],
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="NAME|FILE.py",
            help="Add it to the first block, and run that block alone.",
        ),
    ] = None,
    settings: o.Settings = None,
    data_seeds: o.FullDataSeeds = None,
    train_seeds: o.FullTrainSeeds = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything; say what is left, and for how long.")
    ] = False,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: Annotated[
        int | None,
        Option("--jobs", min=1, help="Runs at once; one for each core or GPU if left out."),
    ] = None,
    sources: o.Sources = None,
    out: o.Store = DEFAULT_STORE,
) -> None:
    """Run what is missing of a study."""
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner, count_line, missing_from, summary_of
    from shortbench.schemas.settings import parse_settings
    from shortbench.sweeps.forecast import forecast
    from shortbench.sweeps.studies import experiments_of, find_study, with_method

    planned = find_study(study) if method is None else with_method(find_study(study), method)
    runner = Runner(out, o.executor_for(executor, slurm, jobs or "auto", out, planned.slurm))
    planner = Planner(runner.executor.device(device), sources)
    with redirect_stdout(sys.stderr):
        shared, seeds = parse_settings(settings or []), (data_seeds, train_seeds)
        runs = runner.jobs(experiments_of(planned, planner, shared, seeds))
    if dry_run:
        with redirect_stdout(sys.stderr):
            plan, faults = forecast(runs, runner.executor.at_once(planner.device))
        print(plan, flush=True)
        if faults:
            raise ShortbenchError("\n  ".join(["These failed on a sample of the data:", *faults]))
        return
    failures = runner.complete(runs)
    print(count_line(runs, len(missing_from(runs))), flush=True)
    if failures:
        raise ShortbenchError(summary_of(failures))
    note(f"Next: shortbench report {shlex.quote(str(out))}")


def tune(
    method: o.MethodOption,
    grid: Annotated[
        list[str],
        Option("--grid", metavar="KEY=A,B", help="Values to try; repeat it for more keys."),
    ],
    metric: Annotated[
        str,
        Option("--metric", metavar="NAME", help="A validation metric, such as ood_val_accuracy."),
    ],
    dataset: o.DatasetOption = DEFAULT_DATASET,
    settings: o.Settings = None,
    data_seeds: o.DataSeeds = 1,
    train_seeds: o.TrainSeeds = 1,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.Jobs = None,
    sources: o.Sources = None,
    out: o.Store = DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Search a grid on a validation metric. `submit` then takes the best point."""
    from shortbench.datasets.registry import is_registered
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.schemas.settings import parse_settings, setting_text
    from shortbench.sweeps.grids import parse_grid
    from shortbench.sweeps.tuning import tune

    fixed, points = parse_settings(settings or []), parse_grid(grid)
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out))
    plan, seeds = Planner(runner.executor.device(device), sources).plan, (data_seeds, train_seeds)
    with redirect_stdout(sys.stderr):
        search, table = tune(
            lambda point, select: plan(method, dataset, fixed | dict(point), seeds, select),
            points,
            metric,
            runner,
        )
    print(search.model_dump_json(indent=2) if json else table, flush=True)
    command = ["shortbench", "submit", "--method", method, "--dataset", dataset]
    command += ["--select", "ood_validation"] if metric.startswith("selected_") else []
    command += [
        w for text in settings or [] if text.startswith("dataset.") for w in ("--set", text)
    ]
    command += ["--out", str(out)] if out != DEFAULT_STORE else []
    chosen = [setting_text(key, search.choice[key]) for key in points if key in search.choice]
    flags = shlex.join(word for setting in chosen for word in ("--set", setting))
    note(f"\nTuned on {search.tuned_on}. For `evaluate`, the choice is: {flags or 'the defaults'}")
    if is_registered(dataset):
        note(f"To submit that choice, with the search declared:\n  {shlex.join(command)}")
