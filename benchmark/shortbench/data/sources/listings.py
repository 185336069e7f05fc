"""Image files and what is known of each, from folders' names or from tables."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from shortbench.support.errors import UsageError, unknown
from shortbench.support.spreadsheets import UTF_8, likeness, plain_value, read_table

PLACE = "<place>"
"""The column that says where a row is listed, as a sentence would start."""
ROOT, PATH = "<root>", "<path>"
"""The columns of an image's path, as it is listed, and of the folder that it starts from."""
NAME = "<name>"
"""The column of what an image's file was called before it was packed into a table."""
TEXT = "<text>"
"""The column that a listing of texts has in place of those of an image."""

_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif",
    ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm",
)  # fmt: skip


@dataclass(frozen=True)
class Listing:
    """A row is checked only when it is used."""

    rows: pd.DataFrame
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """For columns that hold class numbers: what they stand for, if the files say."""

    @classmethod
    def joined(cls, parts: Sequence["Listing"]) -> "Listing":
        names = {column: names for part in parts for column, names in part.names.items()}
        return cls(pd.concat([part.rows for part in parts], ignore_index=True), names)

    def column(self, name: str) -> pd.Series:
        values = self.rows[name].fillna("")
        if (empty := values == "").any():
            raise UsageError(f"{self.rows[PLACE][empty].iloc[0]} has no value for {name!r}.")
        return values

    def packed_names(self) -> pd.Series:
        """The name is missing for each image that is a file of its own."""
        return self.rows.reindex(columns=[NAME])[NAME]

    def files(self) -> list[Path]:
        listed = self.rows[[PLACE, ROOT, PATH]].to_numpy()
        files = pd.Series([_find_file(*row) for row in listed], self.rows.index, dtype=object)
        loose = self.packed_names().isna()
        _refuse_repeats(self.rows[loose], files[loose])
        return list(files)


def _find_file(place: str, root: Path, path: str) -> Path:
    if not path:
        raise UsageError(f"{place} names no image.")
    slashed = path.replace("\\", "/")
    spellings = [path, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    # Some collections list ids, with no extension.
    completed = (slashed + ending for suffix in _SUFFIXES for ending in (suffix, suffix.upper()))
    for spelling in chain(spellings, completed):
        if (file := root / spelling).is_file():
            return file
    raise UsageError(f"{place} names the image {path}, but there is no file {root / slashed}.")


def _refuse_repeats(rows: pd.DataFrame, keys: pd.Series) -> None:
    if len(repeated := keys[keys.duplicated()]):
        first, again = rows[keys == repeated.iloc[0]][:2].to_dict("records")
        before = first[PLACE][0].lower() + first[PLACE][1:]
        raise UsageError(f"{again[PLACE]} lists {again[PATH]} again, after {before}.")


def files_under(root: Path) -> list[Path]:
    """Leaves out hidden files, and what macOS adds to archives."""
    found: list[Path] = []
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        if not entry.name.startswith((".", "__MACOSX")):
            found += files_under(root / entry.name) if entry.is_dir() else [root / entry.name]
    return found


def is_image(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES


def plain_path(text: str) -> str:
    """Spells a file's name in the same way on any system."""
    return unicodedata.normalize("NFC", text.replace("\\", "/")).removeprefix("./")


def from_folders(root: Path, levels: Sequence[str], files: Iterable[Path]) -> Listing:
    """The folders that lead from `root` to a file are its values of the columns `levels`."""
    rows = []
    for file in files:
        path = file.relative_to(root)
        if len(path.parts) <= len(levels):
            raise UsageError(f"{file} does not lie in {root}/{'/'.join(levels).upper()}.")
        values = dict(zip(levels, map(plain_value, path.parts), strict=False))
        rows.append({PLACE: str(file), ROOT: root, PATH: str(path), **values})
    return Listing(pd.DataFrame(rows, columns=[PLACE, ROOT, PATH, *dict.fromkeys(levels)]))


class Table(NamedTuple):
    path: Path
    root: Path
    """The folder that its images' paths start from."""
    encoding: str = UTF_8
    header: Sequence[str] = ()
    """The names of its columns, if it has no header."""


def from_tables(
    tables: Sequence[Table], image: str, columns: Sequence[str], optional: Collection[str] = ()
) -> Listing:
    """Lists the tables' `columns`, joined on the column `image`."""
    parts, headings = [], list[str]()
    for table in tables:
        cells = read_table(table.path, [image, *columns], table.encoding, table.header)
        parts.append(_listed_rows(table, cells, image, columns))
        headings += filter(None, cells.columns)
    rows = pd.concat(parts, ignore_index=True)
    if missing := [name for name in columns if name not in rows and name not in optional]:
        places = " and ".join(str(table.path) for table in tables)
        raise unknown(f"column of {places}:", missing[0], headings)
    if len(parts) > 1:
        keys = [part[PATH].map(plain_path).where(part[PATH] != "", part[PLACE]) for part in parts]
        for part, part_keys in zip(parts, keys, strict=True):
            _refuse_repeats(part, part_keys)
        rows = rows.groupby(pd.concat(keys, ignore_index=True), sort=False).first()
    return Listing(rows.reset_index(drop=True))


def texts_in(
    table: Table, texts: Sequence[str], columns: Sequence[str], optional: Collection[str]
) -> pd.DataFrame:
    """Lists the table's `columns`, and its columns of `texts` as they are written."""
    cells = read_table(table.path, [*texts, *columns], table.encoding, table.header, prose=True)
    for name in (*texts, *columns):
        if name not in optional and _column(table, cells, name) is None:
            raise unknown(f"column of {table.path}:", name, filter(None, cells.columns))
    as_written = {name: _column(table, cells, name) for name in texts}
    return _values(table, cells, columns).assign(**as_written)


def _listed_rows(
    table: Table, cells: pd.DataFrame, image: str, columns: Sequence[str]
) -> pd.DataFrame:
    if (paths := _column(table, cells, image)) is None:
        paths = cells.iloc[:, 0]  # a first column with no heading, unless it numbers the rows
        if paths.name or paths.iloc[0] in ("0", "1"):
            raise unknown(f"column of {table.path}:", image, filter(None, cells.columns))
    return _values(table, cells, columns).assign(**{ROOT: table.root, PATH: paths})


def _values(table: Table, cells: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Returns those of the columns that the table has."""
    rows = pd.DataFrame({PLACE: [f"Line {n} of {table.path}" for n in cells.index]}, cells.index)
    for name in columns:
        if (values := _column(table, cells, name)) is not None:
            rows[name] = values.map(plain_value)
    return rows


def _column(table: Table, cells: pd.DataFrame, name: str) -> pd.Series | None:
    found = cells.loc[:, cells.columns.map(likeness) == likeness(name)]
    if found.shape[1] > 1:
        raise UsageError(f"{table.path} has two columns named {name!r}.")
    return found.iloc[:, 0] if found.shape[1] else None
