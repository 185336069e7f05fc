"""Running on this machine: in this process, or in workers of which any may die alone."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from filelock import Timeout

from shortbench.runs.devices import choose_device
from shortbench.runs.job import Failure, Job, attempt, record_loss
from shortbench.runs.packing import packing
from shortbench.support.console import forbid_bars, use_plain_warnings
from shortbench.support.errors import ShortbenchError
from shortbench.support.machine import freeze_libraries, keep_freed_memory, usable_cores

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
        """Returns where runs will train, under `--device name`."""
        return choose_device(name)

    def at_once(self, device: torch.device) -> int:
        """Returns the most runs that train at the same time."""
        if self.workers != "auto":
            return min(self.workers or 1, _MOST_WORKERS_A_CORE * usable_cores())
        if device.type == "cpu":
            return usable_cores()
        return torch.cuda.device_count() if device == torch.device("cuda") else 1

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Failure | None], None, None]:
        """Yields each job as it ends. By then the store has its run or its failure."""
        if self.workers is None:
            yield from ((job, attempt(job, wait=True)) for job in jobs)
        else:
            yield from _in_workers(jobs, min(self.at_once(jobs[0].experiment.device), len(jobs)))


def _in_workers(jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, Failure | None]]:
    """A job that another process has goes to the back of the queue, and is then waited for."""
    others = set(multiprocessing.active_children())
    pending = deque((job, False) for job in jobs)
    idle = [_Worker(jobs[0].experiment.device, place) for place in range(workers)]
    everyone, running = list(idle), dict[Future[Failure | None], tuple[Job, _Worker]]()
    try:
        with packing() as pack:
            while pending or running:
                while pending and idle:
                    (job, wait), worker = pending.popleft(), idle.pop()
                    running[worker.submit(pack(job), wait)] = job, worker
                # On Windows, Ctrl-C cannot end a wait that has no timeout.
                for future in futures.wait(running, 1, futures.FIRST_COMPLETED).done:
                    job, worker = running.pop(future)
                    idle.append(worker)
                    if isinstance(future.exception(), Timeout):
                        pending.append((job, True))
                    elif isinstance(future.exception(), BrokenProcessPool):
                        yield job, record_loss(job, _DIED)._replace(error=ShortbenchError(_DIED))
                    else:
                        yield job, future.result()
    except BaseException:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        raise
    finally:
        for worker in everyone:
            worker.pool.shutdown()


class _Worker:
    """It has a pool to itself, since a pool that loses one process gives up on all its work."""

    def __init__(self, device: torch.device, place: int) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._new_pool = partial(ProcessPoolExecutor, 1, spawn, _start, (device, place))
        self.pool = self._new_pool()

    def submit(self, job: bytes, wait: bool) -> Future[Failure | None]:
        try:
            return self.pool.submit(attempt_in_worker, job, wait)
        except BrokenProcessPool:  # it died during or after its last job
            self.pool = self._new_pool()
            return self.pool.submit(attempt_in_worker, job, wait)


def become_worker(device: torch.device) -> None:
    if device.type == "cpu":  # even an optimiser's checks would start CUDA
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Sums round differently on different numbers of threads: one each, whatever the machine.
    torch.set_num_threads(1)
    keep_freed_memory()
    freeze_libraries()
    sys.stdout = sys.stderr
    forbid_bars()
    use_plain_warnings()


def attempt_in_worker(job: bytes, wait: bool) -> Failure | None:
    failure = attempt(pickle.loads(job), wait)
    if failure is None or isinstance(failure.error, ShortbenchError):
        return failure
    try:
        error = pickle.loads(pickle.dumps(failure.error))
    except Exception:  # an exception's class can break pickling in any way
        return failure._replace(error=None)
    error.add_note(f"In a worker process:\n{failure.text}")
    return failure._replace(error=error)


def _start(device: torch.device, place: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if device == torch.device("cuda"):
        torch.cuda.set_device(place % torch.cuda.device_count())
    become_worker(device)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
