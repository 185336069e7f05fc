"""Whether one method beats another, on the same seeds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from shortbench.results.result import WHY_DEAD, Result, problem_lines, seed_counts, seeds_line
from shortbench.results.series import Series
from shortbench.results.tables import Table, Value, as_text
from shortbench.runs.searches import known_tuning
from shortbench.runs.stored import load_run
from shortbench.schemas.base import Record
from shortbench.scoring.intervals import Estimate, difference, estimate

Verdict = Literal["better", "worse", "no clear difference", "too few seeds"]


class Difference(Record):
    difference: Estimate
    """The first method's score less the second's."""
    verdict: Verdict


class Comparison(Record):
    format_version: Literal[1] = 1
    names: tuple[str, str]
    results: tuple[Result, Result]
    tracks: tuple[str, str]
    dead_runs: tuple[int, int]
    """For each method, its runs with a dead or diverged model."""
    ranking_metric: str
    differences: dict[str, Difference]

    def __str__(self) -> str:
        first, second = self.results
        rows: list[list[Value]] = [
            [self._title(k), first.summary[k], second.summary[k], d.difference.signed(), d.verdict]
            for k, d in self.differences.items()
        ]
        table = as_text(Table(["", *self.names, "Difference", "The first is"], rows))
        heading = [*problem_lines(first), seeds_line(first)]
        return "\n".join([*heading, "", table, "", *self._conclusion()])

    def _title(self, name: str) -> str:
        plain = name.removeprefix("selected_")
        return self.results[0].spec.metric(plain).description + " (selected)" * (plain != name)

    def _conclusion(self) -> list[str]:
        (first, second), metric = self.names, self.ranking_metric
        ranked = self.differences[metric]
        points = f"{ranked.difference.signed()} points"
        advice = (
            "" if any(self.dead_runs) else f" To narrow the interval, try {self._more_seeds()}."
        )
        lines = [
            {
                "better": f"{first} beats {second} on {metric}: {points}.",
                "worse": f"{first} is worse than {second} on {metric}: {points}.",
                "no clear difference": f"These seeds cannot tell {first} from {second} on "
                f"{metric}: {points}.{advice}",
                "too few seeds": "One run gives no interval, and so no verdict. Use more seeds.",
            }[ranked.verdict]
        ]
        for name, dead in zip(self.names, self.dead_runs, strict=True):
            if dead:
                lines.append(
                    f"{name} has dead models in {dead} of {len(self.results[0].runs)} runs."
                )
        if any(self.dead_runs):
            lines.append(WHY_DEAD)
        if self.tracks[0] != self.tracks[1]:
            lines.append(f"They are on different tracks: {' against '.join(self.tracks)}.")
        if not self.results[0].dataset.canonical:
            lines.append("Non-canonical: the source images are not the pinned ones.")
        return lines

    def _more_seeds(self) -> str:
        data, train = seed_counts(self.results[0])
        return f"--data-seeds {2 * data}" if data > 1 else f"--train-seeds {2 * train}"


def compare(names: tuple[str, str], results: Sequence[Result], store: Path) -> Comparison:
    first, second = (_series(result, store) for result in results)
    differences = {}
    for prefix in ("", "selected_"):
        for metric in first.spec.metrics_for("test"):
            if (name := prefix + metric.name) in first.metrics:
                gap = estimate(difference(first.values(name), second.values(name)))
                differences[name] = Difference(
                    difference=gap, verdict=_verdict(gap, metric.higher_is_better)
                )
    return Comparison(
        names=names,
        results=(results[0], results[1]),
        tracks=(str(first.track), str(second.track)),
        dead_runs=(first.dead_runs, second.dead_runs),
        ranking_metric=first.reported(),
        differences=differences,
    )


def _series(result: Result, store: Path) -> Series:
    runs = [load_run(run.path) for run in result.runs]
    return Series.of(result.spec, runs, known_tuning(store, runs[0].record.setup))


def _verdict(gap: Estimate, higher_is_better: bool) -> Verdict:
    if gap.low is None:
        return "too few seeds"
    if not gap.clear_of_zero():
        return "no clear difference"
    return "better" if (gap.mean > 0) == higher_is_better else "worse"
