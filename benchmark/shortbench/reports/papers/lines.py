"""The rows and columns of a paper's table, whatever it covers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shortbench.methods.track import Tier
from shortbench.results.series import Series
from shortbench.results.titles import METHOD_TITLES
from shortbench.scoring.intervals import Estimate, Seeds, difference, estimate
from shortbench.submissions.entries import ERM


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    """As a variant is named."""
    tier: Tier
    own: Mapping[str, Series]
    """By dataset."""
    scores: Mapping[str, Mapping[Seeds, float]]
    """By column."""
    gaps: Mapping[str, Estimate]
    """From ERM, by the column that they belong to."""
    remarks: Sequence[str] = ()
    """Why it cannot be taken at face value. A line with any is never in bold."""
    stand_ins: Sequence[str] = ()
    """The columns that hold ERM's runs."""

    @property
    def first(self) -> Series:
        return next(iter(self.own.values()))

    def title(self, given: Mapping[str, str]) -> str:
        """`given` has the user's own titles, for methods or for variants."""
        method = self.first.method.name
        if self.name != method and self.name in given:
            return given[self.name]
        details = self.name.removeprefix(method)[1:].replace(",", ", ")
        if self.name == ERM and self.tier != "blind":
            details = "tuned"
        title = given.get(method) or METHOD_TITLES.get(method, method)
        return f"{title} ({details})" if details else title


@dataclass(frozen=True)
class Column:
    key: str
    """A dataset's name and version, where it holds that dataset's ranking metric."""
    title: str
    higher_is_better: bool = True


def best_in(column: Column, lines: Sequence[Line]) -> list[Line]:
    """The best, and those that a paired interval cannot tell from it."""
    rivals = [
        line
        for line in lines
        if column.key in line.scores and column.key not in line.stand_ins and not line.remarks
    ]
    if len(rivals) < 2:
        return []
    choose = max if column.higher_is_better else min
    top = choose(rivals, key=lambda line: estimate(line.scores[column.key]).mean)

    def tied(line: Line) -> bool:
        paired = difference(top.scores[column.key], line.scores[column.key])
        gap = estimate(paired) if paired else None
        return gap is not None and (gap.mean == 0 or not (gap.low is None or gap.clear_of_zero()))

    return list(filter(tied, rivals))
