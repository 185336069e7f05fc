"""Running as a Slurm job array.

The store says what has finished and `squeue` what is still to come, so a cluster needs no
accounting, and no result is unpickled.
"""

import getpass
import pickle
import shutil
import signal
import subprocess
import time
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from shortbench.runs.devices import parse_device
from shortbench.runs.job import Failure, Job
from shortbench.runs.workers import attempt_in_worker, become_worker, method_files
from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import writing_to

MOST_TASKS = 1000
"""Slurm's default limit on an array. Past it, a task does several runs in turn."""

_DEFAULTS = {"job_name": "shortbench", "time": "4:00:00", "mem": "4G"}
_OURS = ("array", "output", "error", "nodes", "ntasks", "ntasks_per_node", "wrap")
_SECONDS_BETWEEN_POLLS = (1, 30)
_SECONDS_FOR_FILES_TO_SHOW = 5
_MOST_FAILED_POLLS = 20


@dataclass(frozen=True)
class Slurm:
    options: Mapping[str, Any]
    """Of sbatch, with underscores; and `setup`, shell lines to run first."""
    logs: Path
    tasks_at_once: int | None

    def __post_init__(self) -> None:
        for key in (key for key in self.options if key in _OURS):
            raise UsageError(f"The Slurm option {key} is set by shortbench. Leave it out.")

    def device(self, name: str) -> torch.device:
        gpus = any("gpu" in (str(v) if k == "gres" else k) for k, v in self.options.items())
        return parse_device(("cuda" if gpus else "cpu") if name == "auto" else name)

    def at_once(self, device: torch.device) -> int:
        return self.tasks_at_once or 256

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Failure | None], None, None]:
        earlier = {job: (job.result.load(), job.training.last_failure()) for job in jobs}
        shares = [jobs[first::MOST_TASKS] for first in range(min(len(jobs), MOST_TASKS))]
        tasks = dict(zip(self._submit(shares), shares, strict=True))
        array = next(iter(tasks)).job_id.partition("_")[0]
        note(f"Submitted Slurm job {array}, with {len(tasks)} tasks. Its logs are in {self.logs}")
        try:
            for task in _as_they_leave(list(tasks)):
                for job in tasks[task]:
                    if job.result.load() not in (None, earlier[job][0]):
                        yield job, None
                    elif (failure := job.training.last_failure()) and failure != earlier[job][1]:
                        yield job, Failure(failure.error)
                    else:
                        yield job, Failure(_no_result(task))
        except BaseException:
            subprocess.run(["scancel", array], check=False)
            raise

    def _submit(self, shares: Sequence[Sequence[Job]]) -> list[Any]:
        try:
            import submitit
        except ImportError:
            raise UsageError("Slurm needs submitit. Install shortbench's extra `slurm`.") from None
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise UsageError("Slurm's commands are not here. Run this on a cluster's login node.")
        options = _DEFAULTS | dict(self.options)
        if {"mem_per_cpu", "mem_per_gpu"} & options.keys() and "mem" not in self.options:
            del options["mem"]
        setup = options.pop("setup", [])
        try:
            with writing_to(self.logs, "--out"):
                executor = submitit.SlurmExecutor(self.logs)
                executor.update_parameters(
                    additional_parameters={k: v for k, v in options.items() if v is not False},
                    setup=[setup] if isinstance(setup, str) else setup,
                    array_parallelism=self.at_once(shares[0][0].experiment.device),
                    stderr_to_stdout=True,
                    wckey=None,
                )
                # As bytes, since a method's file must run before its jobs can be unpickled.
                packed = list(map(pickle.dumps, shares))
                return list(executor.map_array(_task, list(map(method_files, shares)), packed))
        except submitit.core.utils.FailedJobError as error:
            raise UsageError(f"Slurm refused the job: {str(error).strip()}") from None


def _task(files: Collection[Path], jobs: bytes) -> None:
    # submitit would ignore a cancellation, and requeue at the warning before the time limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    become_worker(files)
    for job in pickle.loads(jobs):
        if failure := attempt_in_worker(job, wait=True):
            note(f"{job} failed: {failure.text}")


def _as_they_leave(tasks: list[Any]) -> Generator[Any, None, None]:
    (pause, longest), failed_polls = _SECONDS_BETWEEN_POLLS, 0
    note_once = cache(note)
    while tasks:
        time.sleep(pause)
        pause = min(pause + 1, longest)
        command = ["squeue", "--noheader", "--array", "--all", "--format=%i %T %r"]
        poll = subprocess.run(
            [*command, f"--user={getpass.getuser()}"], capture_output=True, text=True
        )
        failed_polls = failed_polls + 1 if poll.returncode else 0
        if failed_polls >= _MOST_FAILED_POLLS:
            raise ShortbenchError(f"squeue keeps failing: {poll.stderr.strip()}")
        if failed_polls:
            continue
        queue = {
            line.partition(" ")[0]: line.partition(" ")[2] for line in poll.stdout.splitlines()
        }
        for state in {queue.get(task.job_id, "") for task in tasks}:
            if state.startswith("PENDING") and state != "PENDING None":
                note_once(f"Slurm says: {state}")
        gone = [task for task in tasks if task.job_id not in queue]
        tasks = [task for task in tasks if task.job_id in queue]
        if gone:
            time.sleep(_SECONDS_FOR_FILES_TO_SHOW)  # on a network file system
        yield from gone


def _no_result(task: Any) -> str:
    last = "It never started"
    with suppress(OSError, IndexError):
        lines = task.paths.stdout.read_text(errors="replace").strip().splitlines()
        cause = next((line for line in lines if "CANCELLED" in line), lines[-1])
        last = f"{task.paths.stdout} says: {cause}"
    return f"Slurm task {task.job_id} was cancelled, or ran out of time or memory. {last}"
