"""Wording an audit's verdict from its accuracy gaps."""

import math
from collections.abc import Sequence

from shortbench.audits.findings import Gap

_MOST_NAMED = 5


def largest_possible(gaps: Sequence[Gap]) -> float | None:
    """Returns the largest gap, of either sign, that any of these intervals allows."""
    return max((max(-(x.gap.low or 0), x.gap.high or 0) for x in gaps), default=None)


def verdict_on(
    gaps: Sequence[Gap], attributes: Sequence[str], needed: int | None
) -> tuple[bool | None, str]:
    """Returns whether accuracy depends on an attribute, and the verdict. The first gap is the
    clearest, and `needed` is the size of group that would settle the others."""
    if not gaps:
        return None, (
            "The data cannot tell whether the model relies on a shortcut: it records no attribute "
            "or group."
        )
    first = gaps[0]
    evidence = str(first)[0].upper() + str(first)[1:]
    if first.is_shortcut:
        others = [x.attribute for x in gaps if x.is_shortcut and x.attribute in attributes]
        others = [name for name in dict.fromkeys(others) if name != first.attribute]
        also = f" It also depends on {_listed(others, 'and')}." if others else ""
        return True, (
            f"The model's accuracy depends on {first.attribute}. {evidence}.{also} This suggests "
            "a shortcut, unless the attribute really causes the label."
        )
    if not needed:
        return False, (
            f"No dependence on {_listed(attributes, 'or')} was found. Within each "
            f"class, any gap in accuracy is at most {_points(gaps)} points, with 95% confidence."
        )
    enough = f"To decide, each group that is compared would need about {needed:,} test examples."
    pooled = [gap for gap in gaps if gap.label is None]
    if not pooled:
        return None, (
            f"The data cannot tell whether accuracy depends on an attribute: {first}. {enough}"
        )
    return None, (
        f"Inconclusive for {first.attribute}: the test set is too small. Between majority and "
        f"minority groups, the accuracy gap could be up to {_points(pooled)} points. "
        f"{evidence}. {enough}"
    )


def _points(gaps: Sequence[Gap]) -> str:
    """It is rounded up, so that it claims no more than is known."""
    return f"{math.ceil(1000 * (largest_possible(gaps) or 0)) / 10:.1f}"


def _listed(names: Sequence[str], joiner: str) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} other attributes"]
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if names[1:] else names[0]
