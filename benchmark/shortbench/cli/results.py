"""Commands that turn stored runs into tables and figures."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_LEADERBOARDS, DEFAULT_STORE
from shortbench.support.errors import UsageError, unknown


def table(
    methods: Annotated[
        list[str] | None, Argument(metavar="[METHOD]...", help="Only the rows of these methods.")
    ] = None,
    dataset: o.DatasetOption = DEFAULT_DATASET,
    suite: Annotated[
        str | None,
        Option("--suite", metavar="NAME[@V]", help="In place of one dataset, as in core."),
    ] = None,
    settings: o.Settings = None,
    style: Annotated[str, Option("--format", metavar="markdown|latex|csv")] = "markdown",
    leaderboards: o.Leaderboards = DEFAULT_LEADERBOARDS,
    out: o.Store = DEFAULT_STORE,
) -> None:
    """Print a paper's table of your stored runs, beside the submitted results."""
    from shortbench.datasets.registry import find_dataset
    from shortbench.datasets.suites import find_suite
    from shortbench.leaderboards.verifying import known_entries
    from shortbench.reports.paper_table import format_table, only, own_rows, submitted_rows
    from shortbench.runs.stored import point_to_older_runs
    from shortbench.schemas.settings import dataset_settings
    from shortbench.suites.table import suite_table

    if style not in (styles := ("markdown", "latex", "csv")):
        raise unknown("format", style, styles)
    if suite is not None:
        if settings or dataset != DEFAULT_DATASET:
            raise UsageError("A suite has its own tasks. Leave out --dataset and --set.")
        with redirect_stdout(sys.stderr):
            text = suite_table(find_suite(suite), methods or [], out, leaderboards, style)
        print(text)
        return
    definition = find_dataset(dataset)
    spec = definition.spec
    if dataset == spec.name:
        point_to_older_runs(out, spec)
    parameters = definition.parameters(dataset_settings(settings)).model_dump(mode="json")
    entries = known_entries(spec, leaderboards)
    own = list(own_rows(spec, parameters, out, entries))
    if not own and not methods:
        note(f"{out} holds no runs on {spec.id} with these parameters.")
    rows = [*own, *submitted_rows(spec, parameters, entries, own)]
    if methods:
        with redirect_stdout(sys.stderr):
            rows = only(rows, methods)
    print(format_table(spec, rows, style))


def report(
    store: Annotated[Path, Argument(metavar="[DIR]", help="The store of runs.")] = DEFAULT_STORE,
    metric: Annotated[
        list[str] | None,
        Option("--metric", metavar="NAME", help="Plot this in place of the headline metrics."),
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(
            "--against", metavar="KEY", help="A setting to plot against, such as method.members."
        ),
    ] = None,
    out: Annotated[Path, Option("--out", metavar="DIR", help="Where to write.")] = Path("report"),
) -> None:
    """Write Markdown, CSV and figures from the runs in a store."""
    from shortbench.reports.studies.writing import write_report

    print(write_report(store, out, metric or [], against or []))
