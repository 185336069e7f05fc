"""Choosing the metrics and columns of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shortbench.data.spec import DatasetSpec, Metric, headline_metrics
from shortbench.reports.marks import RANKING_SCORE
from shortbench.reports.titles import dataset_title
from shortbench.scoring.probabilities import probability_metrics
from shortbench.support.errors import UsageError, unknown


class Column(NamedTuple):
    title: str
    """For a column of differences, what they are differences in."""
    task: str | None
    """None for the mean of all."""
    metric: str | None = None
    """None for the ranking metric."""
    leads: bool = True
    """Whether it has its task's marks."""
    is_gain: bool = False
    ranking: bool = False
    """Whether it has ranking scores, in place of plain ones."""


def metrics_of(spec: DatasetSpec, names: Sequence[str], *, groups: bool) -> list[Metric]:
    """Finds the named metrics, or the ranking metric, among those that every entry stores."""
    stored = {metric.name: metric for metric in spec.metrics_for("test") if not metric.of_members}
    if strays := [name for name in names if name not in stored]:
        raise unknown(
            f"metric of {spec.id}:",
            strays[0],
            {*stored, *(m.name for m in probability_metrics(spec))},
        )
    of_groups = [
        name for name, metric in stored.items() if groups and _is_accuracy_of_a_group(metric, spec)
    ]
    if groups and not of_groups:
        raise UsageError(f"{spec.id} scores no group apart. Its metrics: {', '.join(stored)}.")
    return [stored[name] for name in dict.fromkeys([*(names or [spec.ranking_metric]), *of_groups])]


def _is_accuracy_of_a_group(metric: Metric, spec: DatasetSpec) -> bool:
    return len(metric.groups) == 1 and metric not in probability_metrics(spec)


def lead_among(metrics: Sequence[Metric], spec: DatasetSpec) -> Metric:
    """Returns the one in which differences are taken."""
    return next((metric for metric in metrics if metric.name == spec.ranking_metric), metrics[0])


def columns_of(
    suite: Sequence[DatasetSpec], metrics: Mapping[str, Sequence[Metric]], *, of_a_suite: bool
) -> Iterator[Column]:
    means = [Column("Mean", None), Column("Mean of the datasets", None, is_gain=True)]
    means.append(Column(RANKING_SCORE, None, ranking=True))
    if of_a_suite and not metrics:
        yield from (Column(dataset_title(spec), spec.id) for spec in suite)
        yield from means
        yield Column(RANKING_SCORE, None, is_gain=True, ranking=True)
        return
    for spec in suite:
        ranked, name = spec.metric(spec.ranking_metric), dataset_title(spec)
        shown = metrics.get(spec.id) or ([ranked] if suite[1:] else headline_metrics(spec))
        for metric in shown:
            title = name if suite[1:] and not metrics else metric.description
            leads = metric == lead_among(shown, spec)
            column = Column(title, spec.id, None if metric == ranked else metric.name, leads)
            yield column
            if leads:
                yield column._replace(title=f"{name}: {metric.description}", is_gain=True)
    if suite[1:] and not metrics:
        yield from means
