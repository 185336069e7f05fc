"""The results on one dataset: the user's runs beside the submitted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from shortbench.data.changes import off_protocol
from shortbench.data.spec import DatasetSpec, headline_metrics
from shortbench.methods.registry import METHODS, find_method, make_method, name_of
from shortbench.methods.track import tuning_level
from shortbench.results.current import by_configuration, current_runs
from shortbench.results.searches import known_tuning
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value
from shortbench.runs.resolving import is_variant
from shortbench.runs.stored import outdated
from shortbench.scoring.intervals import sampling_error
from shortbench.submissions.entries import Entry
from shortbench.submissions.verifying import known_entries
from shortbench.support.console import note, warn
from shortbench.support.errors import UsageError, unknown


class Row(NamedTuple):
    series: Series
    name: str
    origin: str


def _row(series: Series, origin: str) -> Row:
    return Row(series, series.method.label(off_protocol(series.spec, {}, series.recipe)), origin)


def _own_rows(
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
            e.tuned_on for e in entries if e.submission.tuning.by_hand and same_runs(series, e)
        )
        series = replace(series, tuned_on=tuning_level(series.tuned_on, *declared))
        yield _row(series, ", ".join(filter(None, ["yours", outdated(runs[0])])))


def _submitted_rows(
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


def same_runs(mine: Series, entry: Entry) -> bool:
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


def rows_on(spec: DatasetSpec, parameters: Mapping[str, Any], store: Path, root: Path) -> list[Row]:
    entries = known_entries(spec, root)
    own = list(_own_rows(spec, parameters, store, entries))
    rows = [*own, *_submitted_rows(spec, parameters, entries, own)]
    return sorted(rows, key=lambda r: (r.series.track, r.series.best_first(), r.name, r.origin))


def as_table(rows: Sequence[Row]) -> Table:
    """For CSV. With several datasets, a row fills the columns of its own."""
    records = list(map(_record, rows))
    header = list(dict.fromkeys(key for record in records for key in record))
    if len({row.series.spec.id for row in rows}) == 1:
        header.remove("dataset")
    return Table(header, [[record.get(key) for key in header] for record in records])


def _record(row: Row) -> dict[str, Value]:
    series, marks = row.series, [row.origin]
    if not series.dataset.canonical:
        marks.append("non-canonical data")
    if series.failed_runs:
        marks.append(f"{series.failed_runs} failed and at chance")
    if series.tuned_on == "test":
        marks.append("tuned on test data")
    record: dict[str, Value] = {
        "dataset": series.spec.id,
        "method": row.name,
        "track": str(series.track).replace("no side information", "none"),
        "origin": ", ".join(marks),
        "runs": len(series.runs),
        **{metric.name: series.score(metric.name) for metric in headline_metrics(series.spec)},
        "dead_runs": series.dead_runs,
    }
    if series.spec.fixed:
        record |= {"test_images": None, "sampling_error": None}
    if sample := series.samples.get(series.spec.ranking_metric):
        error = sampling_error(series.score().mean, sample.effective)
        record |= {"test_images": sample.images, "sampling_error": error}
    return record
