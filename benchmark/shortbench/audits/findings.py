"""An audit's result, and its printed form."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import PrivateAttr

from shortbench.audits.gaps import named_values
from shortbench.audits.picture import draw
from shortbench.data.conventions import group_names
from shortbench.data.spec import DatasetSpec
from shortbench.data.split import Split, inputs_of
from shortbench.reports.pictures.examples import Example, one_line
from shortbench.reports.tables import Table, Value, as_text
from shortbench.scoring.intervals import Estimate, percent, span
from shortbench.support.errors import UsageError
from shortbench.support.records import Record

_MOST_SHOWN, _MOST_ATTRIBUTES = 24, 12
_ERRORS_SHOWN, _WIDEST_INPUT = 5, 100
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
    condition: str | None
    """The value with its attribute's name, as in "place = water"."""
    accuracy: Rate | None
    others: Rate | None
    gap: Estimate
    """The second minus the first. The intervals of an audit's gaps hold together."""
    is_shortcut: bool | None

    def __str__(self) -> str:
        scope = f"in the class {self.label}"
        these, those = f"with {self.condition}", "the rest of that class"
        if self.label is None:
            scope = "averaged over the classes"
            these = f"whose combination of class and {self.attribute} was rare in training"
            those = "those with a common combination"
        if self.accuracy is None or self.others is None:
            return f"{scope}, there are {'only' if self.accuracy else 'no'} test examples {these}"
        mean, low, high = (percent(x or 0) for x in (self.gap.mean, self.gap.low, self.gap.high))
        return (
            f"{scope}, accuracy is {self.accuracy.mean:.1%} on the {self.accuracy.count:,} "
            f"examples {these}, and {self.others.mean:.1%} on {those}. That is a gap of {mean} "
            f"points (95% interval: {low} to {high})"
        )


class Difference(Record):
    """One model's accuracy less another's, on the same examples."""

    groups: dict[str, Rate]
    accuracy: Rate

    _titles: dict[str, str] = PrivateAttr({})

    def __str__(self) -> str:
        groups = {self._titles.get(name, name): rate for name, rate in self.groups.items()}
        table = _table("Difference", groups, {"All": self.accuracy}, "+")
        return f"This model's accuracy minus the other's:\n{table}"


class Audit(Record):
    """The result of `sb.audit`. Print it for the accuracy by group and the verdict."""

    format_version: Literal[1] = 1
    dataset: str
    splits: list[str]
    """Those that were audited."""
    accuracy: Rate
    groups: dict[str, Rate]
    """The accuracy in each group, or in each class where the dataset has no groups."""
    worst_group: str
    gaps: list[Gap]
    """Every comparison that was made, the clearest first."""
    shortcut: str | None
    """The attribute that comes first among them."""
    agreeing: Rate | None
    contradicting: Rate | None
    """The accuracy on each side of that attribute, with the classes weighted alike on both."""
    gap: Estimate | None
    """The first minus the second."""
    ruled_out: float | None
    """With the classes pooled, no attribute has a larger gap than this, with 95% confidence."""
    bfr: Rate | None
    """The background-follow rate, where the dataset defines one."""
    relies_on_shortcut: bool | None
    """Whether accuracy depends on an attribute, which may also be a true cause of the label. None
    when the data cannot tell."""
    examples_needed: int | None
    """In that case, the size of group that would do."""
    verdict: str

    _examples: pd.DataFrame = PrivateAttr()
    _data: Any = PrivateAttr()

    @property
    def errors(self) -> pd.DataFrame:
        """The worst group's errors: `split`, `label` and `predicted`. For your own data the index
        is that of your rows, and otherwise the position in the split."""
        wrong = self._wrong()
        names = [_row_name(self._data.split(split), row) for split, row in wrong.index]
        return wrong[["label", "predicted"]].reset_index(0, names=["split", ""]).set_axis(names)

    def picture(self) -> Figure:
        """Draws the accuracy by group, and the first errors in the worst one."""
        titles, wrong = group_titles(self._data.spec), self._wrong()
        groups = {titles[name]: rate for name, rate in _shown(self.groups).items()}
        return draw(self, groups, titles[self.worst_group], len(wrong), self._first_errors(20))

    def _wrong(self) -> pd.DataFrame:
        return self._examples[(self._examples.group == self.worst_group) & ~self._examples.hit]

    def _first_errors(self, count: int) -> list[Example]:
        return [
            Example(inputs_of(self._data.split(split)).shown(row), [error.label, error.predicted])
            for (split, row), error in self._wrong().head(count).iterrows()
        ]

    def against(self, other: "Audit") -> Difference:
        """Returns this model's accuracy minus the other's, by group, with paired intervals."""
        if (self._data.fingerprint, self.splits) != (other._data.fingerprint, other.splits):
            raise UsageError("Two audits can be compared only on the same data and splits.")
        gains = self._examples.hit.astype(int) - other._examples.hit
        by_group = gains.groupby(self._examples.group, observed=True)
        difference = Difference(groups={k: paired(v) for k, v in by_group}, accuracy=paired(gains))
        difference._titles = group_titles(self._data.spec)
        return difference

    def __str__(self) -> str:
        titles = group_titles(self._data.spec)
        totals = {"All": self.accuracy, "Background-follow rate": self.bfr}
        parts = [f"Dataset: {self.dataset}\nSplit:   {' and '.join(self.splits)}"]
        parts.append(_table("Accuracy", {titles[k]: v for k, v in self.groups.items()}, totals))
        parts += [self._attribute_table(), self._error_table()]
        ending = f"Worst group: {titles[self.worst_group]}\n{self.verdict}"
        return "\n\n".join(filter(None, [*parts, ending]))

    def _attribute_table(self) -> str:
        """The most suspect attributes come first."""
        by_attribute: dict[str, list[Gap]] = {}
        for gap in self.gaps:
            by_attribute.setdefault(gap.attribute, []).append(gap)
        # Combinations of attributes are left to the verdict, which names one if it matters.
        alone = [name for name in by_attribute if not _is_combination(name, by_attribute)]
        rows = [_attribute_row(by_attribute[name]) for name in alone[:_MOST_ATTRIBUTES]]
        rows += [[f"… and {len(alone) - len(rows):,} more"]] if len(rows) < len(alone) else []
        header = ["Attribute", "Accuracy depends on it", "Majority − minority groups"]
        header.append("Largest gap within a class")
        return as_text(Table(header, rows, left=2)) if alone[1:] else ""

    def _error_table(self) -> str:
        rows: list[list[Value]] = []
        for (name, row), error in self._wrong().head(_ERRORS_SHOWN).iterrows():
            split = self._data.split(name)
            files = inputs_of(split).file_names()
            shown = files[row] if files else inputs_of(split).shown(row)
            text = one_line(shown, _WIDEST_INPUT) if isinstance(shown, str) else ""
            rows.append([str(_row_name(split, row)), error.label, error.predicted, text])
        header = ["Row", "Label", "Predicted", "Input" if any(row[-1] for row in rows) else ""]
        table = as_text(Table(header, rows, left=4)) if rows else ""
        return table and f"The first errors in the worst group:\n{table}"


