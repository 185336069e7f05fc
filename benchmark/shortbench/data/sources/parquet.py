"""Parquet files of images or sounds, as the Hub has them."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import ArrowException
from pyarrow.parquet import ParquetFile

from shortbench.data.sources.images import Pixels
from shortbench.data.sources.listings import NAME, PATH, PLACE, ROOT, Listing, values_in
from shortbench.support.console import progress
from shortbench.support.digests import file_digests
from shortbench.support.errors import UnreadableError, UsageError, missing_column
from shortbench.support.files import (
    cache_folder,
    file_digest,
    slug,
    write_atomically,
    writing_to_cache,
)
from shortbench.support.spreadsheets import read_parquet_table

_ROWS_AT_ONCE = 256


def read_parquet(file: Path) -> Any:
    """Reads into memory: the disk cache of `datasets` is keyed on names, and goes stale."""
    import datasets

    try:
        return datasets.Dataset(ParquetFile(file).read())
    except ArrowException as error:
        raise ValueError(str(error)) from error


def pixels_of(rows: Any, column: str, title: str, mode: str | None = None) -> Pixels:
    """Returns [N, C, H, W]. The images must be of one size."""
    import datasets

    images = []
    only = rows.select_columns(column).cast_column(column, datasets.Image(mode=mode))
    with progress(f"Decoding {title}", len(rows)) as advance:
        for batch in only.iter(1000):
            images.append(np.stack([np.atleast_3d(np.asarray(image)) for image in batch[column]]))
            advance(len(images[-1]))
    return np.ascontiguousarray(np.concatenate(images).transpose(0, 3, 1, 2))


def from_parquet(files: Sequence[Path], column: str, others: Sequence[str]) -> Listing:
    """Lists the files in their `column`, with the `others`. Embedded files go into the cache.

    A missing `split` is taken from the file's name, or from its folder's if that is only a number.
    """
    return Listing.joined([_listing(file, column, others) for file in files])


def _listing(file: Path, column: str, others: Sequence[str]) -> Listing:
    try:
        present = ParquetFile(file).schema_arrow.names
        if missing := {column, *others} - {*present, "split"}:
            raise missing_column(file, min(missing), present)
        located = pd.DataFrame(_located(file, column), columns=[PLACE, ROOT, PATH, NAME])
        cells = read_parquet_table(file, [name for name in others if name in present])
    except (OSError, KeyError, TypeError, ValueError, ArrowException) as error:
        raise UnreadableError(
            f"Cannot read {file}: it is damaged or holds something else ({error})."
        ) from error
    listing = values_in(cells, file, others)
    for name in others:
        located[name] = listing.rows[name].to_numpy() if name in present else split_named_by(file)
    return replace(listing, rows=located)


def split_named_by(file: Path) -> str:
    return file.parent.name if file.stem.isdecimal() else re.sub(r"-\d.*", "", file.stem)


def _located(file: Path, column: str) -> Iterator[dict[str, Any]]:
    for number, (digest, path) in enumerate(_contents(file, column), 1):
        place = f"Row {number} of {file}"
        if digest:
            yield {PLACE: place, ROOT: Path(), PATH: str(_kept_at(digest)), NAME: path}
        else:
            root = file.parent if (file.parent / path).is_file() else Path()  # as `datasets` does
            yield {PLACE: f"{place}, which holds paths and not files,", ROOT: root, PATH: path}


def _contents(file: Path, column: str) -> list[tuple[str, str]]:
    """Returns each cell's digest, if it holds a file, and its path. A table is unpacked once."""
    record = cache_folder() / "tables" / f"{file_digests([file])[0]}-{slug(column)}.json"
    with suppress(OSError, ValueError, UsageError):
        contents = [(digest, path) for digest, path in json.loads(record.read_bytes())]
        digests = [digest for digest, _ in contents if digest]
        if file_digests(list(map(_kept_at, digests))) == digests:
            return contents
    batches = ParquetFile(file).iter_batches(_ROWS_AT_ONCE, columns=[column])
    contents = [_unpacked(cell) for batch in batches for cell in batch[column].to_pylist()]
    with writing_to_cache():
        write_atomically(record, json.dumps(contents).encode(), durable=False)
    return contents


def _unpacked(cell: Mapping[str, Any] | bytes | str | None) -> tuple[str, str]:
    if not isinstance(cell, Mapping):
        cell = {"bytes": cell} if isinstance(cell, bytes) else {"path": cell}
    content, path = cell.get("bytes"), str(cell.get("path") or "")
    if content is None:
        return "", path
    kept = _kept_at(digest := hashlib.sha256(content).hexdigest())
    if not kept.is_file() or file_digest(kept) != digest:
        with writing_to_cache():
            write_atomically(kept, content, durable=False)
    return digest, path


def _kept_at(digest: str) -> Path:
    return cache_folder() / "photos" / digest[:2] / digest
