"""A suite's board: its tables, its page and its JSON."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shortbench.data.spec import DatasetSpec, chance
from shortbench.data.suites import Suite, tasks_of
from shortbench.methods.track import Tier
from shortbench.results.tables import Table, Text, Value, as_markdown, markdown_text
from shortbench.submissions.cells import (
    TIED,
    TIER_RULES,
    credit_of,
    link_to,
    model_of,
    no_winner,
    page,
    page_of,
    unbroken,
)
from shortbench.submissions.entries import Entry
from shortbench.submissions.standings import TIERS, what_stands
from shortbench.submissions.suite_result import NOT_COVERED, chosen_text, suite_result
from shortbench.submissions.suite_rows import SuiteRow
from shortbench.support.progress import duration


@dataclass(frozen=True)
class SuiteBoard:
    suite: Suite
    rows: Sequence[SuiteRow]
    """Best first, ranked or not."""
    entries: Sequence[Entry]
    """All that there are, with the ceilings."""
    root: Path

    @cached_property
    def tasks(self) -> list[DatasetSpec]:
        return tasks_of(self.suite)

    def ranked(self, tier: Tier) -> list[SuiteRow]:
        return [row for row in self.rows if row.tier == tier and not row.reasons_unranked]

    def json(self) -> str:
        """To ten digits, which do not depend on a library's version."""
        results = (suite_result(row, self.rows) for tier in TIERS for row in self.ranked(tier))
        rows = [json.loads(r.model_dump_json(), parse_float=_rounded) for r in results]
        return json.dumps({"rows": rows}, indent=1, ensure_ascii=False) + "\n"

    def front(self) -> str:
        """Its section of the front page."""
        more = f"[{self.suite.id}]({self.suite.id}.md) has the tasks, and what each search chose."
        return "\n\n".join(
            [f"## {self.suite.id}", f"{self._how_to_read()} {more}", *self._tiers("###")]
        )

    def page(self) -> str:
        tasks: list[list[Value]] = [
            [
                self._task_link(s),
                s.description,
                model_of(s.recipe),
                Text(s.ranking_metric, code=True),
            ]
            for s in self.tasks
        ]
        unranked: list[list[Value]] = [
            [row.name, row.tier, "; ".join(row.reasons_unranked)]
            for row in self.rows
            if row.reasons_unranked
        ]
        parts = [
            f"# {self.suite.id}",
            f"{self._how_to_read()} [All leaderboards](README.md)",
            as_markdown(Table(["Task", "Data", "Model", "Ranked by"], tasks, left=4)),
            *self._tiers("##"),
            *self._choices(),
        ]
        if unranked:
            parts += [
                "## Not ranked",
                as_markdown(Table(["Method", "Tier", "Why not"], unranked, left=3)),
            ]
        return page(*parts)

    def _how_to_read(self) -> str:
        about = f"{markdown_text(self.suite.description)}. " if self.suite.description else ""
        frozen = (
            f" On {s.name}, the model is {markdown_text(model_of(s.recipe))}."
            for s in self.tasks
            if s.recipe.backbone
        )
        return (
            f"{about}A method's score is the mean of the tasks' ranking metrics, in percent, with "
            "a 95% Student-t interval. *Against ERM* is paired by seed, and is against the tuned "
            f"ERM outside the blind tier. {TIED} marks the rows that cannot be separated from the "
            f"first. *Cost* is the training of one run on each task. {NOT_COVERED}{''.join(frozen)}"
        )

    def _tiers(self, heading: str) -> list[str]:
        parts = []
        for tier in TIERS:
            if rows := self.ranked(tier):
                level = statistics.fmean(map(chance, self.tasks))
                unbeaten = what_stands(((r.score, r.minus(r.erm)) for r in rows), level)
                rule = f"{TIER_RULES[tier]} {no_winner(unbeaten)}".strip()
                parts += [f"{heading} {tier.capitalize()}", rule, as_markdown(self._table(rows))]
        if self.rivals():
            parts.append(
                f"![Each method's difference from ERM, with its interval]({self.suite.id}.png)"
            )
        return parts

    def rivals(self) -> list[SuiteRow]:
        """The ranked rows that have a difference from ERM."""
        rows = (row for tier in TIERS for row in self.ranked(tier))
        return [row for row in rows if row.erm and not row.first.is_erm]

    def _table(self, ranked: Sequence[SuiteRow]) -> Table:
        if (erm := ranked[0].erm) and not any(row.first.is_erm for row in ranked):
            ranked = sorted([*ranked, erm], key=lambda row: -row.score.mean)
        rows = []
        for rank, row in enumerate(ranked, 1):
            gap = ranked[0].minus(row)
            tied = rank > 1 and gap is not None and not gap.clear_of_zero()
            rows.append(self._row(f"{rank} {TIED}" if tied else str(rank), row))
        ceilings = {e.spec.id: e.ceiling for e in self.entries if e.ceiling and e.dataset.canonical}
        if ceilings.keys() & set(self.suite.tasks):
            cells = (unbroken(ceilings.get(spec.id) or "") for spec in self.tasks)
            name = Text("Ceiling", small_print=["ERM with the shortcut removed"])
            rows.append(["", name, None, None, *cells, None, None])
        levels = [100 * chance(spec) for spec in self.tasks]
        mean, *each = (f"{level:.1f}" for level in (statistics.fmean(levels), *levels))
        rows.append(["", "Chance", mean, None, *each, None, None])
        header = ["Rank", "Method", "Mean", "Against ERM", *(spec.name for spec in self.tasks)]
        return Table([*header, "Saw", "Cost"], rows, left=2)

    def _row(self, rank: str, row: SuiteRow) -> list[Value]:
        def cell(task: str, entry: Entry) -> Text:
            notes = ["ERM stands in" if task in row.stand_ins else entry.deaths(), entry.sampling()]
            notes.append("collapsed" if entry.collapsed else "")
            link = link_to(entry, self.root)
            return Text(unbroken(entry.score()), link=link, small_print=list(filter(None, notes)))

        gap = None if row.first.is_erm else row.minus(row.erm)
        runs = [list(entry.runs.values()) for entry in row.entries.values()]
        seconds = sum(statistics.fmean(run.seconds for run in own) for own in runs)
        hardware = "; ".join(sorted({str(run.environment) for own in runs for run in own}))
        return [
            rank,
            Text(row.name, small_print=credit_of(row.first)),
            Text(unbroken(row.score), bold=True),
            unbroken(gap.signed()) if gap else None,
            *(cell(task, entry) for task, entry in row.entries.items()),
            row.saw,
            Text(unbroken(duration(seconds)), small_print=[hardware]),
        ]

    def _choices(self) -> list[str]:
        rows: list[list[Value]] = [
            [row.name, name, chosen_text(task) or "the defaults"]
            for row in (*self.ranked("validated"), *self.ranked("informed"))
            for name, task in suite_result(row, ()).tasks.items()
            if not task.stand_in
        ]
        if not rows:
            return []
        return [
            "## What the searches chose",
            "`shortbench benchmark --method METHOD` repeats a row, with `--tier blind` for a "
            "blind one. A task's own page has the command for its seeds alone.",
            as_markdown(Table(["Method", "Task", "Choice"], rows, left=3)),
        ]

    def _task_link(self, spec: DatasetSpec) -> Text:
        has_page = any(entry.spec.id == spec.id for entry in self.entries)
        return Text(spec.id, link=page_of(spec) if has_page else "")


def _rounded(text: str) -> float:
    return float(f"{float(text):.10g}") if abs(float(text)) > 1e-14 else 0.0
