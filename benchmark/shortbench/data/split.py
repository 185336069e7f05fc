"""One split of a built dataset."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from shortbench.data.inputs import Inputs, PixelInputs
from shortbench.support.errors import UndeclaredError

Array = Tensor | NDArray[Any]


class Split(Dataset[tuple[Tensor, Tensor, dict[str, Tensor]]]):
    """A torch dataset of (x, y, metadata), where x is a float image in [0, 1].

    `images` is uint8 [N, C, H, W], for data held in memory. `labels` and each column of
    `metadata` are int64 [N].
    """

    metadata_map = None
    """For WILDS' groupers, which then name a group by its numbers."""

    _labelled = True

    def __init__(
        self, images: Array | Inputs, labels: Array, metadata: Mapping[str, Array] | None = None
    ) -> None:
        self.content = images if isinstance(images, Inputs) else _as_pixels(images)
        self._labels = _as_column("labels", labels, len(self))
        self.metadata = {k: _as_column(k, v, len(self)) for k, v in (metadata or {}).items()}

    @property
    def images(self) -> Tensor:
        return self.content.images()

    @property
    def labels(self) -> Tensor:
        if not self._labelled:
            raise UndeclaredError.of("these images' labels, as task.ood_val", "ood_validation")
        return self._labels

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.content.shape

    @property
    def device(self) -> torch.device:
        return self._labels.device

    def __len__(self) -> int:
        return len(self.content)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        metadata = {name: column[index] for name, column in self.metadata.items()}
        return self.inputs(index), self._labels[index], metadata

    @property
    def metadata_fields(self) -> list[str]:
        """The columns of `metadata_array`: those of `metadata`, and the label as `y`."""
        return [*self.metadata, "y"]

    @property
    def metadata_array(self) -> Tensor:
        """[N, fields], as WILDS' groupers and loaders read it."""
        return torch.stack([*self.metadata.values(), self.labels], dim=1)

    @staticmethod
    def collate(examples: Sequence[Any]) -> tuple[Any, Tensor, Tensor]:
        """Returns a batch as WILDS has it: (x, y, rows of `metadata_array`)."""
        x, y, metadata = default_collate(list(examples))
        return x, y, torch.stack([*metadata.values(), y], dim=1)

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.input_shape))
        return f"Split({len(self)} inputs of {shape}, metadata {list(self.metadata)})"

    def inputs(self, index: int | slice | Tensor | None = None) -> Tensor:
        """Returns the rows at `index`, or all, as a model takes them."""
        return self.content.batch(slice(None) if index is None else index)

    def subset(self, index: Array | slice) -> "Split":
        """Returns the rows at `index`: positions, a slice or a mask."""
        return self._changed(self.content.subset(index), lambda column: column[index])

    def to(self, device: torch.device | str) -> "Split":
        return self._changed(self.content.to(device), lambda column: column.to(device))

    def _changed(self, content: Inputs, change: Callable[[Tensor], Tensor]) -> "Split":
        new = with_content(self, content)
        new._labels = change(self._labels)
        new.metadata.update({name: change(column) for name, column in self.metadata.items()})
        return new


def with_content(split: Split, content: Inputs) -> Split:
    """Returns the same labels and metadata, with other inputs."""
    new = copy.copy(split)
    new.content, new.metadata = content, copy.copy(split.metadata)
    return new


def joined(parts: Sequence[Split]) -> Split:
    """Returns a copy of the parts' inputs and labels, with no metadata."""
    first, *others = (part.content for part in parts)
    return Split(first.joined(others), torch.cat([part.labels for part in parts]))


def in_order(split: Split) -> Iterator[Tensor]:
    """Yields its inputs, as many at a time as a model can take."""
    return split.content.batches(None, split.content.rows_at_once)


def _as_pixels(images: Array) -> PixelInputs:
    pixels = torch.as_tensor(images)
    if pixels.dtype != torch.uint8 or pixels.ndim != 4:
        raise ValueError(f"images must be uint8 [N, C, H, W], not {pixels.dtype} {[*pixels.shape]}")
    return PixelInputs(pixels.contiguous())


def _as_column(name: str, values: Array, count: int) -> Tensor:
    column = torch.as_tensor(values)
    if column.shape != (count,):
        raise ValueError(f"{name} has shape {list(column.shape)} for {count} images")
    if column.is_floating_point() and len(fractional := column.frac().nonzero()):
        row = int(fractional[0])
        raise ValueError(f"{name} must be whole numbers, but row {row} has {column[row]:g}")
    return column.long()