def _is_combination(name: str, attributes: Collection[str]) -> bool:
    return ", " in name and all(part in attributes for part in name.split(", "))


def _attribute_row(gaps: Sequence[Gap]) -> list[Value]:
    """Takes one attribute's gaps, with the strongest evidence first."""
    overall = next((span(gap.gap) for gap in gaps if gap.label is None), None)
    within = [gap.gap for gap in gaps if gap.label is not None]
    largest = max([*within, *map(Estimate.negated, within)], key=lambda x: x.mean, default=None)
    return [gaps[0].attribute, _ANSWERS[gaps[0].is_shortcut], overall, largest and span(largest)]


def group_titles(spec: DatasetSpec) -> dict[str, str]:
    """Returns each group's name with the names of its attributes, where the spec has those."""
    if spec.groups and spec.groups == group_names(spec.classes, spec.attributes):
        parts = itertools.product(spec.classes, *spec.attributes.values())
        titles = (
            f"class {label}, {named_values(spec.attributes, values)}" for label, *values in parts
        )
        return dict(zip(spec.groups, titles, strict=True))
    return {name: name for name in spec.groups or spec.classes}


def _row_name(split: Split, row: int) -> Any:
    return row if split.index is None else split.index[row]


def _shown(groups: dict[str, Rate]) -> dict[str, Rate]:
    lowest = sorted(groups, key=lambda name: groups[name].mean)[:_MOST_SHOWN]
    return {name: rate for name, rate in groups.items() if name in lowest}


def _table(title: str, groups: dict[str, Rate], totals: dict[str, Any], sign: str = "") -> str:
    rows: list[list[Value]] = [[k, r.count, span(r, sign)] for k, r in _shown(groups).items()]
    rows.append([f"… and {len(groups) - len(rows):,} higher" if len(rows) < len(groups) else ""])
    rows += [[name, rate.count, span(rate, sign)] for name, rate in totals.items() if rate]
    return as_text(Table(["Group", "Examples", f"{title}, % (95% interval)"], rows))


def paired(gains: pd.Series) -> Rate:
    """With the interval of Bonett and Price (2012), which adds one win and one loss."""
    padded = np.append(gains, [1, -1])
    middle, half = padded.mean(), 1.96 * padded.std() / math.sqrt(len(padded))
    return Rate(
        mean=gains.mean(), low=max(middle - half, -1), high=min(middle + half, 1), count=len(gains)
    )
