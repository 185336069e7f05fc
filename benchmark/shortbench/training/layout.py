"""Which members train together, by device and case. `tools/speed.py` measures the outcome."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from shortbench.models.merging import aligned_layers
from shortbench.models.narrow import suits_phases, suits_products
from shortbench.training.lanes import Plan

_MOST_IN_CACHE = 4


class Layout(NamedTuple):
    lanes: list[Sequence[int]]
    """The positions of each lane's members."""
    concurrent: bool = False
    """Whether the lanes may run at the same time: they draw no random numbers, and share none."""


def choose_layout(plan: Plan, models: Sequence[nn.Module]) -> Layout:
    positions = range(len(models))
    alone: list[Sequence[int]] = [[position] for position in positions]
    if plan.joint_objective is not None:
        return Layout([positions])
    # A user's functions may hold state or draw random numbers, so each member calls them alone.
    if plan.objective or plan.augment or plan.optimizer or not (rows := aligned_layers(models)):
        return Layout(alone)
    convolves = any(isinstance(module, nn.Conv2d) for module in models[0].modules())
    if plan.task.device.type != "cpu" or not convolves:
        return Layout([positions])
    # On a CPU, merged convolutions gain only where they are narrow, and few enough for the cache.
    concurrent = not plan.task.recipe.compile
    layers, batch = [row[0] for row in rows], plan.data.inputs(slice(plan.task.recipe.batch_size))
    if not (plan.shared_batches if suits_products(layers, batch) else suits_phases(layers, batch)):
        return Layout(alone, concurrent)
    threads = min(torch.get_num_threads(), len(models))
    lanes = threads * math.ceil(len(models) / (threads * _MOST_IN_CACHE))
    return Layout([positions[first::lanes] for first in range(lanes)], concurrent)
