"""Measures shortbench against plain PyTorch loops on the CPU. Run it on an idle machine.

    python tools/speed.py [--sources DIR] [--rounds 5] [PART ...]

The plain loops are (a) with a DataLoader, (b) on tensors in memory, and (c) that in one process for
each core. Only training is timed, in warm processes, and shortbench's time includes its validation
after each epoch. The contenders take turns, so that a busy moment slows them alike.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import plain_loops
import torch
from tabulate import tabulate
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import shortbench as sb
from shortbench.methods.access import allowed
from shortbench.methods.journal import Journal
from shortbench.methods.registry import make_method
from shortbench.support.machine import keep_freed_memory, processor, usable_cores

CORES = usable_cores()
PAPERS_PENALTY = "blur=0,centre=false,penalty_examples=256"


class Workload(NamedTuple):
    method: str
    members: int = 1
    model: str = "lenet"
    rows: int = 5120
    runs: int = 1
    epochs: int = 1
    backgrounds: int = 8
    compile: bool = False


def diversity(heads: int, rows: int) -> Workload:
    return Workload(f"gradient_diversity:members={heads},{PAPERS_PENALTY}", heads, "mlp", rows)


WORKLOADS = {
    "One LeNet": Workload("erm", epochs=4),
    "8 LeNets, own batch orders": Workload("deep_ensemble", 8),
    "8 LeNets, shared batches": Workload("deep_ensemble:shared_batches=true", 8),
    "A sweep of such ensembles": Workload("deep_ensemble:shared_batches=true", 8, runs=CORES),
    "WRN-16-1": Workload("erm", model="wrn", rows=1536),
    "Gradient diversity, 32 heads": diversity(32, 5120),
    "Gradient diversity, 96 heads": diversity(96, 1024),
}


@cache
def dataset(model: str, backgrounds: int) -> sb.Dataset:
    if model == "mlp":
        return sb.get_dataset("collages")
    return sb.get_dataset("mnist_cifar_small", backgrounds_per_class=backgrounds)


def splits(work: Workload) -> dict[str, sb.Split]:
    """With validation data in the same proportion as in `mnist_cifar`."""
    data = dataset(work.model, work.backgrounds)
    rows = {"train": work.rows, "val": work.rows // 26}
    return {k: data.split(k).subset(torch.arange(n) % len(data.split(k))) for k, n in rows.items()}


def accuracy(models: list[nn.Module], work: Workload) -> list[float]:
    test = dataset(work.model, work.backgrounds).split("seen_shuffle")
    return [(sb.predict(m, test).argmax(1) == test.labels).float().mean().item() for m in models]


def ours(work: Workload, score: bool = False) -> float | list[float]:
    keep_freed_memory()
    spec, cpu = dataset(work.model, work.backgrounds).spec, torch.device("cpu")
    recipe = spec.recipe.replace(model=work.model, epochs=work.epochs, compile=work.compile)
    task = sb.Task(allowed(spec, splits(work), (), cpu), recipe, cpu, 0, Journal())
    method, start = make_method(work.method, {}, {}), time.perf_counter()
    models = method.fit(task).members
    return accuracy(models, work) if score else time.perf_counter() - start


def plain(work: Workload, batching, models: int, score: bool = False) -> float | list[float]:
    train = splits(work)["train"]
    batches, start = batching(train.images, train.labels), time.perf_counter()
    torch.manual_seed(0)
    if work.model == "mlp":
        heads = nn.ModuleList(plain_loops.head() for _ in range(work.members))
        plain_loops.train_diverse(heads, batches, work.epochs)
    else:
        heads = [getattr(plain_loops, work.model)() for _ in range(models)]
        for model in heads:
            plain_loops.train(model, batches, work.epochs)
    return accuracy(heads, work) if score else time.perf_counter() - start


@cache
def processes(owner: str, count: int) -> list[ProcessPoolExecutor]:
    """Apart for each owner, since shortbench tunes its processes' allocator."""
    context = multiprocessing.get_context("spawn")
    threads = (CORES // count,)
    return [ProcessPoolExecutor(1, context, torch.set_num_threads, threads) for _ in range(count)]


def rate(owner: str, count: int, function, images: int) -> float:
    """Images a second, over `count` processes that each train on `images`."""
    futures = [process.submit(function) for process in processes(owner, count)]
    return count * images / max(future.result() for future in futures)


def contenders(work: Workload) -> list:
    # A plain loop trains members one after another, so two of them give its rate.
    models = work.members if work.model == "mlp" else min(work.members, 2)
    images = work.rows * work.epochs

    def theirs(batching, count: int):
        return partial(
            rate, "plain", count, partial(plain, work, batching, models), models * images
        )

    return [
        theirs(plain_loops.loader, 1),
        theirs(plain_loops.InMemory, 1),
        theirs(plain_loops.InMemory, CORES),
        partial(rate, "ours", work.runs, partial(ours, work), work.members * images),
    ]


def flops_per_image(model: str) -> float:
    with FlopCounterMode(display=False) as counter:
        getattr(plain_loops, model)()(torch.zeros(2, 3, 32, 32)).sum().backward()
    return counter.get_total_flops() / 2


def multiply_rate() -> float:
    a, times = torch.rand(2048, 2048), []
    for _ in range(10):
        start = time.perf_counter()
        a @ a
        times.append(time.perf_counter() - start)
    return 2 * len(a) ** 3 / statistics.median(times)


def throughput(rounds: int) -> None:
    rows, peak = [], multiply_rate()
    for name, work in WORKLOADS.items():
        for warm_up in contenders(work._replace(rows=256, epochs=1)):
            warm_up()
        rates = torch.tensor([[one() for one in contenders(work)] for _ in range(rounds)])
        ratios, (_, b, _, mine) = rates[:, 3:] / rates[:, :3], rates.quantile(0.5, dim=0)
        share = "" if work.model == "mlp" else f"{mine * flops_per_image(work.model) / peak:.0%}"
        times = [f"{r.quantile(0.5):.2f}" for r in ratios.T]
        times[1] += f" ({ratios[:, 1].min():.2f} to {ratios[:, 1].max():.2f})"
        rows.append([name, f"{b:,.0f}", f"{mine:,.0f}", *times, share])
    header = ["Images a second", "(b)", "shortbench", "× (a)", "× (b)", "× (c)", "Of the rate"]
    print(tabulate(rows, header, "github", disable_numparse=True))
    print(f"Medians of {rounds} rounds. Matrices multiply at {peak / 1e9:.0f} GFLOP/s.\n")


def equal_accuracy(rounds: int) -> None:
    print("Accuracy on shuffled backgrounds of 8 LeNets, mnist_cifar_small with N = 32:")
    work = Workload("deep_ensemble", 8, rows=10_000, epochs=10, backgrounds=32)
    shared = work._replace(method="deep_ensemble:shared_batches=true")
    for name, owner, function in (
        ("(b)", "plain", partial(plain, work, plain_loops.InMemory, 8)),
        ("own batch orders", "ours", partial(ours, work)),
        ("shared batches", "ours", partial(ours, shared)),
    ):
        scores = [100 * s for s in processes(owner, 1)[0].submit(function, True).result()]
        print(
            f"  {name}: mean {statistics.fmean(scores):.1f}, {min(scores):.1f} to {max(scores):.1f}"
        )
    print()


def seconds(function, rounds: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    once()
    return statistics.median(once() for _ in range(rounds))


def costs(rounds: int) -> None:
    def python(*arguments: str):
        return partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )

    for name, function in {
        "Building and fingerprinting mnist_cifar": lambda: (
            sb.get_dataset("mnist_cifar").fingerprint
        ),
        "shortbench --help": python("-m", "shortbench", "--help"),
        "Importing all that a run needs": python("-c", "from shortbench import evaluate"),
        "Importing torch alone": python("-c", "import torch"),
    }.items():
        print(f"{name}: {seconds(function, rounds):.2f} s")
    print()


def time_and_memory(work: Workload) -> tuple[float, float]:
    """Linux only. The memory is the process's peak once the dataset is built, in GB."""
    dataset(work.model, work.backgrounds)
    Path("/proc/self/clear_refs").write_text("5")
    time_taken = ours(work)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time_taken, int(peak[1]) / 2**20


def scaling(rounds: int) -> None:
    def lenets(members: int, rows: int) -> Workload:
        return Workload(f"deep_ensemble:members={members},shared_batches=true", members, rows=rows)

    works = {
        "8 LeNets, 2,560 images": lenets(8, 2560),
        "80 LeNets": lenets(80, 2560),
        "25,600 images": lenets(8, 25_600),
        "16 heads, 5,120 images": diversity(16, 5120),
        "160 heads": diversity(160, 5120),
        "51,200 images": diversity(16, 51_200),
    }

    def one_round() -> list[tuple[float, float]]:
        return [processes(k, 1)[0].submit(time_and_memory, w).result() for k, w in works.items()]

    medians = torch.tensor([one_round() for _ in range(rounds + 1)][1:]).quantile(0.5, dim=0)
    rows = [[name, *figures] for name, figures in zip(works, medians.tolist(), strict=True)]
    print(tabulate(rows, ["One epoch", "Seconds", "Peak memory (GB)"], "github", floatfmt=".2f"))


def compiled(rounds: int) -> None:
    work = WORKLOADS["One LeNet"]
    first = ours(work._replace(compile=True))
    pairs = [ours(work) / ours(work._replace(compile=True)) for _ in range(rounds)]
    print(
        f"\ntorch.compile on one LeNet: {statistics.median(pairs):.2f} times as fast, "
        f"after a first call of {first:.0f} s"
    )


def main() -> None:
    parts = {
        "throughput": throughput,
        "accuracy": equal_accuracy,
        "costs": costs,
        "scaling": scaling,
        "compile": compiled,
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all if left out")
    parser.add_argument("--sources", help="local copies to use in place of the Hub")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.sources:
        os.environ["SHORTBENCH_SOURCES"] = arguments.sources
    print(f"{processor()}, {CORES} cores, PyTorch {torch.__version__}\n")
    for part in [parts[name] for name in arguments.parts or parts]:
        part(arguments.rounds)
        sys.stdout.flush()
    processes.cache_clear()  # which ends them


if __name__ == "__main__":
    main()
