"""Ranking scores as a leaderboard. Every table, page, figure and verdict shows its result."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import pandas as pd

from shortbench.data.spec import DatasetSpec, chance
from shortbench.results.exposure import TIER_TITLES, Tier
from shortbench.results.gains import Gain
from shortbench.results.grouping import row_key, rows_on
from shortbench.results.rows import Row
from shortbench.scoring.intervals import Estimate, estimate

Verdict = Literal[
    "better", "worse", "no clear difference", "no better than chance", "too few seeds", "not judged"
]

MARGIN = 0.005
"""A smaller difference is none, however narrow its interval."""


def board(
    scores: pd.DataFrame, suite: Sequence[DatasetSpec], controls: Sequence[DatasetSpec] = ()
) -> "Board":
    """Ranks the scores on the suite's tasks. A dataset is a suite of one task."""
    return Board(suite, rows_on(scores, suite, controls))


def verdict_of(gap: Estimate, higher_is_better: bool = True) -> Verdict:
    """A gain is judged by its difference in the ranking score."""
    gap = gap.ranking if isinstance(gap, Gain) else gap
    if gap.low is None:
        return "too few seeds"
    if not gap.clear_of_zero() or abs(gap.mean) < MARGIN:
        return "no clear difference"
    return "better" if (gap.mean > 0) == higher_is_better else "worse"


def beats_chance(score: Estimate, spec: DatasetSpec) -> bool:
    """Goes by the plain score: a ranking score is never below chance, so noise alone lifts it."""
    return verdict_of(score.moved(-chance(spec)), _sign(spec) > 0) == "better"


@dataclass(frozen=True)
class Section:
    """The rows that compete: those of one tier, on the same data, and either all searched in each
    seed or all of one configuration. The best comes first."""

    rows: list[Row]
    data: str
    """Names its data, where that is not the usual or the only one."""

    @property
    def tier(self) -> Tier:
        return self.rows[0].tier

    @property
    def is_recorded(self) -> bool:
        """The suite saw neither the training nor the tuning of such rows, so none is the best."""
        return bool(self.rows[0].entry.method.recorded)

    @property
    def title(self) -> str:
        entry, parts = self.rows[0].entry, [TIER_TITLES[self.tier]]
        parts += [] if entry.per_seed_searches or self.is_recorded else ["fixed hyperparameters"]
        parts += (
            ["selected without group labels"]
            if entry.undeclared and entry.exposure.rule == "blind"
            else []
        )
        parts += [entry.model_kind] if entry.model_kind else []
        return ", ".join(parts) + (f" ({self.data})" if self.data else "")

    def best(self, task: str | None = None, metric: str | None = None) -> list[Row]:
        """Returns the best on one task or on all, and then those that cannot be told from it."""
        rows = [r for r in self.rows if r.has(task, metric) and task not in r.erm_fallback_tasks]
        rows = [row for row in rows if not (row.doubts or self.is_recorded)]
        rows.sort(key=lambda r: -self._sign(task, metric) * r.score(task, metric).ranking.mean)
        gaps = ((row, rows[0].minus(row, task, metric)) for row in rows)
        return [
            row
            for row, gap in gaps
            if gap and (gap.ranking.mean == 0 or verdict_of(gap) == "no clear difference")
        ]

    def in_bold(self, task: str | None = None, metric: str | None = None) -> list[Row]:
        """Returns those of the best that beat ERM and chance. If none does, ERM may be in bold."""
        best = [r for r in self.best(task, metric) if self._beats_chance(r, task, metric)]
        winners = [row for row in best if self._beats_erm(row, task, metric)]
        return winners or [row for row in best if row.is_its_erm(task) and self.rows[1:]]

    @cached_property
    def why_no_winner(self) -> str:
        """It is empty where the first row is the winner: it clearly beats ERM and chance."""
        first = self.rows[0]
        if self.is_recorded:
            return "the suite did not run these"
        if first.entry.is_erm:
            return "ERM is first"
        if not self._beats_chance(first):
            return f"{first.entry.name} is first, but does not beat chance"
        if first.gain() is None:
            return f"{first.entry.name} is first, but there is no ERM to set it against"
        return (
            "" if self._beats_erm(first) else f"{first.entry.name} is first, but does not beat ERM"
        )

    def _beats_erm(self, row: Row, task: str | None = None, metric: str | None = None) -> bool:
        gain = row.gain(task, metric)
        return gain is not None and verdict_of(gain, self._sign(task, metric) > 0) == "better"

    def _beats_chance(self, row: Row, task: str | None = None, metric: str | None = None) -> bool:
        """On a suite, one task will do. Only a ranking metric has a level of chance."""
        specs = [spec for spec in row.suite if task in (None, spec.id) and row.has(spec.id)]
        is_ranked = metric in (None, specs[0].ranking_metric)
        return not is_ranked or any(beats_chance(row.score(spec.id), spec) for spec in specs)

    def _sign(self, task: str | None, metric: str | None) -> int:
        return _sign(next(s for s in self.rows[0].suite if task in (None, s.id)), metric)


