"""The Markdown page of each dataset, and the index of them all."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shortbench.data.registry import DATASETS, newest_version
from shortbench.data.spec import chance, headline_metrics
from shortbench.results.tables import Table, Text, Value, as_markdown, markdown_code, markdown_text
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
from shortbench.submissions.standings import Ranking, Standings
from shortbench.support.progress import duration


def index_page(boards: Sequence[Standings], suites: Sequence[str]) -> str:
    """`suites` has the sections that come first."""
    current = [board for board in boards if newest_version(board.spec) == board.spec]
    archived = [f"[{b.spec.id}]({page_of(b.spec)})" for b in boards if b not in current]
    rows = [row for board in current for row in _index_rows(board)]
    header = ["Dataset", "Tier", "Winner", "Ranked by", "Score (%)", "Entries"]
    close = any(len(r.tied) > 1 and not r.unbeaten for board in current for r in board.rankings)
    return page(
        "# Leaderboards",
        "`shortbench verify` works out every score again from the submitted predictions. "
        "`shortbench benchmark --submit` adds yours to a suite, and `shortbench submit` "
        "to one dataset.",
        *suites,
        "## Datasets" if rows else "",
        as_markdown(Table(header, rows, left=4)) if rows else "",
        f"{TIED} The first entries of that table cannot be separated." if close else "",
        f"Superseded versions, each with what was wrong with it: {', '.join(archived)}."
        if archived
        else "",
        "" if boards else "There are no submissions yet.",
    )


def _index_rows(board: Standings) -> list[list[Value]]:
    link = Text(board.spec.id, link=page_of(board.spec))
    rows: list[list[Value]] = []
    for ranking in board.rankings:
        first = ranking.winner or ranking.entries[0]
        winner = f"{first.name} {TIED}" if len(ranking.tied) > 1 else first.name
        if ranking.unbeaten:
            winner = f"none beats {ranking.unbeaten}"
        notes = [note for note in (first.deaths(), first.sampling()) if note]
        score = Text(unbroken(first.score()), small_print=notes)
        metric = Text(first.reported(), code=True)
        rows.append([link, ranking.title, winner, metric, score, len(ranking.entries)])
    return rows or [[link, "No ranked entry yet", None, None, None, 0]]


@dataclass(frozen=True)
class DatasetPage:
    board: Standings
    root: Path

    def __str__(self) -> str:
        spec = self.board.spec
        parts = [
            f"# {spec.id}",
            self._superseded(),
            f"{markdown_text(spec.description)}. "
            f"The model is {markdown_text(model_of(spec.recipe))}. "
            f"[All leaderboards]({self._top}README.md)",
            self._how_to_read(),
        ]
        for ranking in self.board.rankings:
            parts += self._ranked(ranking)
        if unranked := self.board.unranked:
            rows = [self._row(_why_not_ranked(entry), entry) for entry in unranked]
            parts += ["## Not ranked", self._table("Why not", rows), self._commands(unranked)]
        if spec.id_metric and self.board.rankings:
            picture = f"![The ranked entries above, with their intervals]({spec.id}.png)"
            parts += ["## ID against OOD accuracy", picture]
        return page(*parts)

    @property
    def _top(self) -> str:
        return "../" * page_of(self.board.spec).count("/")

    def _superseded(self) -> str:
        spec = self.board.spec
        later = [
            own.spec for own in DATASETS.versions(spec.name) if own.spec.version > spec.version
        ]
        if not later:
            return ""
        return f"**Superseded by {later[-1].id}.** {markdown_text(later[0].mends)}".strip()

    def _how_to_read(self) -> str:
        spec = self.board.spec
        direction = "highest" if spec.metric(spec.ranking_metric).higher_is_better else "lowest"
        over = "data" if spec.data_seeds > 1 else "training"
        text = (
            f"Ranked by `{spec.ranking_metric}`, {direction} first. A ranked entry has "
            f"{spec.data_seeds} data × {spec.train_seeds} training seeds. Scores are percentages: "
            f"means with 95% Student-t intervals over {over} seeds. *Against ERM* is the "
            f"difference in the ranking metric, paired by seed. {TIED} marks the rows whose paired "
            "difference from the first has an interval that includes zero. A *collapsed* entry is "
            "at chance even in distribution."
        )
        if spec.fixed:
            text += " The test images are fixed, so their sampling error stands under each score."
        return text

    def _ranked(self, ranking: Ranking) -> list[str]:
        spec, entries, tied = self.board.spec, ranking.entries, ranking.tied
        rows = [
            self._row(f"{rank} {TIED}" if rank > 1 and entry in tied else str(rank), entry)
            for rank, entry in enumerate(entries, 1)
        ]
        if ranking.erm and ranking.erm not in entries:
            rows.append(self._row("", ranking.erm))
        if ceiling := self.board.ceiling_for(ranking):
            link = self._top + link_to(ceiling, self.root)
            name = Text("Ceiling", link=link, small_print=["ERM with the shortcut removed"])
            rows.append(["", name, unbroken(ceiling.ceiling)])
        rows.append(["", "Chance", f"{100 * chance(spec):.1f}"])
        rules = [TIER_RULES[ranking.tier]]
        if entries[0].recipe.finetune:
            rules.append(f"The model is {markdown_text(model_of(entries[0].recipe))}.")
        if any(entry.select for entry in entries):
            rules.append(self._selection())
        if not entries[0].dataset.canonical:
            rules.append("**These entries share source images that are not the pinned ones.**")
        rules.append(no_winner(ranking.unbeaten))
        table, commands = self._table("Rank", rows), [*entries, *([ceiling] if ceiling else [])]
        return [f"## {ranking.title}", " ".join(rules).strip(), table, self._commands(commands)]

    def _selection(self) -> str:
        selections = self.board.spec.selections
        judges = ", ".join(f"`{selection.validation_metric}`" for selection in selections)
        if len(selections) == 1:
            return f"With member selection, the member that is best on {judges} answers."
        return (
            f"With member selection, **one member for each test split** answers, the best on each "
            f"of {judges}. No single model has those scores."
        )

    def _table(self, first_header: str, rows: Sequence[list[Value]]) -> str:
        ranked, *others = (metric.description for metric in headline_metrics(self.board.spec))
        header = [first_header, "Method", ranked, "Against ERM", *others]
        header += ["Saw", "Tuned on", "Seeds", "Parameters", "Steps", "Time a run"]
        whole = [[*row, *[None] * (len(header) - len(row))] for row in rows]
        return as_markdown(Table(header, whole, left=2))

    def _row(self, first: Value, entry: Entry) -> list[Value]:
        def score(metric: str) -> Text:
            notes = [entry.sampling(metric)] if entry.samples else []
            bold = metric == entry.spec.ranking_metric
            return Text(unbroken(entry.score(metric)), bold=bold, small_print=notes)

        ranked, *others = (score(metric.name) for metric in headline_metrics(entry.spec))
        gap = self.board.against_erm(entry)
        name = Text(
            entry.name, link=self._top + link_to(entry, self.root), small_print=_notes(entry)
        )
        saw = str(entry.track)
        figures = [ranked, unbroken(gap.signed()) if gap else None, *others]
        return [first, name, *figures, saw, str(entry.submission.tuning), *_costs(entry)]

    def _commands(self, entries: Sequence[Entry]) -> str:
        parts = ["<details><summary>The command for each row</summary>"]
        parts.append("Add `--force` if your store has these runs already.")
        for entry in entries:
            package = entry.submission.method.package
            needs = f", with {markdown_text(package)}" if package else ""
            needs += "" if entry.dataset.canonical else ", and the same images as `--sources`"
            name = "Ceiling" if entry.ceiling else markdown_text(entry.name)
            parts += [f"**{name}**{needs}", markdown_code(entry.command(self.root))]
        return "\n\n".join([*parts, "</details>"])


def _why_not_ranked(entry: Entry) -> str:
    others = [] if entry.dataset.canonical else ["non-canonical data"]
    return "; ".join([*entry.reasons_unranked, *others])


def _notes(entry: Entry) -> list[str | Text]:
    notes = credit_of(entry)
    if entry.collapsed:
        notes.append(Text("collapsed", bold=True))
    if dead := sum(run.failed_members for run in entry.runs.values()):
        notes.append(f"dead or diverged members in all runs: {dead}")
    if entry.failed_runs:
        notes.append(f"runs that failed, and count at chance: {entry.failed_runs}")
    return notes


def _costs(entry: Entry) -> list[Value]:
    submission, runs = entry.submission, entry.submission.runs
    sizes = [run.parameters for run in runs if run.parameters is not None]
    hardware = "; ".join(sorted({str(run.environment) for run in runs}))
    return [
        unbroken(f"{submission.data_seeds} × {submission.train_seeds}"),
        round(statistics.fmean(sizes)) if sizes else None,
        round(statistics.fmean(run.steps for run in runs)),
        Text(duration(statistics.fmean(run.seconds for run in runs)), small_print=[hardware]),
    ]
