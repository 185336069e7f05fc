"""Running on this machine's cores or GPUs."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import torch

from shortbench.runs.census import Located
from shortbench.runs.environment import choose_device
from shortbench.runs.workers import each_answer
from shortbench.support.machine import usable_cores
from shortbench.sweeps.completion import attempt


@dataclass(frozen=True)
class Local:
    workers: int | None
    """Left out: one for each core or GPU."""
    in_this_process: bool = False

    def device(self, name: str) -> torch.device:
        return choose_device(name)

    def at_once(self, device: torch.device) -> int:
        if self.workers or self.in_this_process:
            return self.workers or 1
        if device.type == "cpu":
            return usable_cores()
        return torch.cuda.device_count() if device == torch.device("cuda") else 1

    def run(self, runs: Sequence[Located]) -> Generator[tuple[Located, str | None], None, None]:
        workers = None if self.in_this_process else self.at_once(runs[0].job.experiment.device)
        with closing(each_answer(attempt, [run.job for run in runs], workers)) as answers:
            for number, error in answers:
                yield runs[number], None if error is None else str(error)
