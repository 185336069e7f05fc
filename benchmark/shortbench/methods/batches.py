"""Batches, cut from a split that stays on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from shortbench.datasets.split import Array, Split

Augmentation = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Batch:
    """Inputs `x` in [0, 1], and `index`, their rows in the split."""

    x: Tensor
    index: Tensor
    _split: Split

    @cached_property
    def y(self) -> Tensor:
        return self._split.labels[self.index]

    @cached_property
    def group(self) -> Tensor:
        """For a method that declares `groups`."""
        return self._split.metadata["group"][self.index]


def take(split: Split, index: Tensor, augment: Augmentation | None = None) -> Batch:
    x = split.inputs(index)
    return Batch(x if augment is None else augment(x), index, split)


def sampling_weights(weights: Array | Sequence[float] | None, split: Split) -> Tensor | None:
    if weights is None:
        return None
    checked = torch.as_tensor(weights).detach().cpu().double()
    if checked.shape != (len(split),):
        raise ValueError(f"weights has shape {list(checked.shape)} for {len(split)} examples")
    if not (checked.isfinite().all() and checked.min() >= 0 and checked.sum() > 0):
        raise ValueError("weights must be finite, not negative, and not all zero")
    return checked


def epoch_order(split: Split, seed: int, weights: Tensor | None) -> Tensor:
    """One epoch's rows: a permutation, or as many weighted draws with replacement.

    Drawn on the CPU, so that the order is the same on every device.
    """
    if not len(split):
        raise ValueError("the split has no examples to train on")
    generator = torch.Generator().manual_seed(seed)
    if weights is None:
        order = torch.randperm(len(split), generator=generator)
    else:
        order = torch.multinomial(weights, len(split), replacement=True, generator=generator)
    return order.to(split.images.device)
