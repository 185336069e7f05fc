"""Examples and what is known of each, from folders' names or from tables."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from shortbench.support.errors import UsageError, missing_column
from shortbench.support.spreadsheets import (
    CLASS_NAMES,
    UTF_8,
    as_strings,
    likeness,
    plain_value,
    plain_values,
    read_table,
)

PLACE = "<place>"
"""The column that says where a row is listed, as a sentence would start."""
ROOT, PATH = "<root>", "<path>"
"""The columns of an image's path, as it is listed, and of the folder that it starts from."""
NAME = "<name>"
"""The column of what an image's file was called before it was packed into a table."""
TEXT = "<text>"
"""The column that a listing of texts has in place of those of an image."""

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif",
    ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm",
)  # fmt: skip


@dataclass(frozen=True)
class Listing:
    """A row is checked only when it is used."""

    rows: pd.DataFrame
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """For columns that hold class numbers: what they stand for, if the files say."""
    orders: dict[str, list[str]] = field(default_factory=dict)
    """For columns of categories: their order, if the files say."""

    @classmethod
    def joined(cls, parts: Sequence["Listing"]) -> "Listing":
        names = {column: names for part in parts for column, names in part.names.items()}
        orders = {column: order for part in parts for column, order in part.orders.items()}
        return cls(pd.concat([part.rows for part in parts], ignore_index=True), names, orders)

    def column(self, name: str) -> pd.Series:
        values = self.rows[name].fillna("")
        if (empty := values == "").any():
            raise UsageError(f"{self.rows[PLACE][empty].iloc[0]} has no value for {name!r}.")
        return values

    def packed_names(self) -> pd.Series:
        """The name is missing for each image that is a file of its own."""
        return self.rows.reindex(columns=[NAME])[NAME]

    def files(self, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
        listed = zip(self.rows[PLACE], self.rows[ROOT], self.rows[PATH], strict=True)
        found = [_find_file(place, root, path, suffixes) for place, root, path in listed]
        files = pd.Series(found, self.rows.index, dtype=object)
        loose = self.packed_names().isna()
        _refuse_repeats(self.rows[loose], files[loose])
        return list(files)


def _find_file(place: str, root: Path, path: str, suffixes: Sequence[str]) -> Path:
    if not path:
        raise UsageError(f"{place} names no file.")
    slashed = path.replace("\\", "/")
    spellings = [path, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    # Some collections list ids, with no extension.
    completed = (slashed + ending for suffix in suffixes for ending in (suffix, suffix.upper()))
    for spelling in chain(spellings, completed):
        if (file := root / spelling).is_file():
            return file
    raise UsageError(f"{place} names {path}, but there is no file {root / slashed}.")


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
    return file.suffix.lower() in IMAGE_SUFFIXES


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
    split: str | None = None
    """That of all its rows."""


def from_tables(
    tables: Sequence[Table], file: str, columns: Sequence[str], optional: Collection[str] = ()
) -> Listing:
    """Lists the tables' `columns`, joined on the column `file`."""
    parts, headings = [], list[str]()
    for table in tables:
        cells = read_table(table.path, [file, *columns], table.encoding, table.header)
        parts.append(values_in(cells, table.path, columns))
        parts[-1].rows[ROOT], parts[-1].rows[PATH] = table.root, _paths(cells, table.path, file)
        headings += filter(None, cells.columns)
    whole = Listing.joined(parts)
    if missing := [name for name in columns if name not in whole.rows and name not in optional]:
        places = " and ".join(str(table.path) for table in tables)
        raise missing_column(places, missing[0], headings)
    if len(parts) == 1:
        return whole
    frames = [part.rows for part in parts]
    keys = [rows[PATH].map(plain_path).where(rows[PATH] != "", rows[PLACE]) for rows in frames]
    for rows, part_keys in zip(frames, keys, strict=True):
        _refuse_repeats(rows, part_keys)
    joined = whole.rows.groupby(pd.concat(keys, ignore_index=True), sort=False).first()
    return replace(whole, rows=joined.reset_index(drop=True))


def _paths(cells: pd.DataFrame, path: Path, name: str) -> pd.Series:
    if (found := heading(cells, path, name)) is not None:
        return as_strings(cells[found])
    paths = as_strings(cells.iloc[:, 0])  # a first column with no heading, unless it numbers rows
    if paths.name or paths.iloc[0] in ("0", "1"):
        raise missing_column(path, name, filter(None, cells.columns))
    return paths


def values_in(cells: pd.DataFrame, path: Path, columns: Sequence[str]) -> Listing:
    """Lists those of the columns that a table from `read_table` has."""
    word = "Row" if path.suffix.lower() == ".parquet" else "Line"
    listing = Listing(
        pd.DataFrame({PLACE: [f"{word} {n} of {path}" for n in cells.index]}, cells.index)
    )
    for name in columns:
        if (found := heading(cells, path, name)) is None:
            continue
        listing.rows[name] = plain_values(cells[found])
        if names := cells.attrs.get(CLASS_NAMES, {}).get(found):
            listing.names[name] = names
        if cells[found].dtype == "category":
            listing.orders[name] = list(plain_values(cells[found].cat.categories.to_series()))
    return listing


def heading(cells: pd.DataFrame, path: Path, name: str) -> str | None:
    """Returns a table's own spelling of a column's name, if it has that column."""
    found = [each for each in cells.columns if likeness(each) == likeness(name)]
    found = [each for each in found if each == name] or found
    if len(found) > 1:
        raise UsageError(f"{path} has two columns named {name!r}.")
    return found[0] if found else None


def required_headings(cells: pd.DataFrame, path: Path, names: Iterable[str]) -> list[str]:
    found = {name: heading(cells, path, name) for name in names}
    if lacking := [name for name in found if found[name] is None]:
        raise missing_column(path, lacking[0], filter(None, cells.columns), found.values())
    return list(filter(None, found.values()))
