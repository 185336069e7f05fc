"""An ensemble's members, called at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from shortbench.models.merging import aligned_layers, apart, run_merged
from shortbench.models.narrow import run_phases, run_products, suits_phases, suits_products

_Batched = Callable[[Tensor], Tensor]


class Members:
    """M models whose outputs come stacked, in one batched pass where their layers allow it.

    `members[i]` is the i-th model itself.
    """

    def __init__(self, models: Iterable[nn.Module]) -> None:
        self._models = list(models)

    def __len__(self) -> int:
        return len(self._models)

    def __iter__(self) -> Iterator[nn.Module]:
        return iter(self._models)

    def __getitem__(self, index: int) -> nn.Module:
        return self._models[index]

    def __call__(self, x: Tensor) -> Tensor:
        """One batch for all: [B, ...] to [M, B, classes]."""
        return self._whole(x[None])

    def each(self, x: Tensor) -> Tensor:
        """A batch for each member: [M, B, ...] to [M, B, classes]."""
        return self._whole(x)

    def features(self, x: Tensor) -> Tensor:
        """[B, ...] to [M, B, feature_dim]."""
        return self._features(x[None])

    def head(self, z: Tensor) -> Tensor:
        """[M, B, feature_dim] to [M, B, classes]."""
        return self._head(z)

    @cached_property
    def _whole(self) -> _Batched:
        return _batched(self._models)

    @cached_property
    def _features(self) -> _Batched:
        return _batched([model.features for model in self._models])

    @cached_property
    def _head(self) -> _Batched:
        return _batched([model.head for model in self._models])


def _batched(parts: Sequence[Any]) -> _Batched:
    rows = aligned_layers(parts)
    columns = list(zip(*rows or [], strict=True))

    def call(x: Tensor) -> Tensor:
        if columns and suits_products(columns[0], x[0]):
            if len(x) == 1:
                return torch.stack(run_products(columns, x[0]))
        elif rows and len(parts) > 1 and suits_phases(columns[0], x[0]):
            wide, done = run_phases(columns, x)
            return run_merged(rows[done:], apart(wide, len(parts)))
        elif rows is not None and len(parts) > 1:
            out = run_merged(rows, x)
            return out.expand(len(parts), *out.shape[1:])
        inputs = x.expand(len(parts), *x.shape[1:])
        return torch.stack([part(batch) for part, batch in zip(parts, inputs, strict=True)])

    return call
