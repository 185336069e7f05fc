"""Compiling a loop once for each kind of processor, and keeping it in shortbench's cache."""

import hashlib
import shutil
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numba
from filelock import FileLock

from shortbench.models.kernel.vectors import PROCESSOR
from shortbench.support.files import cache_folder

Loop = Callable[..., None]

_one_thread = threading.Lock()


def compiled(loop: Loop, signature: str) -> Loop:
    """`loop` as machine code that lets go of the interpreter's lock, for these types alone."""
    with _one_thread:
        return _compiled(loop, signature)


@cache
def _compiled(loop: Loop, signature: str) -> Loop:
    folder = cache_folder() / "kernels" / f"{loop.__name__}-{_build()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # of workers that start together, one compiles
            try:
                return _cached_in(folder, loop, signature)
            except Exception:  # Numba unpickles its files, so damage can raise anything
                shutil.rmtree(folder)
                return _cached_in(folder, loop, signature)
    except OSError:  # a cache that cannot be written costs only the seconds of compiling
        return _compile(loop, signature, cache=False)


def _cached_in(folder: Path, loop: Loop, signature: str) -> Loop:
    # Numba has one folder for the whole process, which it reads when a function is decorated.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return _compile(loop, signature, cache=True)
    finally:
        numba.config.CACHE_DIR = theirs


def _compile(loop: Loop, signature: str, *, cache: bool) -> Loop:
    code: Loop = numba.njit(signature, cache=cache, nogil=True, error_model="numpy")(loop)
    return code


def _build() -> str:
    """Numba alone would not notice an edit to a helper in another file."""
    sources = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    parts = [*sources, PROCESSOR, numba.__version__, numba.config.BOUNDSCHECK]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
