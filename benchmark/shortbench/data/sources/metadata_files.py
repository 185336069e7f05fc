"""Tables that list image files: delimited text, and the metadata files of Hugging Face's
`imagefolder`."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from shortbench.data.sources.listings import (
    Item,
    Listing,
    likeness,
    listed_again,
    plain_path,
    plain_value,
)
from shortbench.data.sources.parquet import read_parquet
from shortbench.support.errors import UsageError, unknown
from shortbench.support.spreadsheets import Row, decode_text, read_rows

USUAL_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class MetadataFile(NamedTuple):
    path: Path
    root: Path
    """The folder that its images' paths start from."""
    encoding: str | None = None
    header: Sequence[str] = ()
    """The names of its columns, if it has none of its own."""


def from_metadata(
    files: Sequence[MetadataFile],
    image: str,
    columns: Sequence[str],
    optional: Collection[str] = (),
) -> Listing:
    """The files' columns, joined on the column `image`."""
    items: dict[str, Item] = {}
    headings: list[str] = []
    for file in files:
        header, body = _read(file, image, columns)
        headings += header
        own: dict[str, Item] = {}
        for item in _items(file, header, body, image, columns):
            key = plain_path(item.path) or item.place
            if len(files) == 1:  # a repeat may be among the rows that are ignored
                key = item.place
            if own.setdefault(key, item) is not item:
                raise listed_again(item, own[key])
            first = items.get(key, item)
            items[key] = replace(first, values=item.values | first.values)
    for name in columns:
        if name not in optional and likeness(name) not in map(likeness, headings):
            places = " and ".join(str(file.path) for file in files)
            raise unknown(f"column of {places}:", name, filter(None, headings))
    return Listing(list(items.values()))


def with_split_from_folder(listing: Listing, column: str, root: Path) -> Listing:
    """Where the table has no such column: the name of the table's folder, or if that is `root`,
    of the first folder in an image's path."""

    def folder(item: Item) -> str:
        folders = PurePosixPath(plain_path(item.path)).parts[:-1]
        return item.root.name if item.root != root else next(iter(folders), "")

    items = [replace(i, values={column: plain_value(folder(i))} | i.values) for i in listing.items]
    if items and not any(item.values[column] for item in items):
        raise UsageError(
            f"Nothing gives the images under {root} a {column}. Add that column, or name "
            "another as columns.split."
        )
    return replace(listing, items=items)


def _read(file: MetadataFile, image: str, columns: Sequence[str]) -> tuple[list[str], list[Row]]:
    """The header, and the rows below it. Those above it are titles."""
    try:
        if file.path.suffix == ".parquet":
            return _tabulated(enumerate(read_parquet(file.path), 1))
        if file.path.suffix == ".jsonl":
            return _tabulated(_json_lines(decode_text(file.path, file.encoding)))
        rows = read_rows(file.path, file.encoding, comments=False)
    except (OSError, ValueError) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else error
        raise UsageError(f"Cannot read {file.path}: {reason}") from None
    if not rows:
        raise UsageError(f"{file.path} has no rows.")
    if file.header:
        return list(file.header), [row for row in rows if row.cells != list(file.header)]
    wanted = {*map(likeness, [image, *columns])}
    top = max(rows[:20], key=lambda row: len(wanted.intersection(map(likeness, row.cells))))
    header, body = top.cells, [r for r in rows if r.line > top.line and r.cells != top.cells]
    # CelebA's lists, like R's tables, give the first column no heading.
    short = body and all(len(row.cells) == len(header) + 1 for row in body)
    return [image, *header] if short and likeness(image) not in map(
        likeness, header
    ) else header, body


def _json_lines(text: str) -> Iterable[tuple[int, Mapping[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield number, dict(json.loads(line.strip() or "{}"))
        except (TypeError, ValueError):
            raise ValueError(f"line {number} is not a JSON object.") from None


def _tabulated(records: Iterable[tuple[int, Mapping[str, Any]]]) -> tuple[list[str], list[Row]]:
    rows = {line: record for line, record in records if record}
    header = list(dict.fromkeys(key for record in rows.values() for key in record))
    return header, [
        Row(line, ["" if record.get(key) is None else str(record[key]) for key in header])
        for line, record in rows.items()
    ]


def _items(
    file: MetadataFile, header: list[str], body: list[Row], image: str, columns: Sequence[str]
) -> Iterable[Item]:
    keys = [likeness(cell) for cell in header]
    if likeness(image) not in keys:
        raise unknown(f"column of {file.path}:", image, filter(None, header))
    at = {name: keys.index(likeness(name)) for name in (image, *columns) if likeness(name) in keys}
    for name in at:
        if keys.count(likeness(name)) > 1:
            raise UsageError(f"{file.path} has two columns named {name!r}.")
    for row in body:
        place = f"Line {row.line} of {file.path}"
        if any(row.cells[len(keys) :]):
            raise UsageError(f"{place} has more cells than the header. Put text in quotes.")
        values = {name: plain_value(row.cell(at[name])) for name in columns if name in at}
        yield Item(place, file.root, row.cell(at[image]), values)
