"""The digests of many files, kept in the cache for as long as none of the files changes."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shortbench.support.files import cache_folder, file_digest, write_atomically

_SETTLED_AFTER_NS = 10 * 10**9
"""A file system's clock is coarse, so a newer file could change again and keep its times."""


def file_digests(files: Sequence[Path]) -> list[str]:
    state = _settled_state(files)
    if state is None:
        return [file_digest(file) for file in files]
    kept = cache_folder() / "digests" / state
    with suppress(OSError, ValueError):
        checksum, *digests = kept.read_text("ascii").split()
        if checksum == _checksum(digests):
            return digests
    digests = [file_digest(file) for file in files]
    with suppress(OSError):  # a cache that cannot be written costs only the seconds of hashing
        write_atomically(kept, "\n".join([_checksum(digests), *digests]).encode(), durable=False)
    return digests


def _settled_state(files: Sequence[Path]) -> str | None:
    """Returns a digest of the files' identities, sizes and times, unless one has just changed."""
    sha, latest = hashlib.sha256(), time.time_ns() - _SETTLED_AFTER_NS
    for file in files:
        try:
            status = file.stat()
        except OSError:
            return None
        times = status.st_mtime_ns, status.st_ctime_ns
        if max(times) > latest:
            return None
        sha.update(ascii((str(file), status.st_ino, status.st_size, times)).encode())
    return sha.hexdigest()


def _checksum(digests: Sequence[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()
