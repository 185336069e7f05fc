"""Whether one method beats others, on the same seeds."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, InstanceOf

from shortbench.reports.result import (
    FIXED_DATA,
    NON_CANONICAL,
    WHY_DEAD,
    Result,
    heading,
    result_of,
)
from shortbench.reports.tables import Table, Value, as_text
from shortbench.results.board import Verdict, beats_chance, verdict_of
from shortbench.results.rows import Cell
from shortbench.scoring.intervals import Estimate, difference, estimate
from shortbench.support.records import Record


class Difference(Record):
    difference: Estimate
    """The first method's score less the second's."""
    verdict: Verdict


class Comparison(Record):
    """The first method against each of the others."""

    format_version: Literal[1] = 1
    names: Sequence[str]
    results: list[Result]
    tracks: list[str]
    dead_runs: list[int]
    """For each method, its runs with a dead or diverged model."""
    ranking_metric: str
    against: list[dict[str, Difference]]
    """From each method but the first, by metric."""
    first: InstanceOf[Cell] = Field(exclude=True)

    def __str__(self) -> str:
        table = self._by_metric() if len(self.names) == 2 else self._by_method()
        return "\n".join([*heading(self.results[0]), "", as_text(table), "", *self._verdicts()])

    def _by_metric(self) -> Table:
        rows: list[list[Value]] = []
        for metric, gap in self.against[0].items():
            scores = (result.summary[metric] for result in self.results)
            rows.append([self._title(metric), *scores, gap.difference.signed(), gap.verdict])
        return Table(["", *self.names, "Difference", "The first is"], rows)

    def _by_method(self) -> Table:
        metric = self.ranking_metric
        rows: list[list[Value]] = [[self.names[0], self.results[0].summary[metric]]]
        for name, result, gaps in zip(self.names[1:], self.results[1:], self.against, strict=True):
            gap = gaps[metric]
            rows.append([name, result.summary[metric], gap.difference.signed(), gap.verdict])
        return Table(["", self._title(metric), "The first less this", "The first is"], rows)

    def _title(self, metric: str) -> str:
        plain = metric.removeprefix("selected_")
        description = self.first.entry.spec.metric(plain).description
        return description if plain == metric else f"{description} (selected)"

    def _verdicts(self) -> Iterator[str]:
        name, metric, entry = self.names[0], self.ranking_metric, self.first.entry
        for other, track, gaps in zip(self.names[1:], self.tracks[1:], self.against, strict=True):
            gap = gaps[metric]
            yield verdict_text(name, f"{other} on {metric}", gap.difference, gap.verdict)
            if track != self.tracks[0]:
                yield f"They saw different things: {self.tracks[0]} against {track}."
        for method, dead in zip(self.names, self.dead_runs, strict=True):
            if dead:
                yield f"{method} has dead models in {dead} of {len(self.first.runs)} runs."
        intervals = (gaps[metric].difference for gaps in self.against)
        if any(self.dead_runs):
            yield WHY_DEAD
        elif any(gap.low is not None and not gap.clear_of_zero() for gap in intervals):
            data, train = entry.seeds
            more = f"--data-seeds {2 * data}" if data > 1 else f"--train-seeds {2 * train}"
            yield f"To narrow the interval, try {more}."
        if entry.samples:
            yield f"{FIXED_DATA} For {name} it is {self.first.sampling()}."
        if not entry.dataset.canonical:
            yield NON_CANONICAL


def comparison_of(names: Sequence[str], cells: Sequence[Cell]) -> Comparison:
    first, *others = cells
    return Comparison(
        names=names,
        results=[result_of(cell) for cell in cells],
        tracks=[str(cell.entry.saw) for cell in cells],
        dead_runs=[cell.count("dead") for cell in cells],
        ranking_metric=first.reported(),
        against=[_differences(first, other) for other in others],
        first=first,
    )


def verdict_text(name: str, rival: str, gap: Estimate, verdict: Verdict) -> str:
    if verdict == "too few seeds":
        return "One run gives no interval, and so no verdict. Use more seeds."
    if verdict == "no better than chance":
        return (
            f"{name} is not clearly above chance, though it leads {rival}: {gap.signed()} points."
        )
    sentence = f"These seeds cannot tell {name} from {rival}"
    if verdict != "no clear difference":
        sentence = f"{name} {'beats' if verdict == 'better' else 'is worse than'} {rival}"
    elif gap.clear_of_zero():
        sentence = f"{name} is within half a point of {rival}"
    return f"{sentence}: {gap.signed()} points."


def _differences(first: Cell, second: Cell) -> dict[str, Difference]:
    spec, differences = first.entry.spec, {}
    for prefix in ("", "selected_"):
        for metric in spec.metrics_for("test"):
            if (name := prefix + metric.name) in first.values and name in second.values:
                gap = estimate(difference(first.values[name], second.values[name]))
                verdict = verdict_of(gap, metric.higher_is_better)
                ranks = metric.name == spec.ranking_metric and metric.higher_is_better
                if (
                    ranks
                    and verdict == "better"
                    and not beats_chance(estimate(first.values[name]), [spec])
                ):
                    verdict = "no better than chance"
                differences[name] = Difference(difference=gap, verdict=verdict)
    return differences
