"""The command that ranks a method."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from shortbench.cli import options as o
from shortbench.cli.publishing import suggest_publishing
from shortbench.support.defaults import DEFAULT_LEADERBOARDS, DEFAULT_STORE, DEFAULT_SUITE
from shortbench.support.errors import UsageError


def benchmark(
    method: o.MethodOption,
    tier: Annotated[
        str | None,
        Option(
            "--tier", metavar="blind|validated", help="blind runs the defaults, with no search."
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        Option("--dataset", metavar="TASK", help="Only this task, unranked; repeat it for more."),
    ] = None,
    suite: Annotated[str, Option("--suite", metavar="NAME[@V]", help="The tasks.")] = DEFAULT_SUITE,
    dry_run: o.DryRun = False,
    submit: Annotated[bool, Option("--submit", help="Write a submission for each task.")] = False,
    tuned_on: o.TunedOn = None,
    authors: o.Authors = "",
    url: o.Url = None,
    executor: o.ExecutorName = "local",
    slurm: o.SlurmOptions = None,
    device: o.Device = "auto",
    jobs: o.AllJobs = None,
    sources: o.Sources = None,
    leaderboards: o.Leaderboards = DEFAULT_LEADERBOARDS,
    out: o.Store = DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Tune a method on every task of a suite, and rank it against the tuned baselines."""
    from shortbench.data.suites import find_suite
    from shortbench.protocol.benchmark import Benchmark
    from shortbench.results.submission import Credit
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner
    from shortbench.support.settings import validated

    if (authors or url) and not submit:
        raise UsageError("--authors and --url are for a submission. Add --submit.")
    credit = validated(Credit, {"authors": authors, "url": url}, "submission") if submit else None
    runner = Runner(out, o.executor_for(executor, slurm, jobs or "auto", out))
    planner = Planner(runner.executor.device(device), sources)
    asked = find_suite(suite), method, tier, dataset or [], tuned_on, leaderboards, credit
    planned = Benchmark(planner, runner, *asked)
    with redirect_stdout(sys.stderr):
        answer = planned.outlook(rehearse=True) if dry_run else planned.run()
    print(answer.model_dump_json(indent=2) if json else answer, flush=True)
    if submit and not dry_run:
        suggest_publishing(leaderboards)
