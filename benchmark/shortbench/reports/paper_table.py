"""A table for a paper: the user's runs beside the submitted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shortbench.leaderboards.entries import Entry
from shortbench.leaderboards.verifying import released, sound_entries
from shortbench.methods.registry import METHODS, find_method, make_method, name_of
from shortbench.results.current import by_configuration, current_runs, outdated
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_csv, as_latex, as_markdown
from shortbench.runs.resolving import is_variant
from shortbench.runs.searches import known_tuning
from shortbench.schemas.protocol import off_protocol
from shortbench.schemas.spec import DatasetSpec, headline_metrics
from shortbench.support.console import note, warn
from shortbench.support.errors import UsageError, unknown


class Row(NamedTuple):
    series: Series
    origin: str

    @property
    def name(self) -> str:
        return self.series.method.label(off_protocol(self.series.spec, {}, self.series.recipe))


def own_rows(spec: DatasetSpec, parameters: Mapping[str, Any], store: Path) -> Iterator[Row]:
    for runs in by_configuration(current_runs(store, spec) if store.is_dir() else []):
        setup = runs[0].record.setup
        if setup.dataset.parameters != parameters:
            continue
        try:
            series = Series.of(spec, runs, known_tuning(store, setup))
        except UsageError as error:
            warn(f"{setup.method.label()} is left out, since its tuning is not known. {error}")
            continue
        yield Row(series, ", ".join(filter(None, ["yours", outdated(runs[0])])))


def submitted_rows(
    spec: DatasetSpec, parameters: Mapping[str, Any], root: Path, own: Sequence[Row]
) -> Iterator[Row]:
    """The ranked entries in `root` and of this release, where they are on the data of `own`."""
    entries = {entry.identity: entry for entry in (*released(spec), *sound_entries(root, spec.id))}
    for entry in entries.values():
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
        return as_csv(Table(header, cells))
    header = ["Method", "Side information", "Result", "Runs", *(m.description for m in metrics)]
    cells = [_cells(row, _runs(row.series)) for row in rows]
    table = Table(header, cells, left=3)
    caption = f"{spec.id}: percent, mean and 95% Student-t interval over seeds."
    if style == "latex":
        return f"% {caption} Needs \\usepackage{{booktabs}}.\n{as_latex(table)}"
    return f"{as_markdown(table)}\n\n{caption}"


def _runs(series: Series) -> Value:
    runs, dead = len(series.runs), series.dead_runs
    return f"{runs} ({dead} with dead models)" if dead else runs


def _cells(row: Row, runs: Value) -> list[Value]:
    series, marks = row.series, [row.origin]
    if not series.dataset.canonical:
        marks.append("non-canonical data")
    if series.tuned_on == "test":
        marks.append("tuned on test data")
    track = str(series.track).replace("no side information", "none")
    scores = (series.score(metric.name) for metric in headline_metrics(series.spec))
    return [row.name, track, ", ".join(marks), runs, *scores]
