"""A table for a paper: the user's runs beside the submitted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from shortbench.leaderboards.entries import Entry, submission_folders
from shortbench.results.current import by_configuration, current_runs, edited_since, on_present_data
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_csv, as_latex, as_markdown
from shortbench.runs.searches import known_tuning
from shortbench.runs.stored import stored_runs
from shortbench.schemas.protocol import off_protocol
from shortbench.schemas.spec import DatasetSpec, headline_metrics
from shortbench.support.console import note
from shortbench.support.errors import UsageError, unknown


class Row(NamedTuple):
    series: Series
    origin: str

    @property
    def name(self) -> str:
        return self.series.method.label(off_protocol(self.series.spec, {}, self.series.recipe))


def own_rows(spec: DatasetSpec, parameters: Mapping[str, Any], store: Path) -> Iterator[Row]:
    stored = stored_runs(store, spec.id) if store.is_dir() else []
    for runs in by_configuration(current_runs(on_present_data(spec, stored))):
        setup = runs[0].record.setup
        if setup.dataset.parameters == parameters:
            if edited := edited_since(runs[0]):
                note(
                    f"{edited[0]} has changed since {setup.method.label()} ran. Evaluate it again."
                )
            series = Series.of(spec, runs, known_tuning(store, setup))
            yield Row(series, "yours, older code" if edited else "yours")


def submitted_rows(
    spec: DatasetSpec, parameters: Mapping[str, Any], root: Path, own: Sequence[Row]
) -> Iterator[Row]:
    """The ranked entries in `root` and of this release, where they are on the data of `own`."""
    folders = {
        folder.name: folder
        for place in (_released_leaderboards(), root)
        for folder in submission_folders(place)
        if folder.parent.name == spec.id
    }
    for entry in map(Entry.load, folders.values()):
        if entry.reasons_unranked or entry.dataset.parameters != parameters:
            continue
        if own and not any(_same_data(row.series, entry) for row in own):
            note(f"Left out: the submitted {entry.name}, which is on other data than yours.")
        elif not any(_includes(row, entry) for row in own):
            yield Row(entry, "submitted")


def _same_data(first: Series, second: Series) -> bool:
    return all(second.fingerprints.get(k, v) == v for k, v in first.fingerprints.items())


def _includes(mine: Row, entry: Entry) -> bool:
    alike = (mine.name, mine.series.track, mine.origin) == (entry.name, entry.track, "yours")
    ours, theirs = (own.values(own.reported()) for own in (mine.series, entry))
    return alike and theirs.items() <= ours.items()


def only(rows: Sequence[Row], methods: Collection[str]) -> list[Row]:
    """A method's name takes all its variants."""
    names = [{row.name, row.series.method.name} for row in rows]
    for name in sorted(set(methods).difference(*names)):
        raise unknown("method with results here", name, set().union(*names))
    return [row for row, own in zip(rows, names, strict=True) if own.intersection(methods)]


def _released_leaderboards() -> Path:
    """A wheel carries the submissions' JSON; an editable install has the checkout."""
    package = Path(str(files("shortbench")))
    packaged = package / "leaderboards"
    return packaged if (packaged / "submissions").is_dir() else package.parents[1] / "leaderboards"


def format_table(spec: DatasetSpec, rows: Sequence[Row], style: str) -> str:
    if not rows:
        raise UsageError(f"Nothing on {spec.id} has these parameters. Evaluate a method first.")
    metrics = headline_metrics(spec)
    rows = sorted(rows, key=lambda r: (r.series.track, r.series.best_first(), r.name, r.origin))
    cells: list[list[Value]] = [
        [
            row.name,
            str(row.series.track).replace("no side information", "none"),
            row.origin + ("" if row.series.dataset.canonical else ", non-canonical data"),
            len(row.series.runs),
            *(row.series.score(metric.name) for metric in metrics),
        ]
        for row in rows
    ]
    if style == "csv":
        return as_csv(
            Table(["method", "track", "origin", "runs", *(m.name for m in metrics)], cells)
        )
    header = ["Method", "Side information", "Result", "Runs", *(m.description for m in metrics)]
    table = Table(header, cells, left=3)
    caption = f"{spec.id}: percent, mean and 95% Student-t interval over seeds."
    if style == "latex":
        return f"% {caption} Needs \\usepackage{{booktabs}}.\n{as_latex(table)}"
    return f"{as_markdown(table)}\n\n{caption}"
