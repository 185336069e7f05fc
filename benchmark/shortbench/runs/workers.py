"""Running on this machine: in this process, or in workers of which any may die alone."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

import torch

from shortbench.methods.method_code import code_digest
from shortbench.methods.method_files import file_of, load_file
from shortbench.runs.devices import choose_device
from shortbench.runs.job import Failure, Job, attempt
from shortbench.support.console import use_plain_warnings
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.locks import BusyError
from shortbench.support.machine import keep_freed_memory, usable_cores
from shortbench.support.progress import forbid_bars

_MOST_WORKERS_A_CORE = 4
"""More would only take memory. Results do not depend on their number."""

_DIED = (
    "A worker process died: it was killed, it ran out of memory (use fewer jobs), or a script "
    'calls sb.evaluate outside `if __name__ == "__main__":`.'
)


@dataclass(frozen=True)
class Local:
    workers: int | Literal["auto"] | None
    """auto is one for each core or GPU. With None, runs train in this process."""

    def device(self, name: str) -> torch.device:
        return choose_device(name)

    def at_once(self, device: torch.device) -> int:
        if self.workers != "auto":
            return min(self.workers or 1, _MOST_WORKERS_A_CORE * usable_cores())
        if device.type == "cpu":
            return usable_cores()
        return torch.cuda.device_count() if device == torch.device("cuda") else 1

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Failure | None], None, None]:
        if self.workers is None:
            yield from ((job, attempt(job, wait=True)) for job in jobs)
        else:
            yield from _in_workers(jobs, min(self.at_once(jobs[0].experiment.device), len(jobs)))


def _in_workers(jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, Failure | None]]:
    """A job that another process has goes to the back of the queue, and is then waited for."""
    files, others = method_files(jobs), set(multiprocessing.active_children())
    pending = deque((job, False) for job in jobs)
    # A pool for each worker, since a pool that loses one process gives up on all its work.
    start = partial(_pool, files, jobs[0].experiment.device)
    pools, idle = [start(place) for place in range(workers)], list(range(workers))
    running: dict[Future[Failure | None], tuple[Job, int]] = {}
    try:
        while pending or running:
            while pending and idle:
                task, place = pending.popleft(), idle.pop()
                try:
                    future = pools[place].submit(attempt_in_worker, *task)
                except BrokenProcessPool:  # it died during or after its last job
                    pools[place] = start(place)
                    future = pools[place].submit(attempt_in_worker, *task)
                running[future] = task[0], place
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                job, place = running.pop(future)
                idle.append(place)
                if isinstance(future.exception(), BusyError):
                    pending.append((job, True))
                elif isinstance(future.exception(), BrokenProcessPool):
                    yield job, Failure(_DIED, ShortbenchError(_DIED))
                else:
                    yield job, future.result()
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        for pool in pools:
            pool.shutdown()


def method_files(jobs: Sequence[Job]) -> set[Path]:
    """What a worker must run before it can take these jobs."""
    if any(job.experiment.method_info.code is None for job in jobs):
        raise UsageError("Worker processes need a method that is defined in a file. Drop `jobs`.")
    return {file for job in jobs if (file := file_of(type(job.experiment.method)))}


def become_worker(files: Collection[Path], device: torch.device) -> None:
    if device.type == "cpu":  # even an optimiser's checks would start CUDA
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Sums round differently on different numbers of threads: one each, whatever the machine.
    torch.set_num_threads(1)
    keep_freed_memory()
    sys.stdout = sys.stderr
    forbid_bars()
    use_plain_warnings()
    for path in files:
        load_file(path)


def attempt_in_worker(job: Job, wait: bool) -> Failure | None:
    if _digest_at_start(type(job.experiment.method)) != job.experiment.method_info.code:
        raise UsageError(
            f"A worker process finds other code for {job.experiment.method_info.name}: its file "
            "was just edited, or a script has changed a global that it reads. Run it again, or "
            "without jobs."
        )
    failure = attempt(job, wait)
    if failure is None or isinstance(failure.error, ShortbenchError):
        return failure
    try:
        error = pickle.loads(pickle.dumps(failure.error))
    except Exception:  # an exception's class can break pickling in any way
        return Failure(failure.text)
    error.add_note(f"In a worker process:\n{failure.text}")
    return Failure(failure.text, error)


_digest_at_start = cache(code_digest)


def _pool(files: Collection[Path], device: torch.device, place: int) -> ProcessPoolExecutor:
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawn, _start, (files, device, place))


def _start(files: Collection[Path], device: torch.device, place: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if device == torch.device("cuda"):
        torch.cuda.set_device(place % torch.cuda.device_count())
    become_worker(files, device)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
