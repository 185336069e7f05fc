"""Commands that run grids."""

import shlex
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_STORE
from shortbench.support.errors import ShortbenchError, UsageError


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
    dry_run: o.DryRun = False,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.AllJobs = None,
    sources: o.Sources = None,
    out: o.Store = DEFAULT_STORE,
) -> None:
    """Run what is missing of a study."""
    from shortbench.protocol.forecast import forecast
    from shortbench.protocol.studies import experiments_of, find_study, with_method
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner, count_line, missing_from, summary_of
    from shortbench.support.settings import parse_settings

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
    intervals = " --bootstrap" if study == "thesis" else ""
    note(f"Next: shortbench report {shlex.quote(str(out))}{intervals}")


def tune(
    method: o.MethodOption,
    grid: Annotated[
        list[str] | None,
        Option(
            "--grid",
            metavar="KEY=A,B",
            help="Your own values; repeat it for more keys.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            "--metric",
            metavar="NAME",
            help="For a grid: a validation metric.",
        ),
    ] = None,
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
    """Run the standard search of 12 trials, or your own grid. `submit` then takes the best."""
    from shortbench.data.registry import is_registered
    from shortbench.protocol.grids import parse_grid
    from shortbench.protocol.search import run_search
    from shortbench.protocol.tuning import tune
    from shortbench.results.search import searched_keys
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.support.settings import parse_settings, setting_text

    fixed, points = parse_settings(settings or []), parse_grid(grid or [])
    runner = Runner(out, o.executor_for(executor, slurm, jobs, out))
    planner, seeds = Planner(runner.executor.device(device), sources), (data_seeds, train_seeds)
    if not points and (metric or seeds != (1, 1)):
        raise UsageError("The standard search has its own metric and seed. Give a --grid.")
    with redirect_stdout(sys.stderr):
        if points:
            search, table = tune(
                lambda point, select: planner.plan(
                    method, dataset, fixed | dict(point), seeds, select
                ),
                points,
                metric,
                runner,
            )
        else:
            search, table = run_search(planner, runner, method, dataset, fixed)
    keys = points or searched_keys(search)
    selects = search.select or search.metric.startswith("selected_")
    print(search.model_dump_json(indent=2) if json else table, flush=True)
    command = ["shortbench", "submit", "--method", method, "--dataset", dataset]
    command += ["--select", "ood_validation"] if selects else []
    held = (text for text in settings or [] if not text.startswith("method."))
    command += [word for text in held for word in ("--set", text)]
    command += ["--out", str(out)] if out != DEFAULT_STORE else []
    chosen = [setting_text(key, search.choice[key]) for key in keys if key in search.choice]
    words = [word for setting in chosen for word in ("--set", setting)]
    flags = shlex.join([*words, "--select", "ood_validation"] if selects else words)
    note(f"\nTuned on {search.tuned_on}. For `evaluate`, the choice is: {flags or 'the defaults'}")
    if is_registered(dataset):
        note(f"To submit that choice, with the search declared:\n  {shlex.join(command)}")
