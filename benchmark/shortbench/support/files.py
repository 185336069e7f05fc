"""Writing files so that a crash, a full disk or a second process loses nothing."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError, UsageError

_FULL = (errno.ENOSPC, errno.EDQUOT)
_BAD_PLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.EISDIR)


def slug(text: str) -> str:
    """Returns `text` as one harmless component of a path."""
    return re.sub(r"[^A-Za-z0-9_@-]+", "_", text)[:80] or "_"


def json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """For small files it is twice as fast as `hashlib.file_digest`, which clears a large buffer."""
    sha = hashlib.sha256()
    try:
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(2**16):
                sha.update(chunk)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    return sha.hexdigest()


@contextmanager
def writing_to(place: Path, setting: str) -> Iterator[None]:
    """Explains a failure to write under `place`, which the user can move with `setting`."""
    try:
        yield
    except OSError as error:
        if error.errno in _FULL:
            raise ShortbenchError(
                f"The disk that holds {place} is full. Free some space, or choose another place "
                f"with {setting}, and run the command again."
            ) from error
        if error.errno == errno.ENOLCK:
            raise ShortbenchError(
                f"The file system that holds {place} gives no locks, like NFS without its lock "
                f"service. Choose another place with {setting}."
            ) from error
        if error.errno in _BAD_PLACE:
            reason = "a file is in the way" if error.errno == errno.EEXIST else error.strerror
            raise UsageError(
                f"Cannot write to {place}: {reason}. Choose another place with {setting}."
            ) from error
        raise


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old file or the new one, never a part; if `durable`, after a crash too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def locked(path: Path, *, wait: bool = True) -> AbstractContextManager[object]:
    """Takes the lock at `path` for a `with` block, and says so if that means waiting. Unless it
    may `wait`, it raises `Timeout` where another process has the lock."""
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
    note(f"Waiting for another process that is working in {path.parent}")
    return lock.acquire()


def cache_folder() -> Path:
    """Returns the folder that keeps downloads, decoded images, features and compiled code."""
    chosen = os.environ.get("SHORTBENCH_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("shortbench")


def writing_to_cache() -> AbstractContextManager[None]:
    return writing_to(cache_folder(), "SHORTBENCH_CACHE")
