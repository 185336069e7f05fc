"""Who is ranked beside whom on one dataset, and in what order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from shortbench.data.spec import DatasetSpec, chance
from shortbench.methods.track import Tier
from shortbench.results.series import ranks_any_copy
from shortbench.scoring.intervals import Estimate
from shortbench.submissions.entries import Entry

TIERS: tuple[Tier, ...] = get_args(Tier)


@dataclass(frozen=True)
class Ranking:
    """Entries in the same tier and on the same data, best first."""

    tier: Tier
    data_label: str
    """Empty for the usual data."""
    entries: list[Entry]
    erm: Entry | None
    """The one that they are set against, which may be of another tier."""

    @property
    def title(self) -> str:
        finetuned = ", fine-tuned" if self.entries[0].recipe.finetune else ""
        return (
            self.tier.capitalize()
            + finetuned
            + (f" ({self.data_label})" if self.data_label else "")
        )

    @property
    def tied(self) -> list[Entry]:
        """The first, and those that cannot be separated from it."""
        return [entry for entry in self.entries if not self.entries[0].minus(entry).clear_of_zero()]

    @property
    def unbeaten(self) -> str:
        return self._unbeaten_by(self.entries)

    @property
    def winner(self) -> Entry | None:
        """The best of those that clearly beat both ERM and chance."""
        return next((entry for entry in self.entries if not self._unbeaten_by([entry])), None)

    def _unbeaten_by(self, entries: Sequence[Entry]) -> str:
        spec = entries[0].spec
        gaps = ((e.score(), e.minus(self.erm) if self.erm else None) for e in entries)
        return what_stands(gaps, chance(spec), spec.metric(spec.ranking_metric).higher_is_better)


def what_stands(
    scores: Iterable[tuple[Estimate, Estimate | None]], level: float, higher_is_better: bool = True
) -> str:
    """Which of ERM and chance no entry clearly beats, if either. Each entry has its score, and its
    difference from ERM where that is known."""

    def beats(estimate: Estimate, level: float) -> bool:
        if estimate.low is None or estimate.high is None:
            return False
        return estimate.low > level if higher_is_better else estimate.high < level

    above_chance = [gap for score, gap in scores if beats(score, level)]
    if not above_chance:
        return "chance"
    return "" if any(gap is None or beats(gap, 0) for gap in above_chance) else "ERM"


class Standings:
    """Of one version of a dataset."""

    def __init__(self, spec: DatasetSpec, entries: Sequence[Entry]) -> None:
        self.spec, entries = spec, _without_twins(entries)
        self._erms = [entry for entry in entries if entry.is_erm]
        self.ceilings = [entry for entry in entries if entry.ceiling]
        others = (entry for entry in entries if entry.reasons_unranked and not entry.ceiling)
        self.unranked = sorted(others, key=lambda e: (e.name, e.folder))
        groups: dict[tuple[bool, str, bool, int], list[Entry]] = {}
        for entry in sorted(entries, key=lambda e: (e.best_first(), e.name, e.folder)):
            if not entry.reasons_unranked:
                place = entry.recipe.finetune, TIERS.index(entry.tier)
                groups.setdefault((not entry.dataset.canonical, _data(entry), *place), []).append(
                    entry
                )
        # Where a spec pins no fingerprints, even canonical data can differ between machines.
        ambiguous = len({data for strayed, data, *_ in groups if not strayed}) > 1
        self.rankings = []
        for (strayed, data, _, tier), members in sorted(groups.items()):
            label = f"non-canonical data {data[:8]}" if strayed else f"data {data[:8]}"
            erm = self.erm_for(members[0])
            self.rankings.append(
                Ranking(TIERS[tier], label if strayed or ambiguous else "", members, erm)
            )

    def erm_for(self, entry: Entry) -> Entry | None:
        """One with all the entry's data and seeds: the tuned one, unless the entry is blind."""

        def preference(erm: Entry) -> tuple[object, ...]:
            other_tier = (erm.tier == "blind") != (entry.tier == "blind")
            return len(erm.reasons_unranked), other_tier, not erm.submission.search, erm.folder

        usable = (
            erm
            for erm in self._erms
            if entry.runs.keys() <= erm.runs.keys()
            and entry.is_on_the_data_of(erm)
            and erm.recipe.finetune == entry.recipe.finetune
        )
        return min(usable, key=preference, default=None)

    def against_erm(self, entry: Entry) -> Estimate | None:
        erm = self.erm_for(entry)
        return None if erm is None or erm is entry else entry.minus(erm)

    def ceiling_for(self, ranking: Ranking) -> Entry | None:
        first = ranking.entries[0]
        alike = (e for e in self.ceilings if e.dataset.canonical == first.dataset.canonical)
        return None if first.recipe.finetune else next(alike, None)


def _without_twins(entries: Sequence[Entry]) -> list[Entry]:
    """`submit` and `benchmark --submit` can both have entered the same runs."""

    def runs_of(entry: Entry) -> str:
        return entry.submission.model_dump_json(
            include={"credit", "dataset", "method", "select", "tuning", "recipe"}
        )

    in_suites = {runs_of(entry) for entry in entries if entry.submission.in_suite}
    return [e for e in entries if e.submission.in_suite or runs_of(e) not in in_suites]


def _data(entry: Entry) -> str:
    if ranks_any_copy(entry.spec) and entry.dataset.canonical:
        return ""
    return "".join(entry.fingerprints[seed] for seed in sorted(entry.fingerprints))


def standings(entries: Sequence[Entry]) -> list[Standings]:
    specs = {(entry.spec.name, entry.spec.version): entry.spec for entry in entries}
    return [
        Standings(spec, [entry for entry in entries if entry.spec is spec])
        for _, spec in sorted(specs.items())
    ]
