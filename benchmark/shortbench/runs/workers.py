"""Many runs: in this process, or over worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

import torch

from shortbench.methods.code import code_digest
from shortbench.methods.method_files import file_of, load_file
from shortbench.methods.predictor import DivergedError
from shortbench.runs.job import Job, Outcome, obtain
from shortbench.support import console
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.machine import keep_freed_memory

Answer = Outcome | DivergedError


def run_jobs(jobs: Sequence[Job], workers: int | None) -> list[Answer]:
    """The outcomes, in the order of `jobs`. Says how long the rest will take as they finish."""
    outcomes: dict[int, Answer] = {}
    start, trained = time.monotonic(), 0
    if len(jobs) > 1:
        console.note(f"{len(jobs)} runs in all. Those in the store are not trained again.")
    for number, outcome in _here(jobs) if workers is None else _in_workers(jobs, workers):
        outcomes[number] = outcome
        if isinstance(outcome, Outcome) and outcome.stored:
            continue
        trained += 1
        if left := len(jobs) - len(outcomes):
            seconds = (time.monotonic() - start) * left / max(trained, workers or 1)
            done = f"{len(outcomes)} of {len(jobs)} runs done"
            console.note(f"{done}, about {console.duration(seconds)} left")
    return [outcomes[number] for number in range(len(jobs))]


def _answer(job: Job) -> Answer:
    try:
        return obtain(job)
    except DivergedError as error:
        return DivergedError(f"{job}: {error}")


def _here(jobs: Sequence[Job]) -> Iterator[tuple[int, Answer]]:
    for number, job in enumerate(jobs):
        yield number, _answer(job)


def _in_workers(jobs: Sequence[Job], workers: int) -> Iterator[tuple[int, Answer]]:
    if any(job.experiment.method_info.code is None for job in jobs):
        raise UsageError("Worker processes need a method that is defined in a file. Drop `jobs`.")
    files = {file for job in jobs if (file := file_of(type(job.experiment.method)))}
    context = multiprocessing.get_context("spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (files,)) as pool:
        try:
            futures = {
                pool.submit(_answer_in_worker, job): number for number, job in enumerate(jobs)
            }
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenProcessPool as error:
            raise ShortbenchError(
                "A worker process died: for lack of memory (use fewer jobs), or because a script "
                'calls sb.evaluate outside `if __name__ == "__main__":`. Finished runs are stored.'
            ) from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _answer_in_worker(job: Job) -> Answer:
    if _digest_at_start(type(job.experiment.method)) != job.experiment.method_info.code:
        raise UsageError(
            f"A worker process finds other code for {job.experiment.method_info.name}: its file "
            "was just edited, or a script has changed a global that it reads. Run it again, or "
            "without jobs."
        )
    return _answer(job)


_digest_at_start = cache(code_digest)


def _start_worker(method_files: set[Path]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # Sums round differently on different numbers of threads: one each, whatever the machine.
    torch.set_num_threads(1)
    keep_freed_memory()
    sys.stdout = sys.stderr
    console.forbid_bars()
    console.use_plain_warnings()
    for path in method_files:
        load_file(path)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
