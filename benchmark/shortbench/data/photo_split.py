"""Splits of photographs, which are read from disk as they are needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from shortbench.data.sampling import stream
from shortbench.data.sources.decoding import SIDE, decode_ahead, open_photo
from shortbench.data.sources.images import Integers
from shortbench.data.sources.photos import Photos
from shortbench.data.split import Split
from shortbench.support.errors import UsageError
from shortbench.support.machine import usable_cores

VALIDATION_SHARE = 0.1
_MOST_THREADS = 16


class PhotoSplit(Split):
    """Its rows are the digests of files."""

    _rows_at_once = 32

    def __init__(self, photos: Photos, rows: Integers, metadata: Mapping[str, Integers]) -> None:
        """`metadata` has a value for each of `rows`."""
        self._hold(photos.digests[rows], photos.columns["label"][rows], metadata)
        self._files = {photos.digests[row].tobytes(): photos.files[row] for row in rows}
        self._names = photos.names and [photos.names[row] for row in rows]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return 3, SIDE, SIDE

    def _pixels(self) -> Tensor:
        raise UsageError(
            "Photographs stay on disk, so this split has no `images`. Take some rows with "
            "split.inputs(index), or go through them with task.batches() or a DataLoader."
        )

    def _paths(self, rows: Tensor) -> list[Path]:
        return [self._files[digest.tobytes()] for digest in rows.reshape(-1, 32).cpu().numpy()]

    def _as_inputs(self, rows: Tensor) -> Tensor:
        (inputs,) = self._decoded([rows.cpu()])
        return inputs

    def _in_batches(self, order: Tensor | None, size: int) -> Iterator[Tensor]:
        # One read from the device serves all the batches.
        rows = (self._data if order is None else self._data[order]).cpu()
        return self._decoded(rows.split(size, dim=-2) if len(self) else [])

    def _decoded(self, batches: Sequence[Tensor]) -> Iterator[Tensor]:
        # A GPU leaves the cores free. On a CPU, decoding keeps to the run's number of threads.
        on_cpu = self.device.type == "cpu"
        threads = torch.get_num_threads() if on_cpu else min(usable_cores(), _MOST_THREADS)
        for rows, photos in zip(
            batches, decode_ahead(map(self._paths, batches), threads), strict=True
        ):
            images = torch.from_numpy(photos).reshape(*rows.shape[:-1], *self.input_shape)
            if self.device.type == "cuda":  # from pinned memory, the copy does not wait for the GPU
                images = images.pin_memory().to(self.device, non_blocking=True)
            yield super()._as_inputs(images.to(self.device))

    def _picture(self, row: int) -> Image:
        return open_photo(self._paths(self._data[row])[0])

    def _map(self, change: Callable[[Tensor], Tensor]) -> Split:
        new = super()._map(change)
        assert isinstance(new, PhotoSplit)
        new._names = None
        return new

    def _joined(self, parts: Sequence[Split]) -> Split:
        new = super()._joined(parts)
        assert isinstance(new, PhotoSplit)
        new._files = {k: v for p in parts if isinstance(p, PhotoSplit) for k, v in p._files.items()}
        return new


def file_names(split: Split) -> Sequence[str] | None:
    """For a whole split of a user's own images."""
    return split._names if isinstance(split, PhotoSplit) else None


def hold_out(photos: Photos, rows: Integers, strata: Integers) -> tuple[Integers, Integers]:
    """`rows` as training and validation rows: a tenth of each stratum, and the same every time.

    Copies of one file stay together.
    """
    random, chosen = stream(0, "validation"), set()
    for stratum in np.unique(strata[rows]):
        own = random.permutation(rows[strata[rows] == stratum])
        count = max(round(VALIDATION_SHARE * len(own)), int(len(own) > 1))
        chosen |= {digest.tobytes() for digest in photos.digests[own[:count]]}
    held = np.array([photos.digests[row].tobytes() in chosen for row in rows], dtype=np.bool_)
    return rows[~held], rows[held]


def unseen_in(photos: Photos, rows: Integers, others: Integers) -> Integers:
    """Those of `rows` whose file has no copy among `others`."""
    seen = {digest.tobytes() for digest in photos.digests[others]}
    return rows[np.array([d.tobytes() not in seen for d in photos.digests[rows]], dtype=np.bool_)]
