"""A store of runs that never trained, whose scores a test chooses."""

import itertools
from datetime import UTC, datetime
from types import SimpleNamespace

import torch

from shortbench.runs.devices import describe
from shortbench.runs.plan import Planner
from shortbench.runs.records import RunRecord
from shortbench.runs.runner import request_for
from shortbench.runs.store import Slot

CPU = torch.device("cpu")


def write_store(store, methods, backgrounds, seeds, score, dataset="digits_photos@1"):
    """`score(setup, metric, size)` is that of a run's first `size` members."""
    for method, n in itertools.product(methods, backgrounds):
        plan = Planner(CPU, None).plan(method, dataset, {"dataset.backgrounds_per_class": n}, seeds)
        matched = getattr(plan.method, "members", 1)
        members = matched if method.startswith("deep_ensemble") else 1
        for setup in setups(plan):
            names = [metric.name for metric in plan.spec.metrics_for("val", "test")]
            metrics = {name: score(setup, name, members) for name in names}
            for name, size in itertools.product(names, (m for m in (1, 2, 4, 8) if m < members)):
                value = score(setup, name, size)
                metrics |= {f"{name}@{size}": value, f"subset_mean_{name}@{size}": value}
                metrics[f"subset_std_{name}@{size}"] = value / 10
            write_run(store, plan, setup, metrics, members=members, parameters=62_006 * matched)


def setups(plan):
    for data_seed, train_seed in itertools.product(plan.data_seeds, plan.train_seeds):
        data = SimpleNamespace(spec=plan.spec, parameters=plan.parameters, canonical=True)
        data.fingerprint, data.seed = f"{data_seed:064}", data_seed
        setup = plan.setup(data, train_seed)
        yield setup.selecting() if plan.select else setup


def write_run(store, plan, setup, metrics, **more):
    usual = {"members": 1, "parameters": 1, "dead_members": [], "member_metrics": {}}
    record = RunRecord(
        setup=setup,
        ended=datetime.now(UTC),
        seconds=1,
        steps=1,
        environment=describe(CPU, "pytorch"),
        stages=[],
        divergences=[],
        history=[],
        metrics=metrics,
        **usual | more,
    )
    slot = Slot.of(store, setup)
    slot.save(record, {})
    slot.save_request(request_for(plan))
