"""The leaderboard's Markdown pages."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from shortbench.leaderboards.entries import Entry
from shortbench.leaderboards.standings import Ranking, Standings
from shortbench.results.tables import Table, Text, Value, as_markdown, markdown_code, markdown_text
from shortbench.schemas.spec import DatasetSpec, headline_metrics
from shortbench.support.progress import duration

GENERATED = "<!-- Written by `shortbench leaderboard`. Edits are overwritten. -->"

_TIED = "≈"


def index_page(boards: Sequence[Standings]) -> str:
    rows: list[list[Value]] = [
        [
            _page_link(board.spec),
            _heading(table),
            _first(table),
            Text(table.entries[0].reported(), code=True),
            table.entries[0].score(),
            len(table.entries),
        ]
        for board in boards
        for table in board.rankings
    ]
    empty = (board.spec for board in boards if not board.rankings)
    rows += [[_page_link(spec), "No ranked entry yet", None, None, None, 0] for spec in empty]
    close = any(len(table.tied) > 1 for board in boards for table in board.rankings)
    header = ["Dataset", "Track", "First", "Ranked by", "Score (%)", "Entries"]
    return _page(
        "# Leaderboards",
        "Entries are ranked only beside those that used the same side information on the same "
        "data. `shortbench verify` works out every score again from the submitted predictions; "
        "`shortbench submit` adds yours.",
        as_markdown(Table(header, rows, left=4)) if rows else "There are no submissions yet.",
        f"{_TIED} At least one other entry cannot be separated from it." if close else "",
    )


def dataset_page(board: Standings, root: Path) -> str:
    spec = board.spec
    direction = "highest" if spec.metric(spec.ranking_metric).higher_is_better else "lowest"
    over = "data" if spec.data_seeds > 1 else "training"
    parts = [
        f"# {spec.id}",
        f"{markdown_text(spec.description)}. [All leaderboards](README.md)",
        f"Ranked by `{spec.ranking_metric}`, {direction} first. A ranked entry has "
        f"{spec.data_seeds} data × {spec.train_seeds} training seeds. Scores are percentages: "
        f"means with 95% Student-t intervals over {over} seeds. *Against ERM* is the difference "
        f"in the ranking metric, paired by seed, where ERM has an entry on the same data. "
        f"{_TIED} marks the rows whose paired difference from the first has an interval that "
        "includes zero.",
    ]
    for table in board.rankings:
        places = [
            f"{rank} {_TIED}" if rank > 1 and entry in table.tied else str(rank)
            for rank, entry in enumerate(table.entries, 1)
        ]
        parts += [
            f"## {_heading(table)}",
            _rule(spec, table),
            *_section(board, table.entries, "Rank", places, root),
        ]
    if board.unranked:
        reasons = list(map(_why_not_ranked, board.unranked))
        parts += ["## Not ranked", *_section(board, board.unranked, "Why not", reasons, root)]
    if spec.id_metric and board.rankings:
        parts += [
            "## ID against OOD accuracy",
            f"![The ranked entries above, with their intervals]({spec.id}.png)",
        ]
    return _page(*parts)


def _page(*parts: str) -> str:
    return "\n\n".join([GENERATED, *filter(None, parts)]) + "\n"


def _heading(table: Ranking) -> str:
    return str(table.track).capitalize() + (f" ({table.data_label})" if table.data_label else "")


def _first(table: Ranking) -> Text:
    first = table.entries[0]
    name = f"{first.name} {_TIED}" if len(table.tied) > 1 else first.name
    return Text(name, small_print=[first.deaths()] if first.dead_runs else [])


def _page_link(spec: DatasetSpec) -> Text:
    return Text(spec.id, link=f"{spec.id}.md")


def _why_not_ranked(entry: Entry) -> Text:
    reasons = entry.reasons_unranked + ([] if entry.dataset.canonical else ["non-canonical data"])
    return Text("; ".join(reasons), second_line=f"Track: {entry.track}")


def _rule(spec: DatasetSpec, table: Ranking) -> str:
    rule = "none; the method's final predictor, with its members' probabilities averaged"
    if table.track.selects:
        judges = ", ".join(f"`{selection.validation_metric}`" for selection in spec.selections)
        rule = f"the member that is best on {judges}"
        if len(spec.selections) > 1:
            rule = f"**one member per test split**, the best on each of {judges}. "
            rule += "No single model has these scores"
    text = f"Ranked by `{table.entries[0].reported()}`. Selection rule: {rule}."
    if not table.entries[0].dataset.canonical:
        text += " **These entries share source images that are not the pinned ones.**"
    return text


def _section(
    board: Standings,
    entries: Sequence[Entry],
    first_header: str,
    first_cells: Sequence[Value],
    root: Path,
) -> list[str]:
    ranked, *others = headline_metrics(board.spec)
    header = [first_header, "Method", ranked.description, "Against ERM"]
    header += [metric.description for metric in others]
    header += ["Seeds", "Parameters", "Steps", "Time a run", "Tuned on"]
    rows = []
    for first, entry in zip(first_cells, entries, strict=True):
        score, gap = Text(_unbroken(entry.score()), bold=True), board.against_erm(entry)
        figures = [gap.signed() if gap else "", *(entry.score(metric.name) for metric in others)]
        rows.append([first, _method(entry, root), score, *map(_unbroken, figures), *_costs(entry)])
    commands = "\n\n".join(_reproduction(entry, root) for entry in entries)
    return [
        as_markdown(Table(header, rows, left=2)),
        "<details><summary>The command for each row</summary>",
        "Add `--force` if your store has these runs already.",
        commands,
        "</details>",
    ]


def _unbroken(value: object) -> str:
    return str(value).replace(" ", "\N{NO-BREAK SPACE}")


def _method(entry: Entry, root: Path) -> Text:
    credit = entry.submission.credit
    notes: list[str | Text] = [credit.authors] if credit.authors else []
    if credit.url:
        notes.append(Text("link", link=credit.url))
    if failed := sum(run.failed_members for run in entry.submission.runs):
        notes.append(f"dead or diverged members in all runs: {failed}")
    folder = quote(entry.folder.relative_to(root).as_posix(), safe="/@")
    return Text(entry.name, link=folder, small_print=notes)


def _costs(entry: Entry) -> list[Value]:
    submission, runs = entry.submission, entry.submission.runs
    sizes = [run.parameters for run in runs if run.parameters is not None]
    hardware = "; ".join(sorted({str(run.environment) for run in runs}))
    return [
        _unbroken(f"{submission.data_seeds} × {submission.train_seeds}"),
        round(statistics.fmean(sizes)) if sizes else None,
        round(statistics.fmean(run.steps for run in runs)),
        Text(duration(statistics.fmean(run.seconds for run in runs)), small_print=[hardware]),
        str(submission.tuning),
    ]


def _reproduction(entry: Entry, root: Path) -> str:
    package = entry.submission.method.package
    needs = f", with {markdown_text(package)}" if package else ""
    needs += "" if entry.dataset.canonical else ", and the same images as `--sources`"
    return f"**{markdown_text(entry.name)}**{needs}\n\n{markdown_code(entry.command(root))}"
