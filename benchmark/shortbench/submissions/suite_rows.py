"""A method's entries on the tasks of a suite, as one row with one score."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shortbench.data.spec import DatasetSpec
from shortbench.data.suites import Suite, tasks_of
from shortbench.methods.access import check_available
from shortbench.methods.space import TRIALS
from shortbench.methods.track import Tier, Track, tuning_level
from shortbench.scoring.intervals import Estimate, Seeds, difference, estimate, independent
from shortbench.submissions.entries import Entry
from shortbench.support.errors import InapplicableError


@dataclass(frozen=True, eq=False)
class SuiteRow:
    suite: Suite
    own: Mapping[str, Entry]
    """By task."""
    stand_ins: Mapping[str, Entry]
    """ERM's, on the tasks where the method cannot run."""
    erm: "SuiteRow | None" = None
    """The row that it is set against."""

    @property
    def first(self) -> Entry:
        return next(iter(self.own.values()))

    @property
    def name(self) -> str:
        return self.first.name

    @property
    def tier(self) -> Tier:
        return self.first.tier

    def is_a_version_of(self, other: "SuiteRow") -> bool:
        mine, theirs = self.first.submission, other.first.submission
        same = (
            mine.credit.authors == theirs.credit.authors or mine.method.code == theirs.method.code
        )
        return same and (self.name, self.tier) == (other.name, other.tier)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        known = {**self.stand_ins, **self.own}
        return {task: known[task] for task in self.suite.tasks if task in known}

    def by_seed(self, tasks: Iterable[str]) -> dict[Seeds, float]:
        """The mean of the tasks' first seeds, that of their second seeds, and so on."""
        series = (self.entries[task] for task in tasks)
        columns = (independent(own.values(own.reported())) for own in series)
        return {(k, 0): statistics.fmean(row) for k, row in enumerate(zip(*columns, strict=False))}

    @cached_property
    def score(self) -> Estimate:
        return estimate(self.by_seed(self.entries))

    def minus(self, other: "SuiteRow | None", tasks: Sequence[str] = ()) -> Estimate | None:
        """Paired by seed, on `tasks` or on all its own. None unless `other` has the same data."""
        tasks = tasks or list(self.entries)
        if other is None or not all(
            task in other.entries and self.entries[task].is_on_the_data_of(other.entries[task])
            for task in tasks
        ):
            return None
        return estimate(difference(self.by_seed(tasks), other.by_seed(tasks)))

    def remarks(self, task: str) -> list[str]:
        entry = self.entries[task]
        first = "it cannot run here, so ERM stands in" if task in self.stand_ins else entry.deaths()
        return list(filter(None, [first, "collapsed to chance" if entry.collapsed else ""]))

    @cached_property
    def reasons_unranked(self) -> list[str]:
        entries, reasons = self.own.values(), []
        if missing := [task for task in self.suite.tasks if task not in self.entries]:
            reasons.append(f"without {', '.join(missing)}")
        if len({entry.method.code for entry in entries}) > 1:
            reasons.append("other code on some tasks")
        values = [{k: v for k, v in e.defaults.items() if v is not None} for e in entries]
        if any(own.get(k, v) != v for own in values for other in values for k, v in other.items()):
            reasons.append("other defaults on some tasks")
        if any(entry.recipe.finetune for entry in entries):
            reasons.append("fine-tuned")
        if not all(entry.dataset.canonical for entry in entries):
            reasons.append("non-canonical data")
        return list(dict.fromkeys([*reasons, *(r for e in entries for r in e.reasons_unranked)]))

    @cached_property
    def saw(self) -> str:
        """All its side information, and any tuning beyond the standard search."""
        tunings = [entry.submission.tuning for entry in self.own.values()]
        on = tuning_level(*(tuning.on for tuning in tunings))
        uses = {use for entry in self.own.values() for use in entry.uses}
        parts = [str(Track.of(uses, None, "nothing", self.first.recipe))]
        if any(entry.select for entry in self.own.values()):
            parts.append("a member was selected for it")
        if by_hand := sorted({name for e in self.own.values() for name in e.set_by_hand}):
            parts.append(f"{', '.join(by_hand)} set by hand")
        if more := sum(max(tuning.trials - TRIALS, 0) for tuning in tunings):
            parts.append(f"{more} further trials")
        if tuned := [task for task, e in self.own.items() if e.submission.tuning.by_hand]:
            parts.append(f"tuned by hand for {', '.join(tuned)}, on at most {on}")
        return "; ".join(parts)


def rivals_of(row: SuiteRow, board: Sequence[SuiteRow]) -> list[SuiteRow]:
    """The others in its table: the tier's ranked rows on the same data, and its ERM."""
    others = [other for other in board if other.tier == row.tier and not other.reasons_unranked]
    if row.erm and not any(other.first.is_erm for other in others):
        others.append(row.erm)
    return [other for other in others if row.minus(other) and not row.is_a_version_of(other)]


def suite_rows(
    suite: Suite, entries: Iterable[Entry], others: Sequence[SuiteRow] = ()
) -> list[SuiteRow]:
    """Best first. ERM comes from among the entries, or else from `others`."""
    groups: dict[tuple[str, Tier, str], dict[str, Entry]] = {}
    for entry in entries:
        if (own := entry.submission.in_suite) and own.suite == suite.id:
            key = own.entry, own.tier, entry.submission.credit.authors
            groups.setdefault(key, {})[entry.spec.id] = entry
    rows = [SuiteRow(suite, own, {}) for _, own in sorted(groups.items())]
    rows = [_with_erm(row, [*rows, *others]) for row in rows]
    return sorted(rows, key=lambda row: -row.score.mean)


def _with_erm(row: SuiteRow, candidates: Sequence[SuiteRow]) -> SuiteRow:
    erm = erm_among(candidates, row)
    lacking = {
        s.id for s in tasks_of(row.suite) if s.id not in row.own and _cannot_run(row.first, s)
    }
    stand_ins = {task: entry for task, entry in erm.own.items() if task in lacking} if erm else {}
    return replace(row, stand_ins=stand_ins, erm=erm)


def erm_among(candidates: Sequence[SuiteRow], row: SuiteRow) -> SuiteRow | None:
    """The blind one for a blind row, and the tuned one for the others."""
    usable = (
        erm
        for erm in candidates
        if erm.tier == ("blind" if row.tier == "blind" else "validated")
        and all(entry.is_erm and not entry.reasons_unranked for entry in erm.own.values())
        and row.minus(erm, list(row.own)) is not None
    )
    return max(usable, key=lambda erm: len(erm.own), default=None)


def _cannot_run(entry: Entry, spec: DatasetSpec) -> bool:
    try:
        check_available(spec, entry.uses, entry.name)
    except InapplicableError:
        return True
    in_suite = entry.submission.in_suite
    return spec.recipe.frozen and in_suite is not None and in_suite.needs_pixels
