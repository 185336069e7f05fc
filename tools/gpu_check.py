"""Tries shortbench on a GPU, in under 8 minutes: the GPU tests, the main job, and its speed.

    python tools/gpu_check.py [--sources DIR] [--device cuda]

Download the data first, so that the time goes to the GPU. A stage that fails or overruns its
share of the time is named at the end, and the others still run. `--device cpu` is a rehearsal.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import plain_loops
import speed
import torch

import shortbench as sb
from shortbench_baselines.deep_ensemble import DeepEnsemble

ROUNDS = 3


class Apart(DeepEnsemble):
    """The same members, one after another."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        models = [task.new_model() for _ in range(self.members)]
        for model in models:
            sb.train(model, task)
        return sb.Predictor(models)


ENSEMBLES = {
    "8 LeNets": speed.WORKLOADS["8 LeNets, own batch orders"],
    "8 small MLPs": speed.WORKLOADS["8 small MLPs, one thread"]._replace(rows=12_800, epochs=1),
    "96 diverse heads": speed.diversity(96, 768),
    "4 WRN-16-1": speed.Workload(DeepEnsemble(members=4), "wrn", rows=1024),
}


def images_a_second(seconds, images: int) -> str:
    seconds()  # to warm up
    return f"{images / statistics.median(seconds() for _ in range(ROUNDS)):,.0f}"


def merged_and_apart(device: str) -> None:
    """Prints each row as it comes, so that running out of time loses only the last ones."""
    print("| Images a second | Plain loop | Members apart | Members merged |")
    print("| --- | --: | --: | --: |")
    for name, work in ENSEMBLES.items():
        work = work._replace(device=device)
        images, count = work.rows * work.epochs, speed.plain_members(work)
        loop = partial(speed.plain, work, plain_loops.InMemory, count)
        plain, apart = images_a_second(loop, count * images), ""
        if isinstance(work.method, DeepEnsemble):
            alone = work._replace(method=Apart(members=work.members))
            apart = images_a_second(partial(speed.ours, alone), work.members * images)
        merged = images_a_second(partial(speed.ours, work), work.members * images)
        print(f"| {name} | {plain} | {apart} | {merged} |", flush=True)


def passes(stage: str, limit: int, arguments: list[str]) -> bool:
    print(f"\n## {stage}\n", flush=True)
    start = time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, *arguments], timeout=limit, cwd=Path(__file__).parent
        )
    except subprocess.TimeoutExpired:
        print(f"Stopped after {limit} s.")
        return False
    print(f"{time.monotonic() - start:.0f} s")
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sources", type=Path, help="local copies to use in place of the Hub")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    arguments = parser.parse_args()
    if arguments.sources:
        os.environ["SHORTBENCH_SOURCES"] = str(arguments.sources.resolve())
    if (device := arguments.device) == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device here. To rehearse without one, add --device cpu.")
    hardware = torch.cuda.get_device_name() if device == "cuda" else speed.processor()
    print(f"{hardware}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as store:
        job = ["evaluate", "--method", "deep_ensemble", "--device", device, "--out", store]
        stages = {
            "The GPU tests": (
                220,
                ["-m", "pytest", "-q", "../tests/test_devices.py", "-k", "a_gpu"],
            ),
            "The main job": (100, ["-m", "shortbench", *job]),
            "Speed": (130, ["-c", f"import gpu_check; gpu_check.merged_and_apart({device!r})"]),
        }
        failed = [stage for stage, how in stages.items() if not passes(stage, *how)]
    sys.exit(f"\nFailed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
