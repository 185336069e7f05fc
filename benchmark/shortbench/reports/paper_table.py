"""A table for a paper: the user's runs beside the submitted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from shortbench.leaderboards.entries import Entry
from shortbench.methods.registry import METHODS, find_method, make_method, name_of
from shortbench.results.current import by_configuration, current_runs, outdated
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_csv, as_latex, as_markdown
from shortbench.runs.resolving import is_variant
from shortbench.runs.searches import known_tuning
from shortbench.schemas.protocol import off_protocol
from shortbench.schemas.spec import DatasetSpec, headline_metrics
from shortbench.schemas.track import tuning_level
from shortbench.scoring.intervals import sampling_error
from shortbench.support.console import note, warn
from shortbench.support.errors import UsageError, unknown


class Row(NamedTuple):
    series: Series
    name: str
    origin: str


def _row(series: Series, origin: str) -> Row:
    return Row(series, series.method.label(off_protocol(series.spec, {}, series.recipe)), origin)


def own_rows(
    spec: DatasetSpec, parameters: Mapping[str, Any], store: Path, entries: Sequence[Entry]
) -> Iterator[Row]:
    """With what a submission of the same runs has declared by hand."""
    for runs in by_configuration(current_runs(store, spec) if store.is_dir() else []):
        setup = runs[0].record.setup
        if setup.dataset.parameters != parameters:
            continue
        try:
            series = Series.of(spec, runs, known_tuning(store, setup))
        except UsageError as error:
            warn(f"{setup.method.label()} is left out, since its tuning is not known. {error}")
            continue
        declared = (
            e.tuned_on for e in entries if e.submission.tuning.by_hand and _same_runs(series, e)
        )
        series = replace(series, tuned_on=tuning_level(series.tuned_on, *declared))
        yield _row(series, ", ".join(filter(None, ["yours", outdated(runs[0])])))


def submitted_rows(
    spec: DatasetSpec, parameters: Mapping[str, Any], entries: Sequence[Entry], own: Sequence[Row]
) -> Iterator[Row]:
    """The ranked entries, where they are on the data of `own`."""
    for entry in entries:
        if entry.reasons_unranked or entry.dataset.parameters != parameters:
            continue
        if own and not any(row.series.is_on_the_data_of(entry) for row in own):
            note(f"Left out: the submitted {entry.name}, which is on other data than yours.")
        elif not any(_includes(row, entry) for row in own):
            yield _row(entry, "submitted")


def _same_runs(mine: Series, entry: Entry) -> bool:
    """Told by how long they took, which no two trainings share."""
    return any(
        seeds in entry.runs and entry.runs[seeds].seconds == run.seconds
        for seeds, run in mine.runs.items()
    )


def _includes(mine: Row, entry: Entry) -> bool:
    alike = (mine.name, mine.series.track, mine.origin) == (
        _row(entry, "").name,
        entry.track,
        "yours",
    )
    ours, theirs = (own.values(own.reported()) for own in (mine.series, entry))
    return alike and theirs.items() <= ours.items()


def only(rows: Sequence[Row], methods: Collection[str]) -> list[Row]:
    """Each of `methods` is a row's name, or a method as other commands take it. Without a variant,
    it stands for all its variants."""
    kept: list[Row] = []
    for method in methods:
        own = [row for row in rows if method in (row.name, row.series.method.name)]
        if not own and (".py" in method or method.partition(":")[0] in METHODS.names()):
            own = _rows_of(method, rows)
        if not own:
            names = {name for row in rows for name in (row.name, row.series.method.name)}
            raise unknown("method with results here", method, names)
        kept += own
    return [row for row in rows if row in kept]


def _rows_of(method: str, rows: Sequence[Row]) -> list[Row]:
    cls, variant = find_method(method)
    own = [row for row in rows if row.series.method.name == name_of(cls)]
    if not variant:
        return own
    wanted = make_method(method, {}, {})
    return [row for row in own if is_variant(row.series.method, wanted, row.series.recipe)]


def format_table(spec: DatasetSpec, rows: Sequence[Row], style: str) -> str:
    if not rows:
        raise UsageError(f"Nothing on {spec.id} has these parameters. Evaluate a method first.")
    metrics = headline_metrics(spec)
    rows = sorted(rows, key=lambda r: (r.series.track, r.series.best_first(), r.name, r.origin))
    if style == "csv":
        header = ["method", "track", "origin", "runs", *(m.name for m in metrics), "dead_runs"]
        cells = [[*_cells(row, len(row.series.runs)), row.series.dead_runs] for row in rows]
        if spec.fixed:
            header += ["test_images", "sampling_error"]
            cells = [[*own, *_sample(row.series)] for own, row in zip(cells, rows, strict=True)]
        return as_csv(Table(header, cells))
    header = ["Method", "Side information", "Result", "Runs", *(m.description for m in metrics)]
    cells = [_cells(row, _runs(row.series)) for row in rows]
    if spec.fixed:
        header.append("Sampling error of the first score")
        cells = [[*own, row.series.sampling()] for own, row in zip(cells, rows, strict=True)]
    caption = f"{spec.id}: percent, mean and 95% Student-t interval over seeds."
    return in_format(Table(header, cells, left=3), caption, style)


def in_format(table: Table, caption: str, style: str) -> str:
    if style == "csv":
        return as_csv(table)
    if style == "latex":
        return f"% {caption} Needs \\usepackage{{booktabs}}.\n{as_latex(table)}"
    return f"{as_markdown(table)}\n\n{caption}"


def _sample(series: Series) -> list[Value]:
    if (sample := series.samples.get(series.spec.ranking_metric)) is None:
        return [None, None]
    return [sample.images, sampling_error(series.score().mean, sample.effective)]


def _runs(series: Series) -> Value:
    runs, dead = len(series.runs), series.dead_runs
    return f"{runs} ({dead} with dead models)" if dead else runs


def _cells(row: Row, runs: Value) -> list[Value]:
    series, marks = row.series, [row.origin]
    if not series.dataset.canonical:
        marks.append("non-canonical data")
    if series.failed_runs:
        marks.append(f"{series.failed_runs} failed and at chance")
    if series.tuned_on == "test":
        marks.append("tuned on test data")
    track = str(series.track).replace("no side information", "none")
    scores = (series.score(metric.name) for metric in headline_metrics(series.spec))
    return [row.name, track, ", ".join(marks), runs, *scores]
