"""Sharing a loop among PyTorch's own threads.

They spin for a while after each operation, so a second pool would fight them for the cores. Using
them also makes `torch.set_num_threads` hold for the kernel.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch

_Body = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


def parallel_for(count: int, body: Callable[[int, int], None]) -> None:
    """Calls `body(first, last)` on ranges that together cover `range(count)` once."""
    if count < 2 or torch.get_num_threads() == 1 or (run := _torch_parallel_for()) is None:
        body(0, count)
        return
    done: list[int] = []
    errors: list[BaseException] = []

    def guarded(first: int, last: int, _: object) -> None:
        try:
            body(first, last)
            done.append(last - first)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)

    run(0, count, 1, _Body(guarded), None)
    if errors or sum(done) < count:
        # Only an interrupt can end `guarded` before its `try` begins.
        raise errors[0] if errors else KeyboardInterrupt


@cache
def _torch_parallel_for() -> Any:
    """A function of PyTorch's stable C interface. None for a build that keeps it elsewhere."""
    for name in ("libtorch_cpu.so", "libtorch_cpu.dylib", "torch_cpu.dll"):
        if (path := Path(torch.__file__).parent / "lib" / name).exists():
            function = ctypes.CDLL(str(path)).torch_parallel_for
            function.argtypes = [*[ctypes.c_int64] * 3, _Body, ctypes.c_void_p]
            return function
    return None
