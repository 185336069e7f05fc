"""A paper's table of one dataset or of several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shortbench.data.spec import DatasetSpec, headline_metrics
from shortbench.methods.track import Tier
from shortbench.reports.papers.caption import dataset_title
from shortbench.reports.papers.dataset_rows import Row, same_runs
from shortbench.reports.papers.lines import Column, Line
from shortbench.reports.papers.table import PaperTable
from shortbench.results.series import Series
from shortbench.results.submission import Tuning, tier_of
from shortbench.scoring.intervals import Estimate
from shortbench.submissions.entries import ERM, Entry


class _Key(NamedTuple):
    name: str
    tier: Tier
    finetunes: bool


def table_of_datasets(
    specs: Sequence[DatasetSpec],
    rows: Sequence[Row],
    shown: Sequence[Row],
    benchmarked: Sequence[Entry],
    names: Mapping[str, str],
) -> PaperTable:
    """Of the rows `shown`. ERM is looked for among all, and `benchmarked` says which of a user's
    runs the standard search chose."""
    first = specs[0]
    metrics = {spec.id: (spec, spec.metric(spec.ranking_metric)) for spec in specs}
    if len(specs) == 1:
        subject = f"Results on {dataset_title(first)}."
        metrics |= {metric.name: (first, metric) for metric in headline_metrics(first)[1:]}
        columns = [Column(k, m.description, m.higher_is_better) for k, (_, m) in metrics.items()]
    else:
        subject = f"Results on {len(specs)} datasets."
        columns = [Column(k, dataset_title(s), m.higher_is_better) for k, (s, m) in metrics.items()]

    everything, lines = _merged(rows, benchmarked), []
    for key, own in _merged(shown, benchmarked).items():
        series = {name: row.series for name, row in own.items()}
        scores = {
            column: series[spec.id].values(series[spec.id].reported(metric.name))
            for column, (spec, metric) in metrics.items()
            if spec.id in series
        }
        gaps = {name: gap for name in series if (gap := _gap(key, series[name], everything))}
        remarks = dict.fromkeys(remark for row in own.values() for remark in _remarks(row))
        lines.append(Line(key.name, key.tier, series, scores, gaps, list(remarks)))
    lines.sort(key=lambda line: (-len(line.own), sum(s.best_first() for s in line.own.values())))
    return PaperTable(subject, specs, columns, lines, names)


def _merged(rows: Sequence[Row], benchmarked: Sequence[Entry]) -> dict[_Key, dict[str, Row]]:
    """By dataset. Where a method has several results in a tier, the one with most runs stands, and
    among equals the user's own."""
    merged: dict[_Key, dict[str, Row]] = {}
    for row in sorted(rows, key=lambda row: (len(row.series.runs), row.origin == "yours")):
        name = row.series.spec.id
        mine = [] if isinstance(row.series, Entry) else benchmarked
        twins: list[Series] = [e for e in mine if e.spec.id == name and same_runs(row.series, e)]
        for series in twins or [row.series]:
            label = series.name if isinstance(series, Entry) else row.name
            key = _Key(label, _tier(series), series.recipe.finetune)
            merged.setdefault(key, {})[name] = row._replace(series=series)
    return merged


def _tier(series: Series) -> Tier:
    if isinstance(series, Entry):
        return series.tier
    uses = [use for use in series.uses if use != series.select]
    tuning = Tuning(on=series.tuned_on, trials=0, by_hand=False)
    return tier_of(series.method, uses, series.select, tuning)


def _gap(key: _Key, series: Series, lines: Mapping[_Key, Mapping[str, Row]]) -> Estimate | None:
    if key.name == ERM:
        return None
    tiers: list[Tier] = ["blind"] if key.tier == "blind" else ["validated", "blind"]
    for tier in tiers:
        row = lines.get(_Key(ERM, tier, key.finetunes), {}).get(series.spec.id)
        if row and series.is_on_the_data_of(row.series) and series.runs.keys() & row.series.runs:
            return series.minus(row.series)
    return None


def _remarks(row: Row) -> list[str]:
    remarks = row.origin.split(", ")[1:]
    return remarks + (["tuned on test data"] if row.series.tuned_on == "test" else [])