@dataclass(frozen=True)
class Board:
    suite: Sequence[DatasetSpec]
    rows: Sequence[Row]
    """In order of precedence: the most runs first, and then the user's own."""

    def only(self, wanted: Callable[[Row], object]) -> "Board":
        """Returns a board of fewer rows, each of which keeps its ERM."""
        return Board(self.suite, list(filter(wanted, self.rows)))

    def ranked(self) -> "Board":
        return self.only(lambda row: not row.reasons_unranked)

    def once_each(self) -> "Board":
        """Leaves out a row whose configurations all stand in an earlier one, on as many seeds."""

        def configurations(row: Row) -> set[object]:
            return {(row_key(cell), cell.entry.key) for cell in row.cells_by_task.values()}

        def is_covered(row: Row) -> bool:
            earlier = self.rows[: self.rows.index(row)]
            return any(configurations(row) <= configurations(other) for other in earlier)

        return self.only(lambda row: not is_covered(row))

    @cached_property
    def sections(self) -> list[Section]:
        """The usual data and model first, searched rows before fixed ones, and then by tier."""
        groups: dict[tuple[bool, str, str, bool, int, str], list[Row]] = {}
        for row in sorted(self.rows, key=_best_first):
            kind = (
                row.entry.model_kind,
                not row.entry.per_seed_searches,
                get_args(Tier).index(row.tier),
            )
            place = not row.is_canonical, self._data_of(row), *kind, row.entry.exposure.rule or ""
            groups.setdefault(place, []).append(row)
        # Where a spec pins no fingerprints, even canonical data can differ between machines.
        ambiguous = len({data for strayed, data, *_ in groups if not strayed}) > 1
        sections = []
        for (strayed, data, *_), rows in sorted(groups.items()):
            name = f"non-canonical data {data[:8]}" if strayed else f"data {data[:8]}"
            sections.append(Section(rows, name if strayed or ambiguous else ""))
        return sections

    @property
    def in_order(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    def rivals_of(self, row: Row) -> list[Row]:
        """Returns the other ranked rows of its section, best first. Its older self is no rival."""
        section = next(s for s in self.sections if any(r.entry is row.entry for r in s.rows))
        return [r for r in section.rows if not r.reasons_unranked and not _is_version(r, row)]

    def best_baseline(self, row: Row) -> Row | None:
        """Returns the best ranked row with the same protocol and data, and no more supervision."""
        ours = row.entry
        allowed = {*ours.uses, *(["unlabeled_ood"] if "ood_validation" in ours.uses else [])}

        def is_fair(other: Row) -> bool:
            theirs = other.entry
            if other.reasons_unranked or _is_version(other, row) or not row.pairs_with(other):
                return False
            may_be_tuned = ours.exposure.is_tuned or not theirs.exposure.is_tuned
            alike = (
                bool(ours.per_seed_searches) == bool(theirs.per_seed_searches)
                and ours.label == ours.name
            )
            alike &= ours.model_kind == theirs.model_kind
            return alike and may_be_tuned and set(theirs.uses) <= allowed

        return min(filter(is_fair, self.rows), key=_best_first, default=None)

    def other_copy(self, row: Row, task: str) -> Iterator[str]:
        """Says so if a user's canonical copy of a dataset is not that of the submitted ERM."""
        ours = row.cells[task]
        if ours.entry.origin != "yours" or not ours.entry.dataset.canonical:
            return
        cells = (other.cells_by_task[task] for other in self.rows if task in other.cells_by_task)
        erms = [x for x in cells if x.entry.is_erm and x.entry.dataset == ours.entry.dataset]
        for erm in erms:
            if erm.entry.origin == "submitted" and ours.has_other_bytes_than(erm):
                outcome = "which count as the same data"
                if not ours.is_on_the_data_of(erm):
                    outcome = "so it is compared only with runs on your copy"
                yield f"your copy has the same counts as the baselines' but other bytes, {outcome}"
                return

    def _data_of(self, row: Row) -> str:
        """Names the row's data after the first row that has the same."""

        def is_alike(other: Row) -> bool:
            shared = row.cells_by_task.keys() & other.cells_by_task.keys()
            same = all(
                row.cells_by_task[task].is_on_the_data_of(other.cells_by_task[task])
                for task in shared
            )
            return same and row.is_canonical == other.is_canonical

        first = next(filter(is_alike, self.rows))
        cells = sorted(first.cells_by_task.values(), key=lambda cell: cell.entry.dataset.canonical)
        return "".join(data for cell in cells for data in cell.data.values())


def _is_version(one: Row, other: Row) -> bool:
    ours, theirs = one.entry, other.entry
    same_authors = ours.credit.authors == theirs.credit.authors
    same_code = ours.method.code == theirs.method.code
    return ours.label == theirs.label and (same_authors or same_code)


def _best_first(row: Row) -> tuple[object, ...]:
    """Rows that count as the same, since they are below chance, go by their plain scores."""
    signed = [(_sign(cell.entry.spec), cell) for cell in row.cells.values()]
    ranking = statistics.fmean(sign * estimate(c.series().ranking).mean for sign, c in signed)
    plain = statistics.fmean(sign * cell.score().mean for sign, cell in signed)
    return -len(row.cells), -ranking, -plain, row.entry.name, row.entry.folder


def _sign(spec: DatasetSpec, metric: str | None = None) -> int:
    return 1 if spec.metric(metric or spec.ranking_metric).higher_is_better else -1
