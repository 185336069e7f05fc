"""What an audit found, and how it reads."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import PrivateAttr

from shortbench.audits.picture import draw
from shortbench.reports.tables import Table, Value, as_text
from shortbench.scoring.intervals import Estimate
from shortbench.support.errors import UsageError
from shortbench.support.records import Record

_MOST_SHOWN = 24
_ANSWERS = {True: "yes", False: "no", None: "cannot tell"}


class Rate(Estimate):
    """A share of `count` examples, or the difference of two, with its 95% interval."""

    count: int


class Gap(Record):
    """The accuracy on some examples, and on the others of their class."""

    attribute: str
    label: str | None
    value: str | None
    """Both are None where it pools the classes: it then has the examples that contradict training,
    and `others` has those that agree with it."""
    accuracy: Rate | None
    others: Rate | None
    gap: Estimate
    """The second less the first. The intervals of an audit's gaps hold together."""
    is_shortcut: bool | None

    def __str__(self) -> str:
        these = f"of the class {self.label} with {self.attribute} = {self.value}"
        those = "the rest of that class"
        if self.label is None:
            these, those = f"whose {self.attribute} goes against training", "those that go with it"
        if self.accuracy is None or self.others is None:
            return f"there are {'only' if self.accuracy else 'no'} test examples {these}"
        return (
            f"it gets {self.accuracy.mean:.1%} of the {self.accuracy.count:,} examples {these}, "
            f"and {self.others.mean:.1%} of {those}: a gap of {span(self.gap)} points"
        )


class Difference(Record):
    """One model's accuracy less another's, on the same examples."""

    groups: dict[str, Rate]
    accuracy: Rate

    def __str__(self) -> str:
        return _table("Difference", self.groups, {"All": self.accuracy}, "+")


class Audit(Record):
    """What `sb.audit` returns. Print it for the tables and the verdict."""

    format_version: Literal[1] = 1
    dataset: str
    splits: list[str]
    """Those that were audited."""
    accuracy: Rate
    groups: dict[str, Rate]
    """The accuracy in each group, or in each class where the dataset has no groups."""
    worst_group: str
    gaps: list[Gap]
    """Every comparison that was made, the most telling first."""
    shortcut: str | None
    """The attribute that comes first among them."""
    agreeing: Rate | None
    contradicting: Rate | None
    """The accuracy on each side of that attribute, with the classes weighted alike on both."""
    gap: Estimate | None
    """The first less the second."""
    bfr: Rate | None
    """The background-follow rate, where the dataset defines one."""
    relies_on_shortcut: bool | None
    """None when the data cannot tell."""
    examples_needed: int | None
    """In that case, the size of group that would do."""
    verdict: str

    _examples: pd.DataFrame = PrivateAttr()
    _data: Any = PrivateAttr()

    def picture(self) -> Figure:
        """Draws the accuracy by group and, for images, the first errors in the worst one."""
        return draw(self, _shown(self.groups), self._data, self._examples)

    def against(self, other: "Audit") -> Difference:
        """Returns this model's accuracy less the other's, by group, with paired intervals."""
        if (self._data.fingerprint, self.splits) != (other._data.fingerprint, other.splits):
            raise UsageError("Two audits can be compared only on the same data and splits.")
        gains = self._examples.hit.astype(int) - other._examples.hit
        groups = {name: paired(each) for name, each in gains.groupby(self._examples.group)}
        return Difference(groups={k: groups[k] for k in self.groups}, accuracy=paired(gains))

    def __str__(self) -> str:
        totals = {"All": self.accuracy, "Background-follow rate": self.bfr}
        parts = [f"{self.dataset}, {' and '.join(self.splits)}"]
        parts.append(_table("Accuracy", self.groups, totals))
        leading = {gap.attribute: gap for gap in reversed(self.gaps)}
        if len(leading) > 1:
            rows = [[name, _ANSWERS[g.is_shortcut], span(g.gap)] for name, g in leading.items()]
            parts.append(as_text(Table(["Attribute", "Shortcut", "Gap"], sorted(rows), left=2)))
        return "\n\n".join([*parts, f"Worst group: {self.worst_group}\n{self.verdict}"])


def span(estimate: Estimate, sign: str = "") -> str:
    mean, low, high = (100 * (part or 0) for part in (estimate.mean, estimate.low, estimate.high))
    return f"{mean:{sign}z.1f} ({low:z.1f} to {high:z.1f})"


def _shown(groups: dict[str, Rate]) -> dict[str, Rate]:
    lowest = sorted(groups, key=lambda name: groups[name].mean)[:_MOST_SHOWN]
    return {name: rate for name, rate in groups.items() if name in lowest}


def _table(title: str, groups: dict[str, Rate], totals: dict[str, Any], sign: str = "") -> str:
    rows: list[list[Value]] = [[k, r.count, span(r, sign)] for k, r in _shown(groups).items()]
    rows.append([f"… and {len(groups) - len(rows):,} higher" if len(rows) < len(groups) else ""])
    rows += [[name, rate.count, span(rate, sign)] for name, rate in totals.items() if rate]
    return as_text(Table([title, "Examples", "Percent (95% interval)"], rows))


def paired(gains: pd.Series) -> Rate:
    """With the interval of Bonett and Price (2012), which adds one win and one loss."""
    padded = np.append(gains, [1, -1])
    middle, half = padded.mean(), 1.96 * padded.std() / math.sqrt(len(padded))
    return Rate(
        mean=gains.mean(), low=max(middle - half, -1), high=min(middle + half, 1), count=len(gains)
    )
