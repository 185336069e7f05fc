"""Benchmarks a method against ERM 20 times, with all seeds and points drawn anew, and counts the
intervals that cover the mean gain.

    python tools/interval_coverage.py my_method.py waterbirds edos
"""

import statistics
import sys
from dataclasses import replace
from pathlib import Path

from shortbench.data.suites import SEEDS, find_suite
from shortbench.protocol.benchmark import run_benchmark
from shortbench.protocol.benchmark_plan import plan_benchmark
from shortbench.protocol.submit import Claims
from shortbench.reports.tables import Table, as_markdown
from shortbench.runs.plan import Planner
from shortbench.runs.runner import Runner
from shortbench.runs.workers import Local

REPEATS = 20
STORE = Path("results-coverage")


def main(method: str, *datasets: str) -> None:
    runner = Runner(STORE, Local("auto"))
    planner = Planner(runner.executor.device("cpu"), None, STORE)
    plan = plan_benchmark(
        planner, [method, "erm"], find_suite("core"), datasets=datasets, tier="validated"
    )
    results = []
    for repeat in range(1, REPEATS + 1):
        seeds = range(repeat * SEEDS, (repeat + 1) * SEEDS)
        results.append(run_benchmark(replace(plan, seeds=seeds), runner, Claims()).results[0])
    lines = []
    for task in results[0].tasks:
        gains = [result.tasks[task].against_erm for result in results]
        mean = statistics.fmean(gain.mean for gain in gains)
        covering = sum(gain.low <= mean <= gain.high for gain in gains)
        lowest, *_, highest = sorted(gains, key=lambda gain: gain.mean)
        ends = lowest.signed(), highest.signed()
        lines.append([task, f"{100 * mean:+.1f}", *ends, f"{covering} of {REPEATS}"])
    print(as_markdown(Table(["Task", "Mean gain", "Lowest", "Highest", "Cover the mean"], lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
