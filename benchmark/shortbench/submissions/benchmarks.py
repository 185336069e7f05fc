"""A store's finished benchmarks, in `<store>/suites/`. Each is kept as unsigned submissions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from shortbench.results.entry import Credit
from shortbench.results.rows import Cell, cells_of
from shortbench.results.scores import joined
from shortbench.runs.records import Request
from shortbench.runs.store import changed_since
from shortbench.submissions.record import Submission, folder_name, submission_of
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import slug, write_atomically, writing_to
from shortbench.support.formats import Stored, read_record, to_json, unchanged, upgraded


class SuiteRecord(Stored):
    upgrades = {2: unchanged}
    sealed_since = 1

    format_version: Literal[2] = 2
    undeclared: bool = False
    """Whether a value was set by hand, with no word of what it was chosen on."""
    request: dict[str, Any]
    submissions: list[dict[str, Any]]
    """These and `request` have their own format versions."""


def benchmark_scores(store: Path, method: str | None = None) -> pd.DataFrame:
    paths = store.glob(f"suites/{slug(method) if method else ''}*.json")
    return joined(_read(path) for path in sorted(paths))


def save_benchmark(store: Path, cells: Sequence[Cell], request: Request) -> None:
    """It replaces the last one of that method, suite and tier, but keeps the other tasks that the
    same code has run."""
    first, tasks = cells[0].entry, {cell.entry.spec.id for cell in cells}
    path = store / "suites" / f"{folder_name(replace(first, credit=Credit()))}.json"
    kept = [
        cell
        for cell in (cells_of(_read(path)) if path.exists() and first.method.code else [])
        if (cell.entry.method.code, cell.entry.suite_code) == (first.method.code, first.suite_code)
        and cell.entry.spec.id not in tasks
    ]
    submissions = [submission_of(cell.entry, cell.runs.values(), {}) for cell in (*cells, *kept)]
    record = SuiteRecord(
        undeclared=any(cell.entry.undeclared for cell in cells),
        request=request.model_dump(mode="json"),
        submissions=[submission.model_dump(mode="json") for submission in submissions],
    )
    with writing_to(store, "--out"):
        write_atomically(path, to_json(record))


def _read(path: Path) -> pd.DataFrame:
    frames = []
    try:
        record = read_record(SuiteRecord, path)
        request = Request(**upgraded(Request, record.request, path, sealed=False))
        for content in record.submissions:
            submission = Submission(**upgraded(Submission, content, path))
            changed = changed_since(submission.suite_code, submission.recipe, request)
            entry = replace(submission.entry(path), origin="yours", undeclared=record.undeclared)
            entry = replace(entry, outdated=changed)
            frames.append(submission.scores(entry))
    except UsageError as error:
        warn(str(error))
    return joined(frames)
