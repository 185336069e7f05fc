"""Taking turns with other processes."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from shortbench.support.console import note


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
