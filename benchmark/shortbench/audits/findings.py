"""What an audit found, and how it reads."""

from typing import Any, Literal

from matplotlib.figure import Figure
from pydantic import PrivateAttr

from shortbench.reports.pictures.examples import example_grid
from shortbench.reports.tables import Table, Value, as_text
from shortbench.scoring.intervals import Estimate
from shortbench.support.records import Record

FEWEST = 20
"""Examples on each side of the shortcut, for any verdict."""
RELIES_ABOVE = 0.05
CLEAR_WITHIN = 0.10


class Rate(Estimate):
    """A share of `count` examples, with Wilson's 95% interval."""

    count: int


class Audit(Record):
    """What `sb.audit` returns. Print it for a table and the verdict."""

    format_version: Literal[1] = 1
    dataset: str
    splits: list[str]
    """Those that were audited."""
    accuracy: Rate
    groups: dict[str, Rate]
    """The accuracy in each group, or in each class where the dataset has no groups."""
    worst_group: str
    shortcut: str | None
    """The metadata column that was taken for the shortcut."""
    agreeing: Rate | None
    contradicting: Rate | None
    """The accuracy on each side of the shortcut, with the classes weighted alike on both."""
    gap: Estimate | None
    """The first less the second."""
    bfr: Rate | None
    """The background-follow rate, where the dataset defines one."""
    relies_on_shortcut: bool | None
    """None when the data cannot tell."""
    verdict: str

    _errors: Any = PrivateAttr(default=list)

    def picture(self) -> Figure:
        """Draws the first errors in the worst group."""
        errors, worst = self._errors(), self.groups[self.worst_group]
        wrong = round((1 - worst.mean) * worst.count)
        rows = [errors[start : start + 10] for start in range(0, len(errors), 10)] or [[]]
        title = f"{self.worst_group}: {wrong:,} errors in {worst.count:,} (label → prediction)"
        return example_grid(title, [("", row) for row in rows])

    def __str__(self) -> str:
        def row(name: str, rate: Rate) -> list[Value]:
            return [name, rate.count, f"{100 * rate.mean:.1f}", span(rate)]

        sides = {
            "Agree with the shortcut": self.agreeing,
            "Contradict it": self.contradicting,
            "Background-follow rate": self.bfr,
        }
        rows = [row(name, rate) for name, rate in self.groups.items()]
        rows += [[""] * 4, row("All", self.accuracy)]
        rows += [row(name, rate) for name, rate in sides.items() if rate]
        table = as_text(Table(["Accuracy", "Images", "Percent", "95% interval"], rows))
        column = f"; the shortcut is the column {self.shortcut}" if self.shortcut else ""
        heading = f"{self.dataset}, {' and '.join(self.splits)}{column}"
        return f"{heading}\n\n{table}\n\nWorst group: {self.worst_group}\n{self.verdict}"


def span(estimate: Estimate) -> str:
    return " to ".join(f"{100 * (end or 0):z.1f}" for end in (estimate.low, estimate.high))


def judge(gap: Estimate | None, counts: tuple[int, int] | None) -> tuple[bool | None, str]:
    """`counts` has the examples on each side, or is None where no shortcut is known."""
    unsure = "The data cannot tell whether the model relies on a shortcut"
    if counts is None:
        return None, f"{unsure}: no group or metadata column goes with the training labels."
    if gap is None or gap.low is None or gap.high is None or min(counts) < FEWEST:
        return None, (
            f"{unsure}: {counts[0]:,} images agree with it and {counts[1]:,} contradict it, in the "
            f"classes that have both. Each side needs {FEWEST}."
        )
    measured = f"the gap in accuracy is {100 * gap.mean:z.1f} points ({span(gap)})"
    if gap.low > RELIES_ABOVE:
        return True, f"The model relies on the shortcut: {measured}."
    if gap.high < -RELIES_ABOVE:
        return True, f"The model reads the shortcut backwards: {measured}."
    if max(-gap.low, gap.high) < CLEAR_WITHIN:
        return False, f"The model does not rely on this shortcut: {measured}."
    return None, f"{unsure}: {measured}. More test images would narrow that."
