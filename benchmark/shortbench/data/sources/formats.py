"""Readers of the files that image collections come in. Each gives [N, C, H, W] and labels."""

import gzip
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shortbench.data.sources.catalog import Collection
from shortbench.data.sources.images import Integers, Pixels
from shortbench.data.sources.parquet import pixels_of, read_parquet
from shortbench.support.errors import UnreadableError


def read(files: Sequence[Path], collection: Collection) -> tuple[Pixels, Integers]:
    try:
        if files[0].suffix == ".parquet":
            pixels, labels = _read_parquet(files, collection)
        else:
            pixels, labels = _TORCHVISION_READERS[collection.torchvision_format](files)
        if pixels.shape != (len(labels), *collection.shape):
            raise ValueError(f"{len(labels)} labels for images of shape {pixels.shape}")
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each decoder has its own ways to reject damaged bytes
        raise UnreadableError(
            f"Cannot read {', '.join(map(str, files))}: {_diagnosis(files[0], error)}."
        ) from error
    return pixels, labels.astype(np.int64)


def _diagnosis(file: Path, error: BaseException) -> str:
    if file.stat().st_size < 1024 and file.read_bytes().startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the data (run `git lfs pull` in its repository)"
    return f"it is damaged or holds something else ({str(error).strip().rstrip('.')}). Replace it"


def _read_parquet(files: Sequence[Path], collection: Collection) -> tuple[Pixels, Integers]:
    column, mode = collection.image_column, "L" if collection.shape[0] == 1 else "RGB"
    pixels, labels = [], []
    for rows in map(read_parquet, files):
        if missing := {column, "label"} - set(rows.column_names):
            raise ValueError(f"no column {min(missing)!r}, only {rows.column_names}")
        pixels.append(pixels_of(rows, column, collection.repo, mode))
        labels.append(rows.data["label"].to_numpy())
    return np.concatenate(pixels), np.concatenate(labels)


def _read_idx(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    def array(file: Path) -> Pixels:
        content = file.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if not content.startswith(b"\0\0\x08"):
            raise ValueError("not an IDX file of bytes")
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)

    images, labels = map(array, files)
    return images[:, None], labels.astype(np.int64)


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10 comes pickled. This loads its arrays, and refuses whatever would run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype"), ("_codecs", "encode")):
            return super().find_class(module, name)
        if module.startswith("numpy.") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]  # it moved between NumPy 1 and 2
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which CIFAR-10 does not")


def _read_cifar(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    batches = []
    for path in files:
        with path.open("rb") as file:
            batches.append(_ArraysOnly(file, encoding="latin1").load())
    pixels = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
    return pixels, np.concatenate([batch["labels"] for batch in batches])


def _read_mat(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    from scipy.io import loadmat

    content = loadmat(files[0])
    return content["X"].transpose(3, 2, 0, 1), content["y"].ravel() % 10  # digit 0 is stored as 10


_TORCHVISION_READERS = {"idx": _read_idx, "cifar": _read_cifar, "mat": _read_mat}
