"""Whether one method beats others, on the same seeds."""

from collections.abc import Iterator, Sequence
from typing import Literal

from shortbench.results.result import (
    FIXED_DATA,
    WHY_DEAD,
    Result,
    problem_lines,
    sampling_of,
    seed_counts,
    seeds_line,
)
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_text
from shortbench.scoring.intervals import Estimate, difference, estimate
from shortbench.support.records import Record

Verdict = Literal["better", "worse", "no clear difference", "too few seeds"]


class Difference(Record):
    difference: Estimate
    """The first method's score less the second's."""
    verdict: Verdict


class Comparison(Record):
    """The first method against each of the others."""

    format_version: Literal[1] = 1
    names: tuple[str, ...]
    results: tuple[Result, ...]
    tracks: tuple[str, ...]
    dead_runs: tuple[int, ...]
    """For each method, its runs with a dead or diverged model."""
    ranking_metric: str
    differences: dict[str, Difference]
    """From the second method, by metric."""
    against: list[dict[str, Difference]]
    """The same from each method but the first."""

    def __str__(self) -> str:
        first = self.results[0]
        table = self._by_metric() if len(self.names) == 2 else self._by_method()
        heading = [*problem_lines(first), seeds_line(first)]
        return "\n".join([*heading, "", as_text(table), "", *self._verdicts(), *self._remarks()])

    def _by_metric(self) -> Table:
        first, second = self.results
        rows: list[list[Value]] = [
            [self._title(k), first.summary[k], second.summary[k], d.difference.signed(), d.verdict]
            for k, d in self.differences.items()
        ]
        return Table(["", *self.names, "Difference", "The first is"], rows)

    def _by_method(self) -> Table:
        metric = self.ranking_metric
        rows: list[list[Value]] = [[self.names[0], self.results[0].summary[metric], "", ""]]
        for name, result, own in zip(self.names[1:], self.results[1:], self.against, strict=True):
            gap = own[metric]
            rows.append([name, result.summary[metric], gap.difference.signed(), gap.verdict])
        return Table(["", self._title(metric), "The first less this", "The first is"], rows)

    def _title(self, name: str) -> str:
        plain = name.removeprefix("selected_")
        description = self.results[0].spec.metric(plain).description
        return description if plain == name else f"{description} (selected)"

    def _verdicts(self) -> Iterator[str]:
        first, metric = self.names[0], self.ranking_metric
        advice = (
            "" if any(self.dead_runs) else f" To narrow the interval, try {self._more_seeds()}."
        )
        for other, track, own in zip(self.names[1:], self.tracks[1:], self.against, strict=True):
            points = f"{own[metric].difference.signed()} points"
            yield {
                "better": f"{first} beats {other} on {metric}: {points}.",
                "worse": f"{first} is worse than {other} on {metric}: {points}.",
                "no clear difference": f"These seeds cannot tell {first} from {other} on "
                f"{metric}: {points}.{advice}",
                "too few seeds": "One run gives no interval, and so no verdict. Use more seeds.",
            }[own[metric].verdict]
            if track != self.tracks[0]:
                yield f"They saw different things: {self.tracks[0]} against {track}."

    def _remarks(self) -> Iterator[str]:
        first = self.results[0]
        for name, dead in zip(self.names, self.dead_runs, strict=True):
            if dead:
                yield f"{name} has dead models in {dead} of {len(first.runs)} runs."
        if any(self.dead_runs):
            yield WHY_DEAD
        if error := sampling_of(first, self.ranking_metric):
            yield f"{FIXED_DATA} For {self.names[0]} it is {error}."
        if not first.dataset.canonical:
            yield "Non-canonical: the source images are not the pinned ones."

    def _more_seeds(self) -> str:
        data, train = seed_counts(self.results[0])
        return f"--data-seeds {2 * data}" if data > 1 else f"--train-seeds {2 * train}"


def compare(names: Sequence[str], sides: Sequence[tuple[Result, Series]]) -> Comparison:
    results, series = zip(*sides, strict=True)
    against = [_differences(series[0], other) for other in series[1:]]
    return Comparison(
        names=tuple(names),
        results=results,
        tracks=tuple(str(own.track) for own in series),
        dead_runs=tuple(own.dead_runs for own in series),
        ranking_metric=series[0].reported(),
        differences=against[0],
        against=against,
    )


def _differences(first: Series, second: Series) -> dict[str, Difference]:
    differences = {}
    for prefix in ("", "selected_"):
        for metric in first.spec.metrics_for("test"):
            if (name := prefix + metric.name) in first.metrics and name in second.metrics:
                gap = estimate(difference(first.values(name), second.values(name)))
                verdict = verdict_of(gap, metric.higher_is_better)
                differences[name] = Difference(difference=gap, verdict=verdict)
    return differences


def verdict_of(gap: Estimate, higher_is_better: bool = True) -> Verdict:
    if gap.low is None:
        return "too few seeds"
    if not gap.clear_of_zero():
        return "no clear difference"
    return "better" if (gap.mean > 0) == higher_is_better else "worse"
