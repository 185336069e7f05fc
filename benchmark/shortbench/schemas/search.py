"""What `tune` hands on to `submit`."""

from typing import Any, Literal

from shortbench.schemas.base import Record
from shortbench.schemas.formats import Stored
from shortbench.schemas.run import DatasetInfo
from shortbench.schemas.track import TunedOn


class Trial(Record):
    settings: dict[str, Any]
    """Every `method.*` value, and the `recipe.*` ones that are not the protocol's."""
    score: float | None
    """None if it failed."""


class Search(Record):
    """One call of `tune`."""

    method: str | None
    """None in logs of version 1. Names that differ only in punctuation share a log."""
    dataset: DatasetInfo
    code: str | None
    metric: str
    tuned_on: TunedOn
    trials: list[Trial]
    choice: dict[str, Any]


class SearchLog(Stored):
    """Every search in one folder of the store, oldest first."""

    upgrades = {2: lambda log: log | {"searches": [{**s, "method": None} for s in log["searches"]]}}
    sealed_since = 2

    format_version: Literal[2] = 2
    searches: list[Search] = []
