"""What `tune` hands on to `submit`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from shortbench.data.spec import DatasetInfo
from shortbench.methods.space import MOST_DIMENSIONS, Dimension
from shortbench.methods.track import Select, TunedOn
from shortbench.support.formats import Stored
from shortbench.support.records import Record


class Trial(Record):
    settings: dict[str, Any]
    """Every `method.*` value, and the `recipe.*` ones that are not the protocol's."""
    score: float | None
    """None if it failed."""
    selected_score: float | None = None
    """In the standard search, that of an ensemble's selected member."""
    dead_members: int = 0


class Search(Record):
    """One call of `tune`."""

    method: str | None
    """None in logs of version 1. Names that differ only in punctuation share a log."""
    dataset: DatasetInfo
    code: str | None
    metric: str
    tuned_on: TunedOn
    trials: list[Trial] = Field(min_length=1)
    choice: dict[str, Any]
    select: Select | None = None
    """Whether the standard search chose the selected member over the average."""
    space: Annotated[list[Dimension], Field(max_length=MOST_DIMENSIONS)] | None = None
    """That of the standard search. None for a grid."""


def searched_keys(search: Search | None) -> list[str]:
    """The settings that the standard search varied: none for a grid, or without a search."""
    return [own.key for own in search.space or ()] if search else []


def best_trial(
    trials: Sequence[Trial], higher_is_better: bool
) -> tuple[Trial, Select | None] | None:
    """And whether by its selected member. A tie goes to the average, and then to the earlier."""
    options: list[tuple[float | None, Trial, Select | None]] = [(t.score, t, None) for t in trials]
    options += [(trial.selected_score, trial, "ood_validation") for trial in trials]
    finished = [(score, trial, select) for score, trial, select in options if score is not None]
    if not finished:
        return None
    return (max if higher_is_better else min)(finished, key=lambda option: option[0])[1:]


class SearchLog(Stored):
    """Every search in one folder of the store, oldest first."""

    upgrades = {2: lambda log: log | {"searches": [{**s, "method": None} for s in log["searches"]]}}
    sealed_since = 2

    format_version: Literal[2] = 2
    searches: list[Search] = []
