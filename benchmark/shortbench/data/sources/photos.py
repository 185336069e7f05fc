"""Photographs, which stay on disk and are known by the digests of their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from shortbench.data.sources.decoding import decode_photo
from shortbench.data.sources.images import Integers, Pixels, digest
from shortbench.support.cache import cache_folder, writing_to_cache
from shortbench.support.errors import UnreadableError, first_few
from shortbench.support.files import file_digest, write_atomically
from shortbench.support.progress import progress


@dataclass(frozen=True)
class Photos:
    files: list[Path]
    digests: Pixels
    """[N, 32]: the SHA-256 of each file."""
    columns: dict[str, Integers]
    """`label`, and what else is known."""
    names: Sequence[str] | None = None
    """What their owner calls them, for a user's own."""

    @classmethod
    def of(
        cls,
        files: Sequence[Path],
        columns: Mapping[str, Sequence[int]],
        names: Sequence[str] | None = None,
    ) -> "Photos":
        """In the order given. Names the files that cannot be read."""
        digests = np.frombuffer(bytes.fromhex("".join(map(file_digest, files))), np.uint8)
        arrays = {name: np.array(values, dtype=np.int64) for name, values in columns.items()}
        places = [file.absolute() for file in files]
        photos = cls(places, digests.reshape(-1, 32).copy(), arrays, names)
        photos._check()
        return photos

    def in_content_order(self) -> "Photos":
        """So that no copy's file names or row order can show in a dataset."""
        rows = np.lexsort([*(self.columns[k] for k in sorted(self.columns)), *self.digests.T[::-1]])
        columns = {name: column[rows] for name, column in self.columns.items()}
        names = self.names and [self.names[row] for row in rows]
        return Photos([self.files[row] for row in rows], self.digests[rows], columns, names)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.digests, *(self.columns[name] for name in sorted(self.columns)))

    def rows_of(self, label: int) -> Integers:
        return np.flatnonzero(self.columns["label"] == label)

    def _check(self) -> None:
        checked = cache_folder() / "photos" / f"{digest(np.unique(self.digests, axis=0))}.readable"
        if checked.exists():
            return
        faults = []
        with progress("Checking the images", len(self.files)) as advance:
            for file in self.files:
                try:
                    decode_photo(file)
                except UnreadableError as error:
                    faults.append(str(error))
                advance(1)
        if faults:
            raise UnreadableError("\n".join(first_few(faults)))
        with writing_to_cache():
            write_atomically(checked, b"")
