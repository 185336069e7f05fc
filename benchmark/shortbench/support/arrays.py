"""Small NPZ files of integers."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES = 64 * 10**6
"""Unpacked. A byte can be a value, which then takes eight."""


def pack_integers(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    def narrow(array: NDArray[Any]) -> NDArray[Any]:
        ends = (array.min(initial=0), array.max(initial=0))
        return array.astype(np.min_scalar_type(min(ends[0], -1 - ends[1])))

    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **{k: narrow(v) for k, v in arrays.items()})
    return buffer.getvalue()


def unpack_integers(
    content: bytes, most_bytes: int | None = _MOST_BYTES
) -> dict[str, NDArray[np.int64]]:
    """Raises ValueError. Unpickles nothing."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(item.file_size for item in archive.infolist())
        if most_bytes is not None and size > most_bytes:
            raise ValueError(
                f"it unpacks to {size // 10**6:,} MB, and the limit is {most_bytes // 10**6} MB"
            )
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return {k: np.asarray(arrays[k]).astype(np.int64, casting="safe") for k in arrays.files}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, TypeError) as error:
        raise ValueError(f"it is cut short or damaged ({error})") from error
