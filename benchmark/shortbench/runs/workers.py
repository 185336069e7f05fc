"""Running on this machine: in this process, or in workers of which any may die alone.

A user's method shares its process with no other method. The baselines that ship may share one.
"""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Literal

import torch
from filelock import Timeout

from shortbench.runs.devices import choose_device
from shortbench.runs.job import Failure, Job, attempt, record_loss
from shortbench.runs.packing import packing
from shortbench.runs.plan import Experiment
from shortbench.support.console import forbid_bars, use_plain_warnings
from shortbench.support.errors import ShortbenchError
from shortbench.support.machine import keep_freed_memory, usable_cores
from shortbench.support.processes import end_process, is_clean_for, new_process

_MOST_WORKERS_A_CORE = 4
"""More would only take memory. Results do not depend on their number."""

_DIED = "A worker process died: it was killed, or it ran out of memory (use fewer jobs)."


@dataclass(frozen=True)
class Local:
    workers: int | Literal["auto"] | None
    """auto is one for each core or GPU. With None, runs train in this process if they may."""
    _started: list[ProcessPoolExecutor] = field(default_factory=list, compare=False)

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

    def expect_baselines(self) -> None:
        """Starts the process that they will need, so that it loads its libraries meanwhile."""
        if self.workers is None and not self._started and not is_clean_for(None):
            self._started.append(_like_this_process())

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Failure | None], None, None]:
        """Yields each job as it ends. By then the store has its run or its failure."""
        device, origins = jobs[0].experiment.device, [job.experiment.origin for job in jobs]
        jobs = sorted(jobs, key=lambda job: origins.index(job.experiment.origin))
        if self.workers is not None:
            places = range(min(self.at_once(device), len(jobs)))
            yield from _in_workers(jobs, [partial(new_process, _start, device, k) for k in places])
            return
        apart = [job for job in jobs if not _may_run_here(job.experiment)]
        if apart and len(apart) < len(jobs):
            self.expect_baselines()
        yield from ((job, attempt(job, wait=True)) for job in jobs if _may_run_here(job.experiment))
        yield from _in_workers(apart, [self._next_process] if apart else [])

    def _next_process(self) -> ProcessPoolExecutor:
        return self._started.pop() if self._started else _like_this_process()


def _may_run_here(experiment: Experiment) -> bool:
    """A script's own method stays with its script. Its runs are never reused."""
    is_a_scripts = experiment.code is None and experiment.origin is not None
    return is_a_scripts or is_clean_for(experiment.origin)


def _in_workers(
    jobs: Sequence[Job], starts: Sequence[Callable[[], ProcessPoolExecutor]]
) -> Iterator[tuple[Job, Failure | None]]:
    """A job that another process has goes to the back of the queue, and is then waited for."""
    pending, idle = deque((job, False) for job in jobs), list(map(_Worker, starts))
    running = dict[Future[Failure | None], tuple[Job, _Worker]]()
    everyone = list(idle)
    try:
        with packing() as pack:
            while pending or running:
                while pending and idle:
                    worker = idle.pop()
                    job, wait = _next_for(worker, pending, everyone)
                    worker.data = _data_of(job)
                    running[worker.submit(job.experiment.origin, pack(job), wait)] = job, worker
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
    finally:
        for worker in everyone:
            worker.stop(now=bool(running))


def _next_for(
    worker: "_Worker", pending: deque[tuple[Job, bool]], workers: Sequence["_Worker"]
) -> tuple[Job, bool]:
    """Takes a job on the data that the worker has prepared, or else on data that none has."""
    taken = {each.data for each in workers}
    own = (each for each in pending if _data_of(each[0]) == worker.data and not each[1])
    free = (each for each in pending if _data_of(each[0]) not in taken and not each[1])
    chosen = next(chain(own, free, pending))
    pending.remove(chosen)
    return chosen


def _data_of(job: Job) -> object:
    return job.experiment.origin, job.setup.fingerprint


class _Worker:
    """A place for one run at a time. It gets a new process for each method's origin."""

    def __init__(self, start: Callable[[], ProcessPoolExecutor]) -> None:
        self._start = start
        self._pool: ProcessPoolExecutor | None = None
        self._origin: str | None = None
        self.data: object = None

    def submit(self, origin: str | None, job: bytes, wait: bool) -> Future[Failure | None]:
        if self._pool is not None and origin == self._origin:
            with suppress(BrokenProcessPool):  # it died during or after its last job
                return self._pool.submit(attempt_in_worker, job, wait)
        if self._pool is not None:
            self._pool.shutdown(wait=False)  # it is idle, and takes a while to end
        self._pool, self._origin = self._start(), origin
        return self._pool.submit(attempt_in_worker, job, wait)

    def stop(self, *, now: bool = False) -> None:
        if self._pool is not None:
            end_process(self._pool, now=now)


def become_worker(device: torch.device) -> None:
    if device.type == "cpu":  # even an optimiser's checks would start CUDA
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # Sums round differently on different numbers of threads: one each, whatever the machine.
    torch.set_num_threads(1)
    keep_freed_memory()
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
    if device == torch.device("cuda"):
        torch.cuda.set_device(place % torch.cuda.device_count())
    become_worker(device)


def _like_this_process() -> ProcessPoolExecutor:
    """Sums round there as they would here."""
    return new_process(_start_alone, torch.get_num_threads())


def _start_alone(threads: int) -> None:
    torch.set_num_threads(threads)
    keep_freed_memory()
