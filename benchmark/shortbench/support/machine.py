"""The machine that this process runs on: its processor, its memory allocator and its faults."""

import ctypes
import errno
import gc
import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8

_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ESTALE, errno.ENOLCK)
_FAILED_WRITES = (
    r"PytorchStreamWriter failed writing|\] \. unexpected pos|\d+ requested and \d+ written"
)
"""PyTorch and NumPy do not pass on the system's reason."""


def is_machines_fault(traceback: str) -> bool:
    """It goes by the text, since libraries wrap the system's errors in other ones."""
    reported = (
        f"[Errno {code}]" in traceback or os.strerror(code) in traceback for code in _FAULTS
    )
    return any(reported) or bool(re.search(_FAILED_WRITES, traceback))


@cache
def processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def processor_seconds() -> float:
    """Returns how long this process has computed, on all its threads and in finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Spares every training step from faulting its buffers in anew.

    It tunes glibc for the whole process, so only the suite's own processes call it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TRIM_THRESHOLD, 2**29)
        mallopt(_ARENA_MAX, 1)


@contextmanager
def importing_libraries() -> Iterator[None]:
    """Keeps the garbage collector off what the block imports, and off all that came before. Walking
    PyTorch's objects would add a quarter to the import, and about a second as the process ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
