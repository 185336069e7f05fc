"""A store of runs that never trained, whose scores a test chooses."""

import itertools
from datetime import UTC, datetime

import torch

from shortbench.datasets.dataset import Identity
from shortbench.runs.environment import describe
from shortbench.runs.execution import request_for
from shortbench.runs.experiment import plan_experiment
from shortbench.runs.store import Slot
from shortbench.schemas.run import DatasetInfo, RunRecord


def write_store(store, methods, backgrounds, seeds, score):
    """`score(setup, metric, size)` is that of a run's first `size` members."""
    environment = describe(torch.device("cpu"))
    for method, n in itertools.product(methods, backgrounds):
        settings = {"dataset.backgrounds_per_class": n}
        plan = plan_experiment(
            method, "digits_photos", settings, select=None, device="cpu", sources=None
        )
        info = DatasetInfo(
            name="digits_photos", version=1, parameters=dict(plan.parameters), canonical=True
        )
        request, matched = request_for(plan), getattr(plan.method, "members", 1)
        members = matched if method.startswith("deep_ensemble") else 1
        for data_seed, train_seed in itertools.product(*map(range, seeds)):
            setup = plan.setup(Identity(info, str(data_seed), data_seed), train_seed)
            names = [metric.name for metric in plan.spec.metrics_for("val", "test")]
            metrics = {name: score(setup, name, members) for name in names}
            for name, size in itertools.product(names, (m for m in (1, 2, 4, 8) if m < members)):
                value = score(setup, name, size)
                metrics |= {f"{name}@{size}": value, f"subset_mean_{name}@{size}": value}
                metrics[f"subset_std_{name}@{size}"] = value / 10
            record = RunRecord(
                setup=setup,
                ended=datetime.now(UTC),
                seconds=1,
                steps=1,
                environment=environment,
                stages=[],
                divergences=[],
                history=[{"epoch": e, "loss": [0.123456] * members} for e in range(30)],
                members=members,
                parameters=62_006 * matched,
                dead_members=[],
                metrics=metrics,
                member_metrics={},
            )
            slot = Slot.of(store, setup)
            slot.save(record, {})
            slot.save_request(request)
