"""Running as a Slurm job array.

The store says what has finished and `squeue` what is still to come, so a cluster needs no
accounting, and no result is unpickled.
"""

import getpass
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from shortbench.runs.devices import parse_device
from shortbench.runs.job import Failure, Job, record_loss
from shortbench.runs.packing import packing
from shortbench.runs.workers import attempt_in_worker, become_worker
from shortbench.support.console import counted, note
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import write_atomically, writing_to
from shortbench.support.machine import importing_libraries

_ARRAY_SIZE = 1000
"""Slurm's default limit on an array. Past it, a task does several runs in turn."""

_TASK = ".slurm"
"""In a run's folder: the task that was last given the run."""

_DEFAULTS = {"job_name": "shortbench", "time": "4:00:00", "mem": "4G"}
_OURS = ("array", "output", "error", "nodes", "ntasks", "ntasks_per_node", "wrap")
_SECONDS_BETWEEN_POLLS = (1, 30)
_SECONDS_FOR_FILES_TO_SHOW = 5
_MOST_FAILED_POLLS = 20


@dataclass(frozen=True)
class Slurm:
    options: Mapping[str, Any]
    """Of sbatch, with underscores; `setup`, shell lines to run first; and `array_size`."""
    logs: Path
    tasks_at_once: int | None

    def __post_init__(self) -> None:
        if ours := self.options.keys() & set(_OURS):
            hint = " For a smaller array, set array_size." if "array" in ours else ""
            raise UsageError(
                f"The Slurm option {min(ours)} is set by shortbench. Leave it out.{hint}"
            )
        if not re.fullmatch("[1-9][0-9]*", str(size := self.options.get("array_size", 1))):
            raise UsageError(f"The Slurm option array_size is a count, 1 or more, not {size!r}.")

    def device(self, name: str) -> torch.device:
        gpus = any("gpu" in (str(v) if k == "gres" else k) for k, v in self.options.items())
        return parse_device(("cuda" if gpus else "cpu") if name == "auto" else name)

    def at_once(self, device: torch.device) -> int:
        return self.tasks_at_once or 256

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Failure | None], None, None]:
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise UsageError("Slurm's commands are not here. Run this on a cluster's login node.")
        earlier = {job: (job.result.load(), job.training.last_failure()) for job in jobs}
        tasks = self._still_queued(jobs)
        adopted = {job for share in tasks.values() for job in share}
        if adopted:
            note(f"Waiting for {counted(len(tasks), 'Slurm task')} that an earlier command left.")
        others = [job for job in jobs if job not in adopted]
        done = {job for job in others if job.is_done()}  # a task may have ended just now
        try:
            tasks |= self._submit([job for job in others if job not in done])
            yield from ((job, None) for job in done)
            for task in self._as_they_leave(list(tasks)):
                for job in tasks.pop(task):
                    if job.result.load() not in (None, earlier[job][0]) or job.is_done():
                        yield job, None
                    elif (failure := job.training.last_failure()) and failure != earlier[job][1]:
                        yield job, Failure(failure.error, in_method=failure.in_method)
                    else:
                        yield job, record_loss(job, self._no_result(task))
        except (KeyboardInterrupt, GeneratorExit):
            self._ask("scancel", *tasks)
            raise

    def _still_queued(self, jobs: Sequence[Job]) -> dict[str, list[Job]]:
        """The tasks of a command that lost its connection go on without it."""
        given: dict[str, list[Job]] = {}
        for job in jobs:
            with suppress(FileNotFoundError):
                given.setdefault((job.result.folder / _TASK).read_text(), []).append(job)
        queue = self._queue() if given else {}
        return {task: share for task, share in given.items() if task in queue}

    def _submit(self, jobs: Sequence[Job]) -> dict[str, list[Job]]:
        if not jobs:
            return {}
        try:
            import submitit
        except ImportError:
            raise UsageError("Slurm needs submitit. Install shortbench's extra `slurm`.") from None
        options = _DEFAULTS | dict(self.options)
        if {"mem_per_cpu", "mem_per_gpu"} & options.keys() and "mem" not in self.options:
            del options["mem"]
        setup, size = options.pop("setup", []), int(options.pop("array_size", _ARRAY_SIZE))
        shares = _shares(jobs, size)
        device = jobs[0].experiment.device
        with writing_to(self.logs, "--out"):
            executor = submitit.SlurmExecutor(self.logs)
            executor.update_parameters(
                additional_parameters={k: v for k, v in options.items() if v is not False},
                setup=[setup] if isinstance(setup, str) else setup,
                array_parallelism=self.at_once(device),
                stderr_to_stdout=True,
                wckey=None,
            )
            with packing() as pack:
                packed = [[(str(job), pack(job)) for job in share] for share in shares]
            work = partial(_task, device)
            try:
                names = [task.job_id for task in executor.map_array(work, packed)]
            except KeyboardInterrupt:
                note("Slurm may have queued the array already. Look with squeue, and scancel it.")
                raise
            except submitit.core.utils.FailedJobError as error:
                hint = " Try --slurm array_size=100." if re.search("array|QOS", str(error)) else ""
                raise UsageError(f"Slurm refused the job: {str(error).strip()}{hint}") from None
            for name, share in zip(names, shares, strict=True):
                for job in share:
                    write_atomically(job.result.folder / _TASK, name.encode(), durable=False)
        array, count = names[0].partition("_")[0], counted(len(names), "task")
        note(f"Submitted Slurm job {array}, with {count}. Its logs are in {self.logs}")
        return dict(zip(names, shares, strict=True))

    def _as_they_leave(self, tasks: list[str]) -> Iterator[str]:
        pause, longest = _SECONDS_BETWEEN_POLLS
        note_once = cache(note)
        while tasks:
            time.sleep(pause)
            pause, queue = min(pause + 1, longest), self._queue()
            for state in {queue.get(task, "") for task in tasks}:
                if state.startswith("PENDING") and state != "PENDING None":
                    note_once(f"Slurm says: {state}")
            gone = [task for task in tasks if task not in queue]
            tasks = [task for task in tasks if task in queue]
            if gone:
                time.sleep(_SECONDS_FOR_FILES_TO_SHOW)  # on a network file system
            yield from gone

    def _queue(self) -> dict[str, str]:
        """Returns the state of each of the user's tasks."""
        flags = ["--noheader", "--array", "--all", "--format=%i %T %r"]
        for _ in range(_MOST_FAILED_POLLS):
            poll = self._ask("squeue", *flags, f"--user={getpass.getuser()}")
            if poll.returncode == 0:
                return dict(line.partition(" ")[::2] for line in poll.stdout.splitlines())
            time.sleep(_SECONDS_BETWEEN_POLLS[1])
        raise ShortbenchError(
            f"squeue keeps failing: {poll.stderr.strip()} Submitted tasks go on, and the same "
            "command waits for them."
        )

    def _ask(self, command: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Asks the cluster that has the tasks, without the user's own filters."""
        named = (self.options.get(key) for key in ("clusters", "cluster"))
        clusters = next(filter(None, named), os.environ.get("SBATCH_CLUSTERS"))
        where = [f"--clusters={clusters}"] if clusters else []
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
        return subprocess.run(
            [command, *where, *arguments], capture_output=True, text=True, env=plain
        )

    def _no_result(self, task: str) -> str:
        last, log = "It never started", self.logs / f"{task}_0_log.out"
        with suppress(OSError, IndexError):
            lines = log.read_text(errors="replace").strip().splitlines()
            last = f"{log} says: {next((line for line in lines if 'CANCELLED' in line), lines[-1])}"
        return f"Slurm task {task} was cancelled, or ran out of time or memory. {last}"


def _shares(jobs: Sequence[Job], most: int) -> list[list[Job]]:
    """Divides the jobs among tasks. A task is one process, so its methods have one origin."""
    by_origin: dict[str | None, list[Job]] = {}
    for job in jobs:
        by_origin.setdefault(job.experiment.origin, []).append(job)
    if len(by_origin) > most:
        raise UsageError(
            f"Each method needs a task of its own: array_size={len(by_origin)} or more."
        )
    tasks = dict.fromkeys(by_origin, 1)
    for _ in range(min(len(jobs), most) - len(tasks)):
        tasks[max(tasks, key=lambda origin: len(by_origin[origin]) / tasks[origin])] += 1
    return [by_origin[origin][k::count] for origin, count in tasks.items() for k in range(count)]


def _task(device: torch.device, jobs: Sequence[tuple[str, bytes]]) -> None:
    # submitit would ignore a cancellation, and requeue at the warning before the time limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    with importing_libraries():
        become_worker(device)
    for title, job in jobs:
        if failure := attempt_in_worker(job, wait=True):
            note(f"{title} failed: {failure.text}")
