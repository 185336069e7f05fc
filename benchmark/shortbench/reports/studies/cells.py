"""A store's runs, grouped by all but their seeds."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from shortbench.data.changes import parameter_changes, recipe_settings
from shortbench.data.spec import DatasetSpec
from shortbench.results.current import by_configuration
from shortbench.results.series import Series
from shortbench.results.submission import RunScores
from shortbench.runs.stored import Run, outdated
from shortbench.scoring.intervals import Estimate, Seeds
from shortbench.support.settings import setting_text

Interval = Callable[[Mapping[Seeds, float]], Estimate]

FITTED = 0.9
"""The thesis counts a predictor with a lower ID accuracy as having failed to fit."""


@dataclass(frozen=True, eq=False)
class Cell(Series):
    settings: Mapping[str, Any]
    members: int
    outdated: str
    interval: Interval
    swept: Collection[str] = ()
    """The settings that its label names even at their defaults."""
    fitted_only: bool = False

    @property
    def parameters(self) -> int | None:
        return next(iter(self.runs.values())).parameters

    @property
    def sizes(self) -> list[int]:
        """The numbers of first members that have scores."""
        return sorted({self.members, *(2**k for k in range(self.members.bit_length()))})

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The settings that are not the defaults."""
        keys = [f"method.{name}" for name in self.method.changed]
        keys += [f"dataset.{k}" for k in parameter_changes(self.spec, self.dataset.parameters)]
        keys += [f"recipe.{name}" for name in recipe_settings(self.spec, self.recipe)]
        return {key: self.settings[key] for key in keys}

    def label(self, *without: str) -> str:
        changes = [
            setting_text(key.removeprefix("method."), value)
            for key, value in self.settings.items()
            if key not in without
            and (key in self.changes or (key in self.swept and value is not None))
        ]
        marks = ["selected"] * bool(self.select)
        marks += ["non-canonical"] * (not self.dataset.canonical)
        marks += [self.outdated] if self.outdated else []
        return ", ".join([self.method.name, *changes, *marks])

    def values(self, metric: str, size: int | None = None) -> dict[Seeds, float]:
        """Of the first `size` members, or of all. Runs without that score are left out."""

        def at(name: str, run: RunScores) -> float | None:
            whole = run.metrics.get(name) if size in (None, self.members) else None
            return run.metrics.get(f"{name}@{size}", whole)

        return {
            seeds: value
            for seeds, run in self.runs.items()
            if (value := at(metric, run)) is not None
            and not (self.fitted_only and (at("id_accuracy", run) or 0) < FITTED)
        }

    def estimate(self, values: Mapping[Seeds, float]) -> Estimate | None:
        return self.interval(values) if values else None

    def fitted(self) -> "Cell":
        return replace(self, fitted_only=True)


def cells_of(spec: DatasetSpec, runs: Iterable[Run], interval: Interval) -> list[Cell]:
    cells = [
        Cell.of(
            spec,
            own,
            settings=own[0].record.setup.settings(),
            members=min(run.record.members for run in own),
            outdated=outdated(own[0]),
            interval=interval,
        )
        for own in by_configuration(runs)
    ]
    keys = sorted({key for cell in cells for key in cell.changes}, reverse=True)
    swept = {k for k in keys if len({str(c.changes[k]) for c in cells if k in c.changes}) > 1}
    cells.sort(key=lambda c: (c.method.name, [order(c.settings.get(key)) for key in keys]))
    return [replace(cell, swept=swept) for cell in cells]


def series_over(key: str, cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """By label: the cells that differ in the setting `key` alone, in its order."""
    series: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if key in cell.settings):
        series.setdefault(cell.label(key), []).append(cell)
    return {k: sorted(own, key=lambda c: order(c.settings[key])) for k, own in series.items()}


def order(value: Any) -> tuple[float, str]:
    """What is not set, then numbers by size, then all else as text."""
    if value is None:
        return -math.inf, ""
    return (value, "") if type(value) in (int, float) else (math.inf, str(value))
