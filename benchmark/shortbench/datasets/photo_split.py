"""Splits of photographs, which are read from disk as they are needed."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from shortbench.datasets.sampling import stream
from shortbench.datasets.split import Split
from shortbench.sources.decoding import SIDE, decode_photo
from shortbench.sources.images import Integers
from shortbench.sources.photos import Photos
from shortbench.support.errors import UsageError

VALIDATION_SHARE = 0.1


class PhotoSplit(Split):
    """Its rows are the digests of files."""

    _rows_at_once = 32

    def __init__(self, photos: Photos, rows: Integers, metadata: Mapping[str, Integers]) -> None:
        """`metadata` has a value for each of `rows`."""
        self._hold(photos.digests[rows], photos.columns["label"][rows], metadata)
        self._files = {photos.digests[row].tobytes(): photos.files[row] for row in rows}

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
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pixels = np.array(list(pool.map(decode_photo, self._paths(rows))), dtype=np.uint8)
        images = torch.from_numpy(pixels).reshape(*rows.shape[:-1], *self.input_shape)
        return super()._as_inputs(images.to(rows.device))

    def _joined(self, parts: Sequence[Split]) -> Split:
        new = super()._joined(parts)
        assert isinstance(new, PhotoSplit)
        new._files = {k: v for p in parts if isinstance(p, PhotoSplit) for k, v in p._files.items()}
        return new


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
