"""The tables of a suite's page, and its JSON."""

import json
import statistics
from pathlib import Path

import pandas as pd

from shortbench.data.spec import chance
from shortbench.data.suites import Suite, tasks_of
from shortbench.reports.leaderboards.rendering import (
    credit_of,
    hardware_of,
    link_to,
    page_of,
    ranks_in,
    unbroken,
)
from shortbench.reports.pictures.boards import Differences
from shortbench.reports.suite_result import suite_result
from shortbench.reports.tables import Table, Text, Value
from shortbench.reports.titles import model_of
from shortbench.results.board import Section, board
from shortbench.results.rows import Row, cells_of
from shortbench.results.scores import joined, where
from shortbench.submissions.loading import committed_scores
from shortbench.support.console import duration


class SuitePage:
    def __init__(self, suite: Suite, scores: pd.DataFrame, root: Path) -> None:
        """`scores` are all that `root` has. Where those have no ERM, the package's is shown."""
        self.suite, self._specs, self._root = suite, tasks_of(suite), root
        self._with_pages = set(scores.task)
        ceilings = where(scores, lambda entry: entry.is_ceiling and entry.dataset.canonical)
        self._ceilings = {cell.entry.spec.id: cell for cell in cells_of(ceilings)}
        scores = scores[scores.suite == suite.id]
        self.board = board(scores, self._specs)
        if not all(row.tuned_alike for row in self.board.rows):
            erms = where(committed_scores(self._specs), lambda entry: entry.is_erm)
            self.board = board(joined([scores, erms[erms.suite == suite.id]]), self._specs)
        self.ranked = self.board.ranked()
        self.picture = Differences.of(self.ranked)
        self._results = [suite_result(self.ranked, row) for row in self.ranked.in_order]

    def json(self) -> str:
        """Its figures have ten digits, which do not depend on a library's version."""
        rows = [json.loads(r.model_dump_json(), parse_float=_rounded) for r in self._results]
        return json.dumps({"rows": rows}, indent=1, ensure_ascii=False) + "\n"

    def tasks(self) -> Table:
        lines: list[list[Value]] = []
        for spec in self._specs:
            name = Text(spec.id, link=page_of(spec) if spec.id in self._with_pages else "")
            metric = Text(spec.ranking_metric, code=True)
            lines.append([name, spec.description, model_of(spec.recipe), metric])
        return Table(["Task", "Data", "Model", "Ranked by"], lines, left=4)

    def choices(self) -> Table:
        lines = [
            [result.variant, name, task.chosen]
            for result in self._results
            for name, task in result.tasks.items()
            if result.tier != "blind" and not task.stand_in
        ]
        return Table(["Method", "Task", "Choice"], lines, left=3)

    def unranked(self) -> Table:
        lines = [
            [row.entry.name, row.tier, "; ".join(row.reasons_unranked)]
            for row in self.board.in_order
            if row.reasons_unranked
        ]
        return Table(["Method", "Tier", "Why not"], lines, left=3)

    def table(self, section: Section) -> Table:
        lines = [self._line(rank, row) for row, rank in ranks_in(section).items()]
        if self._ceilings.keys() & set(self.suite.tasks):
            name = Text("Ceiling", small_print=["ERM with the shortcut removed"])
            cells = ((self._ceilings.get(spec.id), spec.ceiling_metric) for spec in self._specs)
            scores = (unbroken(cell and cell.score(metric)) for cell, metric in cells)
            lines.append(["", name, None, None, *scores])
        levels = [100 * chance(spec) for spec in self._specs]
        mean, *each = (f"{level:.1f}" for level in (statistics.fmean(levels), *levels))
        lines.append(["", "Chance", mean, None, *each])
        header = ["Rank", "Method", "Mean", "Against ERM", *(spec.name for spec in self._specs)]
        return Table([*header, "Saw", "Cost"], lines, left=2)

    def _line(self, rank: str, row: Row) -> list[Value]:
        tasks, seconds = [], 0.0
        for task, cell in row.cells.items():
            notes = ["ERM stands in" if task in row.stand_ins else cell.deaths, cell.sampling()]
            notes.append("collapsed" if cell.collapsed else "")
            link = link_to(cell.entry, self._root)
            tasks.append(
                Text(unbroken(cell.score()), link=link, small_print=[*filter(None, notes)])
            )
            seconds += statistics.fmean(run.seconds for run in cell.runs.values())
        hardware = hardware_of(run for cell in row.cells.values() for run in cell.runs.values())
        gain = row.gain()
        return [
            rank,
            Text(row.entry.name, small_print=credit_of(row.entry)),
            Text(unbroken(row.score()), bold=True),
            unbroken(gain and gain.signed()),
            *tasks,
            row.saw,
            Text(unbroken(duration(seconds)), small_print=[hardware]),
        ]


def _rounded(text: str) -> float:
    return float(f"{float(text):.10g}") if abs(float(text)) > 1e-14 else 0.0
