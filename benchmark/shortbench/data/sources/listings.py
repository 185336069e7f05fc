"""Image files and what is known of each. A row is checked only when it is used."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shortbench.support.errors import UsageError
from shortbench.support.spreadsheets import number

_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif",
    ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm",
)  # fmt: skip


@dataclass(frozen=True)
class Item:
    place: str
    """Where it is listed, as a sentence would start."""
    root: Path
    path: str
    """From `root`, as it is listed."""
    values: dict[str, str]
    name: str | None = None
    """For an image that was unpacked from a table: what its file was called, if that is known."""

    def file(self) -> Path:
        if not self.path:
            raise UsageError(f"{self.place} names no image.")
        slashed = self.path.replace("\\", "/")
        spellings = [
            self.path,
            slashed,
            *(unicodedata.normalize(f, slashed) for f in ("NFC", "NFD")),
        ]
        for spelling in spellings:
            if (self.root / spelling).is_file():
                return self.root / spelling
        # Some collections list ids, with no extension.
        endings = (ending for suffix in _SUFFIXES for ending in (suffix, suffix.upper()))
        for file in (self.root / f"{slashed}{ending}" for ending in endings):
            if file.is_file():
                return file
        raise UsageError(
            f"{self.place} names the image {self.path}, but there is no file {self.root / slashed}."
        )


@dataclass(frozen=True)
class Listing:
    items: list[Item]
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """For columns that hold class numbers: what they stand for, if the files say."""

    @classmethod
    def joined(cls, parts: Sequence["Listing"]) -> "Listing":
        names = {column: own for part in parts for column, own in part.names.items()}
        return cls([item for part in parts for item in part.items], names)

    def only(self, rows: Iterable[int]) -> "Listing":
        return replace(self, items=[self.items[row] for row in rows])

    def column(self, name: str) -> list[str]:
        for item in self.items:
            if not item.values.get(name):
                raise UsageError(f"{item.place} has no value for {name!r}.")
        return [item.values[name] for item in self.items]

    def files(self) -> list[Path]:
        files, first = [item.file() for item in self.items], dict[Path, Item]()
        for item, file in zip(self.items, files, strict=True):
            if item.name is None and (earlier := first.setdefault(file, item)) is not item:
                raise listed_again(item, earlier)
        return files


def listed_again(item: Item, earlier: Item) -> UsageError:
    before = earlier.place[0].lower() + earlier.place[1:]
    return UsageError(f"{item.place} lists {item.path} again, after {before}.")


def files_under(root: Path) -> list[Path]:
    """Without hidden ones, and what macOS adds to archives."""
    found: list[Path] = []
    for path in sorted(root.iterdir()):
        if not path.name.startswith((".", "__MACOSX")):
            found += files_under(path) if path.is_dir() else [path]
    return found


def is_image(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES


def images_under(root: Path) -> list[Path]:
    return list(filter(is_image, files_under(root)))


def from_folders(root: Path, levels: Sequence[str], files: Iterable[Path]) -> Listing:
    """The folders that lead from `root` to a file are its values of the columns `levels`."""
    items = []
    for file in files:
        path = file.relative_to(root)
        if len(path.parts) <= len(levels):
            raise UsageError(f"{file} does not lie in {root}/{'/'.join(levels).upper()}.")
        values = dict(zip(levels, map(plain_value, path.parts), strict=False))
        items.append(Item(str(file), root, str(path), values))
    return Listing(items)


def plain_value(text: str) -> str:
    """The same for a value however it was saved: 3.0 is 3, and accents are composed."""
    whole = re.fullmatch(r"-?\d+[.,]0{1,2}", text)
    return str(int(number(text))) if whole else unicodedata.normalize("NFC", " ".join(text.split()))


def plain_path(text: str) -> str:
    """The same for a file's name on any system."""
    return unicodedata.normalize("NFC", text.replace("\\", "/")).removeprefix("./")


def likeness(text: str) -> str:
    """The same for spellings that differ in case, width, separators or a closing full stop."""
    plain = unicodedata.normalize("NFKC", text).casefold().rstrip(".,; ")
    return re.sub(r"[\s_]+|(?<=\D)-", " ", plain)
