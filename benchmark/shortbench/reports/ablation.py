"""The table of several methods on the same datasets, each against ERM and the first."""

from collections.abc import Iterator, Sequence

from shortbench.reports.marks import ACCURACY_COST, BELOW_CHANCE, CONTROL_COST, RANKING_SCORE
from shortbench.reports.suite_result import SuiteResult, rival_score, with_remarks
from shortbench.reports.tables import Table, Value
from shortbench.results.entry import CLASS_BALANCED, ERM
from shortbench.results.gains import Difference, Gain
from shortbench.results.rows import Row
from shortbench.scoring.intervals import percent
from shortbench.support.errors import UsageError
from shortbench.support.records import Record


class Ablation(Record):
    """The result of `sb.benchmark` for a list of methods. It prints them side by side."""

    results: list[SuiteResult]
    against_first: list[Gain | None]
    """For each result, its score less the first one's, paired by seed."""

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        metrics = dict.fromkeys(
            task.metric for each in self.results for task in each.tasks.values()
        )
        heading = [f"Metric: {', '.join(metrics)}, on test data"]
        heading += [f"{each.variant}: {each.supervision}" for each in self.results]
        models = [line for each in self.results for line in each.saved_models()]
        tables = [self._by_dataset(), self._by_method()]
        tables = tables if any(len(each.tasks) > 1 for each in self.results) else tables[1:]
        parts = [heading, [*with_remarks(tables, self.results)], [*self._verdicts()], models]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _by_dataset(self) -> Table:
        results = self.results
        rows: list[list[Value]] = [
            [task, *(each.tasks[task].marked() if task in each.tasks else None for each in results)]
            for task in dict.fromkeys(task for each in results for task in each.tasks)
        ]
        for title in dict.fromkeys(title for each in results for title in each.parts):
            parts = (each.parts.get(title) for each in results)
            rows.append([title, *(part.score if part else None for part in parts)])
        return Table(["Score (%)", *(each.variant for each in results)], rows)

    def _by_method(self) -> Table:
        """Has a row for each method, and then one for each baseline that they are compared with."""
        results, rivals = self.results, list(self._rivals())
        printed = [*(each.score.mean for each in results), *(gain.scores[1] for _, gain in rivals)]

        def gain(value: Difference | None) -> Value:
            return value and value.beside(printed)

        title = "Mean score (%)" if len(results[0].tasks) > 1 else "Score (%)"
        against = (f"Against {name}" for name in ("ERM", CLASS_BALANCED, results[0].variant))
        header = ["Method", title, *against, CONTROL_COST, ACCURACY_COST, RANKING_SCORE]
        shows_ranking = any(each.shows_ranking for each in results)
        rows: list[list[Value]] = [
            [
                each.variant,
                _marked(each),
                gain(each.against_erm),
                gain(each.against_class_balanced if each.variant != CLASS_BALANCED else None),
                gain(against_first),
                each.control_cost,
                each.accuracy_cost,
                each.score.ranking if shows_ranking else None,
            ]
            for each, against_first in zip(results, [None, *self.against_first[1:]], strict=True)
        ]
        filled = [k for k in range(len(header)) if any(row[k] for row in rows)]
        baselines = {(name, rival_score(gap, marks=True)): gap for name, gap in rivals}
        for (name, score), gap in baselines.items():
            rows.append([name, score, *[None] * (len(header) - 3), percent(gap.ranking.scores[1])])
        return Table([header[k] for k in filled], [[row[k] for k in filled] for row in rows])

    def _rivals(self) -> Iterator[tuple[str, Gain]]:
        """Yields the baselines that are not among the methods, with a difference from each."""
        names = {each.variant for each in self.results}
        for each in self.results if ERM not in names else ():
            if each.erm and each.against_erm:
                yield each.erm, each.against_erm
        for each in self.results if CLASS_BALANCED not in names else ():
            if each.against_class_balanced:
                yield CLASS_BALANCED, each.against_class_balanced

    def _verdicts(self) -> Iterator[str]:
        first, *others = self.results
        for each in self.results:
            yield from each.against_baselines()
        for each, gap in zip(others, self.against_first[1:], strict=True):
            yield from each.against(first.variant if first.erm else None, gap)
        for each in self.results:
            yield from (f"{each.variant}: {sentence}" for sentence in each.advice())


def _marked(result: SuiteResult) -> str:
    is_low = any(task.below_chance for task in result.tasks.values())
    return f"{BELOW_CHANCE if is_low else ''}{result.score}"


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
