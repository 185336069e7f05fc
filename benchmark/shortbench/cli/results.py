"""Commands that turn stored runs into tables and figures."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.cli.output import quietly
from shortbench.support.defaults import DEFAULT_DATASET, DEFAULT_LEADERBOARDS, DEFAULT_STORE
from shortbench.support.errors import UsageError, unknown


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
    from shortbench.data.suites import find_suite
    from shortbench.reports.papers import gathering, spreadsheet
    from shortbench.reports.papers.paper_table import PaperTable
    from shortbench.reports.papers.references import write_bibtex
    from shortbench.reports.tables import as_csv
    from shortbench.support.pictures import check_picture_path, save_picture
    from shortbench.support.settings import dataset_settings

    if style not in (styles := ("markdown", "latex", "csv")):
        raise unknown("format", style, styles)
    if suite and (settings or dataset != [DEFAULT_DATASET]):
        raise UsageError("A suite has its own tasks. Leave out --dataset and --set.")
    if figure is not None:
        check_picture_path(figure)
    with quietly():
        if suite:
            board = gathering.board_of_suite(find_suite(suite), out, leaderboards)
        else:
            board = gathering.board_of_datasets(
                dataset, dataset_settings(settings), out, leaderboards
            )
        board = gathering.only_methods(board, methods or [])
    paper = PaperTable(
        board, suite and find_suite(suite).id, gathering.titles_in(board, names or [])
    )
    if bibtex is not None:
        write_bibtex(bibtex, paper.references())
    if figure is not None:
        save_picture(paper.figure(), figure)
    if style == "csv":
        print(
            as_csv(spreadsheet.table_of_rows(board) if suite else spreadsheet.table_of_cells(board))
        )
    else:
        print(paper.latex(cite=bibtex is not None) if style == "latex" else paper.markdown())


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
