"""Keeping a leaderboard folder's pages and plots in step with its submissions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from shortbench.data.suites import find_suite, tasks_of
from shortbench.submissions.cells import GENERATED, page_of
from shortbench.submissions.entries import Entry
from shortbench.submissions.pages import DatasetPage, index_page
from shortbench.submissions.plot import Differences, Picture, Plot
from shortbench.submissions.standings import standings
from shortbench.submissions.suite_pages import SuiteBoard
from shortbench.submissions.suite_rows import suite_rows
from shortbench.submissions.verifying import released, sound_entries
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.pictures import render_picture

_STAMP = "shortbench"
"""The PNG text field that holds a plot's digest."""


@dataclass(frozen=True)
class Update:
    path: Path
    content: str | Picture | None
    """None for a file that was generated and is no longer wanted."""

    def apply(self) -> None:
        with writing_to(self.path.parent, "DIR"):
            if self.content is None:
                self.path.unlink()
            elif isinstance(self.content, Picture):
                picture = render_picture(
                    self.content.draw(), "png", {_STAMP: self.content.digest()}
                )
                write_atomically(self.path, picture)
            else:
                write_atomically(self.path, self.content.encode())


def suite_boards(entries: Sequence[Entry], root: Path) -> Iterator[SuiteBoard]:
    """Where the entries have no ERM, the package's stands in."""
    for name in sorted({e.submission.in_suite.suite for e in entries if e.submission.in_suite}):
        suite = find_suite(name)
        rows = suite_rows(suite, entries)
        if not all(row.erm and len(row.erm.own) == len(suite.tasks) for row in rows):
            shipped = suite_rows(suite, (e for spec in tasks_of(suite) for e in released(spec)))
            rows = suite_rows(suite, entries, shipped)
        yield SuiteBoard(suite, rows, entries, root)


def pending_updates(root: Path) -> list[Update]:
    entries = sound_entries(root)
    boards, suites = standings(entries), list(suite_boards(entries, root))
    wanted: dict[Path, str | Picture | None] = {
        root / "README.md": index_page(boards, [suite.front() for suite in suites])
    }
    for board in boards:
        wanted[path := root / page_of(board.spec)] = str(DatasetPage(board, root))
        if plot := Plot.of(board):
            wanted[path.with_suffix(".png")] = plot
    for suite in suites:
        wanted[root / f"{suite.suite.id}.md"] = suite.page()
        wanted[root / f"{suite.suite.id}.json"] = suite.json()
        if picture := Differences.of(suite):
            wanted[root / f"{suite.suite.id}.png"] = picture
    for path in wanted:
        if path.suffix != ".png" and path.exists() and _state(path) is None:
            raise UsageError(
                f"{path} was not written by `shortbench leaderboard`, and would be lost. "
                "Move it away, or choose another folder."
            )
    wanted = {
        path: None
        for path in sorted([*root.glob("*@*"), *root.glob("archive/*@*")])
        if _state(path)
    } | wanted
    return [
        Update(path, content)
        for path, content in wanted.items()
        if _state(path) != (content.digest() if isinstance(content, Picture) else content)
    ]


def _state(path: Path) -> str | None:
    """A generated page's text or plot's digest. None for any other file."""
    try:
        if path.suffix == ".png":
            with Image.open(path) as image:
                image.load()
                return image.info.get(_STAMP)
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    return text if GENERATED in text or text.startswith('{\n "rows": [') else None
