"""A row of a board: one method's cells, and the ERM that it is set against."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shortbench.data.spec import DatasetSpec
from shortbench.data.suites import GroupSizes
from shortbench.results.cells import Cell, Series
from shortbench.results.entry import ERM, Entry
from shortbench.results.exposure import (
    Tier,
    particulars,
    side_information,
    strongest_tuning,
    tier_text,
    uses_of_test_data,
)
from shortbench.results.gains import Difference, Gain, Score, gain_of, mean_difference, score_of

Tasks = str | Sequence[str] | None
"""One task, or the mean of some, or with None the mean of all."""


@dataclass(frozen=True, eq=False)
class Row:
    suite: Sequence[DatasetSpec]
    cells_by_task: Mapping[str, Cell]
    """The method's cells, by task."""
    references: Mapping[str, Cell] = field(default_factory=dict)
    """The ERM that it is set against, on each task that has one."""
    balanced: Mapping[str, Cell] = field(default_factory=dict)
    """The same of `class_balanced`."""
    control_specs: Sequence[DatasetSpec] = ()
    controls: "Row | None" = None
    """The same method on those controls, if it has run on any."""

    @property
    def entry(self) -> Entry:
        """The entry on its first task, which speaks for what all have in common."""
        return next(iter(self.cells_by_task.values())).entry

    @property
    def tier(self) -> Tier:
        return self.entry.exposure.tier

    @cached_property
    def erm_fallback_tasks(self) -> list[str]:
        """The tasks on which the method cannot run, and has ERM's runs."""
        return [task for task in self.references if task not in self.cells_by_task]

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """Its own cells and its stand-ins, in the suite's order."""
        known = {**self.references, **self.cells_by_task}
        return {spec.id: known[spec.id] for spec in self.suite if spec.id in known}

    @cached_property
    def erm(self) -> "Row | None":
        if not self.references:
            return None
        return replace(
            self,
            cells_by_task=self.references,
            controls=self.controls.erm if self.controls else None,
        )

    @cached_property
    def class_balanced(self) -> "Row | None":
        return Row(self.suite, self.balanced, self.references) if self.balanced else None

    def erm_title(self, task: str | None = None) -> str:
        """Says which ERM it is set against."""
        erms = [self.references[name].entry for name in self._tasks(task)]
        if searches := erms[0].per_seed_searches:
            return "ERM tuned without group labels" if searches.rule == "blind" else "tuned ERM"
        chosen = all(erm.search for erm in erms)
        return "ERM tuned by a single search" if chosen else "ERM with its defaults"

    def lacking(self, baseline: str) -> list[str]:
        """Returns the datasets on which it needs `ERM` or `CLASS_BALANCED`, and has none."""
        found = self.references if baseline == ERM else self.balanced
        needed = (
            s.id for s in self.suite if s.id in self.cells_by_task or self.entry.cannot_run_on(s)
        )
        on_controls = self.controls.lacking(ERM) if self.controls and baseline == ERM else []
        return [task for task in needed if task not in found] + on_controls

    def has(self, task: str | None = None, metric: str | None = None) -> bool:
        """Says whether it has a score on that task, or on all."""
        if task is None:
            return len(self.cells) == len(self.suite)
        return task in self.cells and self.cells[task].has(metric)

    def score(self, task: Tasks = None, metric: str | None = None) -> Score:
        return score_of([self._series(name, metric) for name in self._tasks(task)])

    def pairs_with(self, other: "Row", task: Tasks = None, metric: str | None = None) -> bool:
        """Says whether the two have the same data there, and some seeds in common."""
        return all(
            other.has(name, metric)
            and self.cells[name].is_on_the_data_of(other.cells[name])
            and self.cells[name].runs.keys() & other.cells[name].runs.keys()
            for name in self._tasks(task)
        )

    def minus(
        self, other: "Row | None", task: Tasks = None, metric: str | None = None
    ) -> Gain | None:
        """Returns the difference, or None unless the two can be paired."""
        if other is None or not self.pairs_with(other, task, metric):
            return None
        return gain_of(
            [(self._series(t, metric), other._series(t, metric)) for t in self._tasks(task)]
        )

    def is_its_erm(self, task: Tasks = None) -> bool:
        return all(self.references.get(name) is self.cells[name] for name in self._tasks(task))

    def gain(self, task: Tasks = None, metric: str | None = None) -> Gain | None:
        """Returns its difference from ERM, or None if it is that ERM or there is none."""
        return None if self.is_its_erm(task) else self.minus(self.erm, task, metric)

    @cached_property
    def control_cost(self) -> Gain | None:
        """ERM's mean on the controls, less its own."""
        erm = self.controls and self.controls.erm
        return erm.minus(self.controls) if erm and not self._missing_controls else None

    @property
    def _missing_controls(self) -> list[str]:
        has = self.controls.cells if self.controls else {}
        return [spec.id for spec in self.control_specs if spec.id not in has]

    def accuracy_cost(self, sizes: Mapping[str, GroupSizes]) -> Difference | None:
        """Returns ERM's mean accuracy less its own. Test groups weigh as they do in training."""
        if not (self.cells.keys() <= sizes.keys() and self.erm and self.pairs_with(self.erm)):
            return None
        sides = self.erm.cells, self.cells
        return mean_difference(
            [[side[t].mean_accuracy(sizes[t].train) for side in sides] for t in self.cells]
        )

    def _series(self, task: str, metric: str | None) -> Series:
        return self.cells[task].series(self.cells[task].reported(metric))

    @cached_property
    def time_ratios(self) -> list[float]:
        """The time of its runs over ERM's on the same machine, on each task where that is known."""
        ratios = []
        for task, cell in self.cells_by_task.items():
            erm, erm_seconds = self.references.get(task), cell.entry.erm_seconds
            if not erm_seconds and erm and erm.hardware == cell.hardware:
                erm_seconds = erm.seconds
            if erm_seconds and min(cell.seconds, erm_seconds) > 1e-9:
                ratios.append(cell.seconds / erm_seconds)
        return ratios

    @property
    def cost(self) -> float | None:
        return statistics.geometric_mean(self.time_ratios) if self.time_ratios else None

    def _tasks(self, task: Tasks) -> list[str]:
        return [task] if isinstance(task, str) else list(task or self.cells)

    @property
    def _entries(self) -> list[Entry]:
        """Its own, on the controls too."""
        own = [cell.entry for cell in self.cells_by_task.values()]
        return own + (self.controls._entries if self.controls else [])

    @cached_property
    def doubts(self) -> list[str]:
        """Why it cannot be taken at face value. A row with any is never the best."""
        entries = self._entries
        doubts = [doubt for entry in entries for doubt in entry.doubts]
        if all(entry.in_suite for entry in entries) or any(entry.source for entry in entries):
            doubts += _inconsistencies(entries)
        return list(dict.fromkeys(doubts))

    @cached_property
    def reasons_unranked(self) -> list[str]:
        """Why a leaderboard would not rank it. It is empty for a row on the protocol."""
        entries, reasons = self._entries, []
        missing = [spec.id for spec in self.suite if spec.id not in self.cells]
        if missing := missing + self._missing_controls:
            reasons.append(f"not run on {', '.join(missing)}")
        reasons += [reason for entry in entries for reason in entry.reasons_unranked]
        if len(self.suite) > 1:  # on one dataset, each of these has a table of its own
            reasons += [self.entry.model_kind] if self.entry.model_kind else []
            reasons += [] if self.is_canonical else ["non-canonical data"]
        return list(dict.fromkeys([*reasons, *self.doubts]))

    @property
    def is_canonical(self) -> bool:
        return all(entry.dataset.canonical for entry in self._entries)

    @cached_property
    def supervision(self) -> str:
        """All its side information, and any tuning beyond the standard search."""
        exposures = (cell.entry.exposure for cell in self.cells_by_task.values())
        return "; ".join([side_information(exposures), *self._further_tuning()])

    @property
    def supervision_by_tier(self) -> str:
        """Its tier in words, and then whatever that tier does not imply."""
        exposures = [cell.entry.exposure for cell in self.cells_by_task.values()]
        of_tests = [f"uses {data}" for data in uses_of_test_data(exposures)]
        tier = tier_text(self.tier, exposures)
        return "; ".join([tier, *of_tests, *particulars(exposures), *self._further_tuning()])

    def _further_tuning(self) -> list[str]:
        entries, parts = {task: cell.entry for task, cell in self.cells_by_task.items()}, []
        if held := sorted({name for entry in entries.values() for name in entry.held}):
            parts.append(f"{', '.join(held)} set by hand")
        if more := sum(entry.further_trials for entry in entries.values()):
            parts.append(f"{more} trials in earlier searches")
        if tuned := sorted(task for task, entry in entries.items() if entry.tuning.by_hand):
            most = strongest_tuning([entry.tuning for entry in entries.values()]).on
            parts.append(f"tuned by hand for {', '.join(tuned)}, on at most {most}")
        return parts

    def remarks(self, task: str) -> list[str]:
        """Returns what a reader of its score on that task should know."""
        cell = self.cells[task]
        remarks = [
            "it cannot run here, so ERM's score is used"
            if task in self.erm_fallback_tasks
            else cell.failure_summary
        ]
        remarks.append("collapsed to chance" if cell.collapsed else "")
        return [remark for remark in remarks if remark]


def _inconsistencies(entries: Sequence[Entry]) -> list[str]:
    """A row is one method. A default of None may be spelt out on some tasks."""
    found = []
    if len({entry.method.code for entry in entries}) > 1:
        found.append("other code on some datasets")
    defaults = [item for entry in entries for item in entry.defaults.items() if item[1] is not None]
    if any(dict(defaults)[key] != value for key, value in defaults):
        found.append("other defaults on some datasets")
    return found
