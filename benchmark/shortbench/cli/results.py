"""Commands that turn stored runs into tables and figures."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.support.console import note
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_LEADERBOARDS, DEFAULT_STORE
from shortbench.support.errors import UsageError, unknown

if TYPE_CHECKING:
    from shortbench.reports.papers.table import PaperTable
    from shortbench.results.tables import Table


def table(
    methods: Annotated[
        list[str] | None, Argument(metavar="[METHOD]...", help="Only the rows of these methods.")
    ] = None,
    dataset: Annotated[
        list[str], Option("--dataset", metavar="NAME[@V]", help="Repeat it for several.")
    ] = [DEFAULT_DATASET],  # noqa: B006 (Typer copies it)
    suite: Annotated[
        str | None,
        Option("--suite", metavar="NAME[@V]", help="In place of datasets, as in core."),
    ] = None,
    settings: o.Settings = None,
    style: Annotated[str, Option("--format", metavar="markdown|latex|csv")] = "markdown",
    leaderboards: o.Leaderboards = DEFAULT_LEADERBOARDS,
    out: o.Store = DEFAULT_STORE,
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="METHOD=TITLE", help="What to call a method in the paper."),
    ] = None,
    bibtex: Annotated[
        Path | None,
        Option("--bibtex", metavar="FILE", help="Add the references to it, and cite them."),
    ] = None,
    figure: Annotated[
        Path | None,
        Option("--figure", metavar="FILE", help="Draw the differences from ERM: a .pdf or .png."),
    ] = None,
) -> None:
    """Print a paper's table of your stored runs, beside the submitted results."""
    from shortbench.reports.papers.references import write_bibtex
    from shortbench.results.tables import as_csv
    from shortbench.support.pictures import check_picture_path, save_picture

    if style not in (styles := ("markdown", "latex", "csv")):
        raise unknown("format", style, styles)
    if figure is not None:
        check_picture_path(figure)
    titles = dict(map(_title, names or []))
    with redirect_stdout(sys.stderr):  # a method's file may print
        if suite is None:
            data, paper = _of_datasets(dataset, settings, methods, out, leaderboards, titles)
        elif settings or dataset != [DEFAULT_DATASET]:
            raise UsageError("A suite has its own tasks. Leave out --dataset and --set.")
        else:
            data, paper = _of_suite(suite, methods, out, leaderboards, titles)
    if bibtex is not None:
        write_bibtex(bibtex, paper.references())
    if figure is not None:
        save_picture(paper.figure(), figure)
    if style == "csv":
        print(as_csv(data))
    else:
        print(paper.latex(cite=bibtex is not None) if style == "latex" else paper.markdown())


def _title(text: str) -> tuple[str, str]:
    """A variant's name has = in it too."""
    name, _, title = (part.strip() for part in text.rpartition("="))
    if not (name and title):
        raise UsageError(f'Expected METHOD=TITLE, as in --name my_method="Ours", not {text!r}.')
    return name, title


def _of_suite(
    name: str, methods: list[str] | None, store: Path, root: Path, titles: dict[str, str]
) -> tuple["Table", "PaperTable"]:
    from shortbench.data.suites import find_suite
    from shortbench.reports.papers.of_suite import rows_of_suite, suite_as_table, table_of_suite

    suite = find_suite(name)
    rows = rows_of_suite(suite, methods or [], store, root)
    return suite_as_table(suite, rows), table_of_suite(suite, rows, titles)


def _of_datasets(
    references: list[str],
    settings: list[str] | None,
    methods: list[str] | None,
    store: Path,
    root: Path,
    titles: dict[str, str],
) -> tuple["Table", "PaperTable"]:
    from shortbench.data.registry import find_dataset
    from shortbench.protocol.records import stored_benchmarks
    from shortbench.reports.papers.dataset_rows import as_table, only, rows_on
    from shortbench.reports.papers.of_datasets import table_of_datasets
    from shortbench.support.settings import dataset_settings

    specs, rows = [], []
    for definition in {own.spec.id: own for own in map(find_dataset, references)}.values():
        spec = definition.spec
        parameters = definition.parameters(dataset_settings(settings)).model_dump(mode="json")
        found = rows_on(spec, parameters, store, root)
        if not methods and all(row.origin == "submitted" for row in found):
            note(f"{store} holds no runs on {spec.id} with these parameters.")
        if not found and not methods:
            raise UsageError(f"Nothing on {spec.id} has these parameters. Evaluate a method first.")
        specs.append(spec)
        rows += found
    shown = only(rows, methods) if methods else rows
    benchmarked = [entry for entries, _ in stored_benchmarks(store) for entry in entries]
    return as_table(shown), table_of_datasets(specs, rows, shown, benchmarked, titles)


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
    bootstrap: Annotated[
        bool, Option("--bootstrap", help="The intervals of Hidayat (2026), not Student's t.")
    ] = False,
) -> None:
    """Write Markdown, CSV and figures from the runs in a store."""
    from shortbench.reports.studies.writing import write_report

    print(write_report(store, out, metric or [], against or [], thesis=bootstrap))
