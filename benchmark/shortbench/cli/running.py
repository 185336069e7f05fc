"""Commands that train fixed configurations, and the benchmark."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.cli.output import quietly, show, show_dry_run
from shortbench.cli.publishing import suggest_publishing
from shortbench.cli.training import Training, trains
from shortbench.support.console import note
from shortbench.support.defaults import (
    DEFAULT_DATASET,
    DEFAULT_LEADERBOARDS,
    QUICK_DATASETS,
)
from shortbench.support.errors import UsageError

_HOW_TO_READ = (
    "\nThe shortcut: in training, a digit's background gives away its class. To see it: "
    f"shortbench preview {DEFAULT_DATASET}\n"
    "The background-follow rate (BFR) is how often the model predicts the background's class. "
    "With ten classes, a model that ignores the background has 10%. The rows marked "
    "'in conflict' count only the digits on another class's background."
)


@trains
def benchmark(
    training: Training,
    methods: Annotated[
        list[str],
        Option(
            "--method",
            metavar="NAME|FILE.py",
            help="A registered method, a file, or a variant such as jtt:upweight=20. Repeat it for "
            "an ablation.",
        ),
    ],
    tier: Annotated[
        str | None,
        Option(
            metavar="blind|validated",
            help="Select models without group labels (blind) or with them (validated).",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[@VERSION]",
            help="A dataset, or the TOML file of your own, to run instead of a suite. Repeatable.",
        ),
    ] = None,
    settings: o.Settings = None,
    seeds: Annotated[
        int | None, Option(min=1, help="The number of seeds, for a quick run. The default is ten.")
    ] = None,
    suite: Annotated[
        str | None,
        Option(metavar="NAME[@VERSION]", help="core (the default), real, or a plugin's."),
    ] = None,
    dry_run: o.DryRun = False,
    save_models: o.SaveModels = False,
    submit: Annotated[
        bool, Option("--submit", help="Write a leaderboard submission for each dataset.")
    ] = False,
    tuned_on: o.TunedOn = None,
    authors: o.Authors = "",
    url: o.Url = None,
    leaderboards: o.Leaderboards = DEFAULT_LEADERBOARDS,
    json: o.Json = False,
) -> None:
    """Tune a method on each dataset and seed, and say whether it beats the tuned baselines."""
    from shortbench.data.suites import find_suite, suite_for
    from shortbench.protocol.benchmark import run_benchmark
    from shortbench.protocol.benchmark_plan import plan_benchmark
    from shortbench.protocol.submit import Claims

    if (authors or url) and not submit:
        raise UsageError("--authors and --url are for a submission. Add --submit.")
    claims = Claims(tuned_on, o.credit(authors, url), submits=submit, root=leaderboards)
    runner, planner = training.start("auto")
    with quietly():
        plan = plan_benchmark(
            planner,
            methods,
            find_suite(suite) if suite else suite_for(dataset or []),
            datasets=dataset or [],
            settings=o.parsed(settings),
            seeds=seeds,
            tier=tier,
        )
    if dry_run:
        show_dry_run(runner, plan.kinds(submits=submit), may_fetch=False, json=json)
        return
    with quietly():
        ablation = run_benchmark(plan, runner, claims, save_models=save_models)
    show(ablation if methods[1:] else ablation.results[0], json=json)
    if submit:
        suggest_publishing(leaderboards)


@trains
def evaluate(
    training: Training,
    method: o.MethodOption,
    dataset: o.DatasetOption = DEFAULT_DATASET,
    settings: o.Settings = None,
    data_seeds: o.DataSeeds = 1,
    train_seeds: o.TrainSeeds = 1,
    select: o.Select = None,
    save_models: o.SaveModels = False,
    json: o.Json = False,
) -> None:
    """Train a method on a dataset, and score it."""
    from dataclasses import replace

    from shortbench.protocol.evaluate import result_for

    runner, planner = training.start()
    seeds = data_seeds, train_seeds
    with quietly():
        experiment = planner.plan(method, dataset, o.parsed(settings), seeds, select)
        result = result_for(replace(runner, save_models=save_models), experiment)
    show(result, json=json)
    spec = experiment.spec
    all_data_seeds = len(experiment.definition.seeds(None))
    if spec.name == DEFAULT_DATASET:
        note(_HOW_TO_READ)
        _suggest_benchmark(method)
    elif data_seeds < all_data_seeds or train_seeds < spec.train_seeds:
        full = f"--data-seeds {all_data_seeds} --train-seeds {spec.train_seeds}"
        note(f"\nFor error bars from repeated runs, add: {full}")


@trains
def compare(
    training: Training,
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
    json: o.Json = False,
) -> None:
    """Compare fixed configurations on the same seeds, and say whether the first is better."""
    from shortbench.protocol.compare import cells_named
    from shortbench.reports.comparison import comparison_of

    shared = o.parsed(settings)
    if keys := [key for key in shared if key.startswith("method.")]:
        variant = shlex.quote(f"{first}:{keys[0].removeprefix('method.')}={shared[keys[0]]}")
        raise UsageError(
            f"--set {keys[0]} could mean any of the methods. Name a variant, as in {variant}"
        )
    names, seeds = [first, *(others or ["erm"])], (data_seeds, train_seeds)
    runner, planner = training.start()
    with quietly():
        cells = cells_named(runner, planner, names, dataset, shared, seeds, select)
        comparison = comparison_of(names, cells)
    show(comparison, json=json)
    if cells[0].entry.spec.name == DEFAULT_DATASET and not cells[0].entry.method.recorded:
        _suggest_benchmark(first)


@trains
def diagnose(
    training: Training,
    method: o.MethodOption,
    dataset: o.DatasetOption,
    settings: o.Settings = None,
    seed: Annotated[int, Option(min=0, help="One of a benchmark's seeds.")] = 0,
    figure: Annotated[Path, Option(metavar="FILE", help="A .png or .pdf.")] = Path("diagnosis.png"),
    json: o.Json = False,
) -> None:
    """Show why a method wins or loses: each group's accuracy and training weight, beside ERM's."""
    from shortbench.protocol.diagnose import run_diagnosis
    from shortbench.support.pictures import check_picture_path, save_picture

    check_picture_path(figure)
    runner, planner = training.start()
    with quietly():
        diagnosis = run_diagnosis(runner, planner, method, dataset, o.parsed(settings), seed)
    show(diagnosis, json=json)
    save_picture(diagnosis.figure(), figure)
    note(f"Wrote {figure}")


def _suggest_benchmark(method: str) -> None:
    command = f"shortbench benchmark --method {shlex.quote(method)} {QUICK_DATASETS}"
    note(f"\n{DEFAULT_DATASET} is a small example. For a verdict on real data:\n  {command}")
