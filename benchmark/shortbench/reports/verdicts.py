"""Wording a verdict, and listing what it could not measure."""

from collections.abc import Iterator

from shortbench.reports.marks import RECORDED_MEANING
from shortbench.results.board import Verdict, verdict_of
from shortbench.results.entry import Entry
from shortbench.results.gains import Gain
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import first_few


def verdict_text(name: str, rival: str, gain: Gain, verdict: Verdict, where: str = "") -> str:
    """Gives the plain gain, and the ranking score's too where the two say different things."""
    if verdict == "too few seeds":
        return "One run gives no interval, and so no verdict. Use more seeds."
    whom = f"{rival} on {where}" if where else rival
    if verdict == "not judged":
        return f"{name} minus {whom}: {gain.signed()} points. {RECORDED_MEANING}"
    if verdict == "no better than chance":
        return (
            f"{name} is not clearly above chance, though it leads {whom}: {gain.signed()} points."
        )
    sentence = f"{name} shows no clear difference from {whom}"
    if verdict != "no clear difference":
        sentence = f"{name} {'beats' if verdict == 'better' else 'is worse than'} {whom}"
    elif gain.ranking.clear_of_zero():
        sentence = f"{name} is within half a point of {whom}"
    if not is_contradicted(gain):
        clipped = f" in the mean score, and {gain.ranking.signed()} in the ranking score"
        differs = gain.signed() != gain.ranking.signed()
        return f"{sentence}: {gain.signed()} points{clipped if differs else ''}."
    sides = zip((name, rival), gain.scores, gain.ranking.scores, strict=True)
    low = [who for who, plain, ranking in sides if plain < ranking]
    return (
        f"{sentence}: {gain.ranking.signed()} points in the ranking score, which counts runs below "
        f"chance as chance ({' and '.join(low)} had some). Without that rule, the difference is "
        f"{gain.signed()}."
    )


def is_contradicted(gain: Gain) -> bool:
    """Says whether the plain gain alone would get another verdict."""
    return verdict_of(Estimate(mean=gain.mean, low=gain.low, high=gain.high)) != verdict_of(gain)


def limits_of(entry: Entry) -> Iterator[str]:
    """Yields what a verdict on this entry's dataset cannot cover."""
    spec, missing = entry.spec, entry.observed.missing_groups
    if missing:
        names = "; ".join(first_few([spec.groups[group] for group in missing]))
        total = len(spec.metric(spec.ranking_metric).groups)
        yield f"the test set lacks {len(missing)} of the {total} groups ({names})"
    if not (spec.sources or spec.groups or spec.splits_for("ood_val", "test")[1:]):
        yield (
            "the data names no attribute and no shifted split, so its score cannot show "
            "robustness to a shortcut"
        )
