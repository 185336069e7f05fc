"""Keeping a user's method apart from whatever else computes.

Its code can change a process in ways that no list could undo, as by a global hook or a patched
class. So once it has run here, other work goes to a new process.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from shortbench.support.console import use_plain_warnings
from shortbench.support.machine import importing_libraries

_users_methods: set[str] = set()
_for_calls: list[ProcessPoolExecutor] = []


def record_method(origin: str | None) -> None:
    """Notes that a method's code runs in this process. A baseline's origin is None."""
    if origin is not None:
        _users_methods.add(origin)


def is_clean_for(origin: str | None) -> bool:
    """Says whether no user's method has run in this process, apart from that one."""
    return _users_methods <= {origin}


def new_process(setup: Callable[..., object], *arguments: Any) -> ProcessPoolExecutor:
    """Starts a process, which calls `setup` and then waits for work. It has a pool to itself, since
    a pool that loses one process gives up on all its work."""
    packed = pickle.dumps(partial(setup, *arguments))
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (packed,))
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")  # or the process would run the user's script
    try:
        pool.submit(int)
    finally:
        sys.modules["__main__"] = script
    return pool


def end_process(pool: ProcessPoolExecutor, *, now: bool) -> None:
    """Waits for its work, unless it must end `now`."""
    for process in list((pool._processes or {}).values()) if now else ():
        process.kill()
    pool.shutdown()


def call_apart(work: Callable[[], object]) -> None:
    """Calls it in a process in which no user's method has run, with as many threads as this one.
    The next call shares that process, until `end_calls_apart`."""
    import torch  # not at the top, which a new process runs before `_start`

    if not _for_calls:
        _for_calls.append(new_process(_set_threads, torch.get_num_threads()))
    try:
        _for_calls[0].submit(_call, Path.cwd(), dict(os.environ), cloudpickle.dumps(work)).result()
    except BaseException:
        end_calls_apart()
        raise


def end_calls_apart() -> None:
    while _for_calls:
        end_process(_for_calls.pop(), now=True)


def _set_threads(threads: int) -> None:
    import torch

    torch.set_num_threads(threads)


def _call(folder: Path, environment: dict[str, str], work: bytes) -> None:
    os.chdir(folder)
    os.environ.update(environment)
    pickle.loads(work)()


def _start(setup: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    use_plain_warnings()
    with importing_libraries():
        pickle.loads(setup)()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
