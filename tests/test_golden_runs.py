"""Stored runs are reused until the training version rises, so these runs must not move."""

from pathlib import Path

import pytest
import torch

import shortbench as sb

MOVED = """A run's numbers have changed. If that is meant, raise TRAINING_VERSION in runs/key.py,
so that no stored run is reused, and put the new numbers in GOLDEN."""

BACKBONE = """
from torch import nn

backbone = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(3))
"""

RECIPES = {
    "mlp": {},
    "lenet": {"model": "lenet", "loss": "mse", "schedule": "cosine", "weight_decay": 0.01},
    "frozen": {"backbone": "net.py", "model": "linear", "optimizer": "adam"},
}

GOLDEN = {
    "mlp": [1.087159, 1.037417, 0.9188579, 599.0838],
    "lenet": [0.3187107, 0.2413482, 0.2255405, 1686.692],
    "frozen": [1.063324, 0.9941919, 0.944103, 105.1421],
}
"""The loss in each epoch, and a checksum of the final weights."""


def numbers(name):
    Path("net.py").write_text(BACKBONE)
    settings = {f"recipe.{key}": value for key, value in RECIPES[name].items()}
    (done,) = sb.evaluate("erm", "toy", settings=settings, device="cpu", save_models=True).runs
    run = sb.load_run(done.path)
    weights = torch.cat([tensor.ravel() for _, tensor in sorted(run.models[0].items())]).double()
    checksum = weights.abs() @ torch.arange(len(weights)).double().cos().add(2)
    return [*run.history["loss"], checksum.item()]


@pytest.mark.parametrize("name", RECIPES)
def test_a_run_gives_the_numbers_of_its_training_version(name):
    assert numbers(name) == pytest.approx(GOLDEN[name], rel=1e-4), MOVED
