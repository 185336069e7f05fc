"""The table of several methods on the same datasets, each against ERM and the first."""

from collections.abc import Iterator, Mapping, Sequence

from shortbench.reports.marks import ACCURACY_COST, CONTROL_COST, RANKING_SCORE
from shortbench.reports.suite_result import SuiteResult, rival_score, with_remarks
from shortbench.reports.tables import Table, Value
from shortbench.results.entry import CLASS_BALANCED
from shortbench.results.gains import Difference, Gain
from shortbench.results.rows import Row
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import UsageError
from shortbench.support.records import Record


class Ablation(Record):
    """The result of `sb.benchmark` for a list of methods. It prints as one table."""

    results: list[SuiteResult]
    against_first: list[Gain | None]
    """For each result, its score less the first one's, paired by seed."""

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        heading = [f"Supervision of {each.variant}: {each.supervision}" for each in self.results]
        table = [*with_remarks(self._table(), self.results)]
        models = [line for each in self.results for line in each.saved_models()]
        parts = [heading, table, [*self._verdicts()], models]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _table(self) -> Table:
        results = self.results
        rows: list[list[Value]] = [
            [task, *(each.tasks[task].marked() if task in each.tasks else None for each in results)]
            for task in dict.fromkeys(task for each in results for task in each.tasks)
        ]
        for title in dict.fromkeys(title for each in results for title in each.parts):
            parts = (each.parts.get(title) for each in results)
            rows.append([title, *(part.score if part else None for part in parts)])
        rivals = {"ERM": [each.against_erm for each in results]}
        if any(each.against_class_balanced for each in results):
            rivals[CLASS_BALANCED] = [each.against_class_balanced for each in results]
        scores, first = [each.score for each in results], [None, *self.against_first[1:]]
        rows += [["Mean", *scores]] if len(rows) > 1 else []
        name = results[0].variant
        rows += _gain_rows(scores, rivals, name, first)
        if any(each.shows_ranking for each in results):
            ranking = [score.ranking for score in scores]
            of_rivals = {rival: _rankings(gains) for rival, gains in rivals.items()}
            rows.append([RANKING_SCORE, *ranking])
            clipped = _gain_rows(ranking, of_rivals, name, _rankings(first))
            rows += [[f"- {title}", *cells] for title, *cells in clipped]
        costs: dict[str, list[Value]] = {
            CONTROL_COST: [each.control_cost for each in results],
            ACCURACY_COST: [each.accuracy_cost for each in results],
        }
        rows += [[title, *values] for title, values in costs.items() if any(values)]
        return Table(["Score (%)", *(each.variant for each in results)], rows)

    def _verdicts(self) -> Iterator[str]:
        first, *others = self.results
        for each in self.results:
            yield from each.against_baselines()
        for each, gap in zip(others, self.against_first[1:], strict=True):
            yield from each.against(first.variant if first.erm else None, gap)
        for each in self.results:
            yield from (f"{each.variant}: {sentence}" for sentence in each.advice())


def _rankings(gains: Sequence[Gain | None]) -> list[Difference | None]:
    return [gain and gain.ranking for gain in gains]


def _gain_rows(
    scores: Sequence[Estimate],
    rivals: Mapping[str, Sequence[Difference | None]],
    first: str,
    against_first: Sequence[Difference | None],
) -> list[list[Value]]:
    printed = [score.mean for score in scores]
    printed += [gain.scores[1] for gains in rivals.values() for gain in gains if gain]
    rows: list[list[Value]] = []
    for name, gains in rivals.items():
        rows.append([name, *(gain and rival_score(gain, marks=True) for gain in gains)])
        rows.append([f"Against {name}", *(gain and gain.beside(printed) for gain in gains)])
    return [*rows, [f"Against {first}", *(g and g.beside(printed) for g in against_first)]]


def ablation_of(results: Sequence[SuiteResult], rows: Sequence[Row]) -> Ablation:
    return Ablation(results=list(results), against_first=[row.minus(rows[0]) for row in rows])


def firsts_of(rows: Sequence[Row]) -> dict[Row, Row]:
    """Pairs stored rows as a benchmark does: each with the first method under the same rule of
    choice. A row that nothing is paired with is left out."""
    firsts = [row for row in rows if row.entry.label == rows[0].entry.label]
    pairs: dict[Row, Row] = {}
    for row in (row for row in rows if row not in firsts):
        ours = row.entry.exposure
        alike = [f for f in firsts if f.entry.exposure.rule == ours.rule]
        if alike := [first for first in alike if first.entry.exposure.finetunes == ours.finetunes]:
            first = min(alike, key=lambda first: first.entry.exposure.is_tuned != ours.is_tuned)
            pairs |= {first: first, row: first}
    if not pairs:
        raise UsageError(
            "An ablation needs the names of two methods or variants that were run alike, as by "
            "`shortbench benchmark --method a.py --method a.py:x=0`."
        )
    return {row: pairs[row] for row in rows if row in pairs}
