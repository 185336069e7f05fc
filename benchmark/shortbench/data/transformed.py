"""A split whose images pass through a user's transform."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from shortbench.data.split import Split

Transform = Callable[[Any], Any]


class TransformedSplit(Split):
    """Its rows are those of `source`, by number."""

    def __init__(self, source: Split, transform: Transform) -> None:
        self._hold(torch.arange(len(source)), source.labels, source.metadata)
        self._rows_at_once = 32
        self._source, self._transform = source, transform
        self._gives_pictures = _wants_picture(transform)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.inputs(0).shape)

    def _pixels(self) -> Tensor:
        return self._source.images[self._data.cpu()]

    def _as_inputs(self, rows: Tensor) -> Tensor:
        if rows.ndim:
            return torch.stack([self._as_inputs(row) for row in rows])
        read = self._source._picture if self._gives_pictures else self._source.inputs
        x = self._transform(read(int(rows)))
        # A pair of views, say, is for a DataLoader to put together.
        return x.to(self.device) if isinstance(x, Tensor) else x


def _wants_picture(transform: Transform) -> bool:
    """Whether the first of torchvision's conversions in it is one from a PIL image."""
    from torchvision import transforms as v1
    from torchvision.transforms import v2

    from_picture = (v1.ToTensor, v1.PILToTensor, v2.ToTensor, v2.PILToTensor, v2.ToImage)
    conversions = (*from_picture, v1.ToPILImage, v2.ToPILImage)
    first = next((step for step in _steps(transform) if isinstance(step, conversions)), None)
    return isinstance(first, from_picture)


def _steps(transform: Any) -> Iterator[Any]:
    yield transform
    for step in getattr(transform, "transforms", ()):
        yield from _steps(step)
