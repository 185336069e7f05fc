"""Inputs that pass through a user's transform."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from shortbench.data.inputs import Index, Inputs

Transform = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class TransformedInputs(Inputs):
    """Each row is the number of an example in `source`."""

    source: Inputs
    transform: Transform

    rows_at_once = 32

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.batch(0).shape)

    def batch(self, index: Index) -> Tensor:
        return self._transformed(self.rows[index])

    def images(self) -> Tensor:
        return self.source.images()[self.rows.cpu()]

    def _transformed(self, rows: Tensor) -> Tensor:
        if rows.ndim:
            return torch.stack([self._transformed(row) for row in rows])
        read = self.source.picture if self._wants_picture else self.source.batch
        x = self.transform(read(int(rows)))
        # A pair of views, say, is for a DataLoader to put together.
        return x.to(self.rows.device) if isinstance(x, Tensor) else x

    @cached_property
    def _wants_picture(self) -> bool:
        """Whether the first of torchvision's conversions in it is one from a PIL image."""
        from torchvision import transforms as v1
        from torchvision.transforms import v2

        from_picture = (v1.ToTensor, v1.PILToTensor, v2.ToTensor, v2.PILToTensor, v2.ToImage)
        conversions = (*from_picture, v1.ToPILImage, v2.ToPILImage)
        found = (step for step in _steps(self.transform) if isinstance(step, conversions))
        return isinstance(next(found, None), from_picture)


def _steps(transform: Any) -> Iterator[Any]:
    yield transform
    for step in getattr(transform, "transforms", ()):
        yield from _steps(step)
