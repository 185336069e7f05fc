"""Parquet files of images, read through `datasets` as the Hub has them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shortbench.data.sources.images import Pixels
from shortbench.data.sources.listings import NAME, PATH, PLACE, ROOT, Listing
from shortbench.support.console import progress
from shortbench.support.errors import UnreadableError, unknown
from shortbench.support.files import cache_folder, file_digest, write_atomically, writing_to_cache
from shortbench.support.spreadsheets import plain_value


def read_parquet(file: Path) -> Any:
    """Reads into memory: the disk cache of `datasets` is keyed on names, and goes stale."""
    import datasets
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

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


def from_parquet(files: Sequence[Path], image: str, columns: Sequence[str] | None) -> Listing:
    """Lists their images with these columns, or with all. Embedded images go into the cache.

    A missing `split` is taken from the file's name, or from its folder's if that is only a number.
    """
    return Listing.joined([_listing(file, image, columns) for file in files])


def _listing(file: Path, image: str, columns: Sequence[str] | None) -> Listing:
    import datasets

    try:
        rows = read_parquet(file)
        wanted = [c for c in rows.column_names if c != image] if columns is None else columns
        if missing := {image, *wanted} - {*rows.column_names, "split"}:
            raise unknown(f"column of {file}:", min(missing), rows.column_names)
        cells = rows.select_columns(image).cast_column(image, datasets.Image(decode=False))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise UnreadableError(
            f"Cannot read {file}: it is damaged or holds something else ({error})."
        ) from error
    located = [_located(row[image], file, number) for number, row in enumerate(cells, 1)]
    table = pd.DataFrame(located, columns=[PLACE, ROOT, PATH, NAME])
    split = file.parent.name if file.stem.isdecimal() else re.sub(r"-\d.*", "", file.stem)
    for name in wanted:
        values = rows.data[name].to_pylist() if name in rows.column_names else [split] * len(rows)
        table[name] = ["" if value is None else plain_value(str(value)) for value in values]
    features = {k: v for k, v in rows.features.items() if isinstance(v, datasets.ClassLabel)}
    names = {k: {str(n): name for n, name in enumerate(v.names)} for k, v in features.items()}
    return Listing(table, names)


def _located(cell: Mapping[str, Any] | None, file: Path, number: int) -> dict[str, Any]:
    place, path = f"Row {number} of {file}", (cell and cell["path"]) or ""
    if cell and cell["bytes"] is not None:
        return {PLACE: place, ROOT: Path(), PATH: str(_unpacked(cell["bytes"])), NAME: path}
    root = file.parent if (file.parent / path).is_file() else Path()  # as `datasets` reads it
    return {PLACE: f"{place}, which holds paths and not images,", ROOT: root, PATH: path}


def _unpacked(content: bytes) -> Path:
    digest = hashlib.sha256(content).hexdigest()
    path = cache_folder() / "photos" / digest[:2] / digest
    if not path.is_file() or file_digest(path) != digest:
        with writing_to_cache():
            write_atomically(path, content, durable=False)
    return path
