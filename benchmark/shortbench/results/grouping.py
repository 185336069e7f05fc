"""Grouping scores into a board's rows, and finding the baselines that each row is compared with."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from shortbench.data.spec import DatasetSpec
from shortbench.results.cells import Cell, cells_of
from shortbench.results.rows import Row


def rows_on(
    scores: pd.DataFrame, suite: Sequence[DatasetSpec], controls: Sequence[DatasetSpec]
) -> list[Row]:
    """Returns the rows on the suite's datasets, each with its row on the controls."""
    on_controls = {_whose(row): row for row in reversed(_rows_with_baselines(scores, controls))}
    return [
        replace(row, control_specs=controls, controls=on_controls.get(_whose(row)))
        for row in _rows_with_baselines(scores, suite)
    ]


def _rows_with_baselines(scores: pd.DataFrame, suite: Sequence[DatasetSpec]) -> list[Row]:
    """Returns the rows on these datasets, each with the baselines that it is set against."""
    cells = cells_of(scores[scores.task.isin([spec.id for spec in suite])])
    rows = _without_repeats(_rows_of(sorted(cells, key=_precedence), suite))
    kept = [cell for row in rows for cell in row.cells_by_task.values()]
    erms = [cell for cell in kept if cell.entry.is_erm]
    balanced = [cell for cell in kept if cell.entry.is_class_balanced]
    return [
        replace(row, references=_references(row, erms), balanced=_references(row, balanced))
        for row in rows
    ]


def _precedence(cell: Cell) -> tuple[object, ...]:
    """A cell off the protocol, such as a ceiling, must not take the usual one's place in a row."""
    entry = cell.entry
    among_equals = bool(entry.changes), entry.in_suite is None, entry.folder
    return -len(cell.runs), entry.origin != "yours", *among_equals


def _rows_of(cells: Sequence[Cell], suite: Sequence[DatasetSpec]) -> list[Row]:
    """One owner's cells with one label and tier make a row. A second on a task starts another."""
    rows: list[dict[str, Cell]] = []
    namesakes: dict[object, list[dict[str, Cell]]] = {}
    for cell in cells:
        task = cell.entry.spec.id
        candidates = namesakes.setdefault((_owner(cell), row_key(cell)), [])
        if all(task in row for row in candidates):
            candidates.append({})
            rows.append(candidates[-1])
        next(row for row in candidates if task not in row)[task] = cell
    return [Row(suite, {spec.id: row[spec.id] for spec in suite if spec.id in row}) for row in rows]


def _without_repeats(rows: Sequence[Row]) -> list[Row]:
    """Leaves out a row whose runs all stand in an earlier one, of its owner's or of the user's."""
    seen: dict[object, list[set[str]]] = {}
    kept = []
    for row in rows:
        cell = next(iter(row.cells_by_task.values()))
        keys = {key for cell in row.cells_by_task.values() for key in cell.by_run.key}
        places = [(_owner(cell), row_key(cell)), (None, row_key(cell))]
        if not any(keys <= earlier for place in places for earlier in seen.get(place, ())):
            kept.append(row)
            seen.setdefault(places[0], []).append(keys)
    return kept


def _owner(cell: Cell) -> str | None:
    owner: str | None = cell.scores.owner.iloc[0]
    return owner


def _whose(row: Row) -> tuple[object, ...]:
    """Names its owner, method, tier and settings, which tie it to its row on the controls."""
    cell = next(iter(row.cells_by_task.values()))
    return _owner(cell), row_key(cell), cell.entry.method.code, max(cell.entry.seeds)


def row_key(cell: Cell) -> tuple[object, ...]:
    """Returns what the cells of one row have in common."""
    entry = cell.entry
    return (
        entry.label,
        entry.exposure.tier,
        entry.model_kind,
        entry.search is None,
        entry.exposure.rule,
    )


def _references(row: Row, erms: Sequence[Cell]) -> dict[str, Cell]:
    """Finds the row's ERM on each task, with all its data and seeds. Where the method cannot run,
    that ERM stands in. Its `class_balanced` is found by the same rules.

    A searched row has an ERM that was searched by the same rule, from the same recipe. A fixed row
    has a fixed one: the choice of a standard search where there is one, unless the row is untuned.
    Its epoch is chosen as the row's is, if there is such an ERM. Recorded predictions have the ERM
    that was searched for their tier, or else any other.
    """

    recorded = row.entry.method.recorded

    def is_usable(erm: Cell) -> bool:
        task = erm.entry.spec.id
        if erm.entry.recipe.finetune != row.entry.recipe.finetune:
            return False
        if erm.entry.exposure.rule != row.entry.exposure.rule and not recorded:
            return False
        if cell := row.cells_by_task.get(task):
            if cell.entry.per_seed_searches and cell.entry.recipe != erm.entry.recipe:
                return False
            return cell.runs.keys() <= erm.runs.keys() and cell.is_on_the_data_of(erm)
        if not row.entry.cannot_run_on(erm.entry.spec):
            return False
        if row.entry.per_seed_searches:
            enough = len(erm.runs) >= math.prod(row.entry.seeds)
            return enough and erm.entry.changes == row.entry.changes
        return not erm.entry.reasons_unranked

    def preference(erm: Cell) -> tuple[object, ...]:
        entry = erm.entry
        if recorded:
            other_tier = entry.exposure.is_tuned != row.entry.exposure.is_tuned
            return bool(entry.changes), entry.per_seed_searches is None, other_tier
        tuned_otherwise = bool(entry.search) != row.entry.exposure.is_tuned
        other_epochs = entry.recipe.choose_epoch and entry.select != row.entry.select
        reasons = len(entry.reasons_unranked)
        return tuned_otherwise, other_epochs, reasons, entry.exposure.tier != "blind"

    best_first = sorted(filter(is_usable, erms), key=preference)
    return {erm.entry.spec.id: erm for erm in reversed(best_first)}
