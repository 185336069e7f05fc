"""Keeping a leaderboard folder's pages and plots in step with its submissions."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from shortbench.leaderboards.pages import GENERATED, dataset_page, index_page
from shortbench.leaderboards.plot import Plot
from shortbench.leaderboards.standings import standings
from shortbench.leaderboards.verifying import sound_entries
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.pictures import render_picture

_STAMP = "shortbench"
"""The PNG text field that holds a plot's digest."""


@dataclass(frozen=True)
class Update:
    path: Path
    content: str | Plot | None
    """None for a file that was generated and is no longer wanted."""

    def apply(self) -> None:
        with writing_to(self.path.parent, "DIR"):
            if self.content is None:
                self.path.unlink()
            elif isinstance(self.content, Plot):
                picture = render_picture(
                    self.content.draw(), "png", {_STAMP: self.content.digest()}
                )
                write_atomically(self.path, picture)
            else:
                write_atomically(self.path, self.content.encode())


def pending_updates(root: Path) -> list[Update]:
    boards = standings(sound_entries(root))
    wanted: dict[Path, str | Plot | None] = {root / "README.md": index_page(boards)}
    for board in boards:
        wanted[root / f"{board.spec.id}.md"] = dataset_page(board, root)
        if plot := Plot.of(board):
            wanted[root / f"{board.spec.id}.png"] = plot
    for path in wanted:
        if path.suffix == ".md" and path.exists() and _state(path) is None:
            raise UsageError(
                f"{path} was not written by `shortbench leaderboard`, and would be lost. "
                "Move it away, or choose another folder."
            )
    wanted = {path: None for path in sorted(root.glob("*@*")) if _state(path)} | wanted
    return [
        Update(path, content)
        for path, content in wanted.items()
        if _state(path) != (content.digest() if isinstance(content, Plot) else content)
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
    return text if GENERATED in text else None
