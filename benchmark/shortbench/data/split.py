"""One split of a built dataset."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset, default_collate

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
    _rows_at_once = 256

    def __init__(
        self, images: Array, labels: Array, metadata: Mapping[str, Array] | None = None
    ) -> None:
        data = torch.as_tensor(images)
        if data.dtype != torch.uint8 or data.ndim != 4:
            raise ValueError(f"images must be uint8 [N, C, H, W], not {data.dtype} {[*data.shape]}")
        self._hold(data, labels, metadata or {})

    def _hold(self, data: Array, labels: Array, metadata: Mapping[str, Array]) -> None:
        """`data` has a row for each example, from which `inputs` makes what a model takes."""
        self._data = torch.as_tensor(data).contiguous()
        self._labels = torch.as_tensor(labels).long()
        self.metadata = {k: torch.as_tensor(v).long() for k, v in metadata.items()}
        for name, column in {"labels": self._labels, **self.metadata}.items():
            if column.shape != (len(self),):
                raise ValueError(f"{name} has shape {list(column.shape)} for {len(self)} images")

    @property
    def images(self) -> Tensor:
        return self._pixels()

    @images.setter
    def images(self, images: Tensor) -> None:
        self._pixels()
        self._data = images

    def _pixels(self) -> Tensor:
        return self._data

    @property
    def labels(self) -> Tensor:
        if not self._labelled:
            raise UndeclaredError.of("these images' labels, as task.ood_val", "ood_validation")
        return self._labels

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self._data.shape[1:])

    @property
    def device(self) -> torch.device:
        return self._labels.device

    def __len__(self) -> int:
        return len(self._data)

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
        """A batch as WILDS has it: (x, y, rows of `metadata_array`)."""
        x, y, metadata = default_collate(list(examples))
        return x, y, torch.stack([*metadata.values(), y], dim=1)

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.input_shape))
        return f"Split({len(self)} inputs of {shape}, metadata {list(self.metadata)})"

    def inputs(self, index: int | slice | Tensor | None = None) -> Tensor:
        """The rows at `index`, or all, as a model takes them."""
        if isinstance(index, Tensor) and index.dtype == torch.int64:
            # This copies whole rows, where indexing goes byte by byte.
            rows = self._data.index_select(0, index.ravel().to(self._data.device))
            return self._as_inputs(rows.view(*index.shape, *rows.shape[1:]))
        return self._as_inputs(self._data if index is None else self._data[index])

    def _in_batches(self, order: Tensor | None, size: int) -> Iterator[Tensor]:
        """The inputs of the rows `order` [..., N], or of all rows in turn, `size` at a time."""
        if order is None:
            return (self.inputs(slice(at, at + size)) for at in range(0, len(self), size))
        return map(self.inputs, order.split(size, dim=-1))

    def _as_inputs(self, rows: Tensor) -> Tensor:
        return rows.float().div_(255)

    def _picture(self, row: int) -> Image.Image:
        return Image.fromarray(self.images[row].cpu().permute(1, 2, 0).squeeze(-1).numpy())

    def subset(self, index: Array | slice) -> "Split":
        """The rows at `index`: positions, a slice or a mask."""
        return self._map(lambda column: column[index])

    def to(self, device: torch.device | str) -> "Split":
        return self._map(lambda column: column.to(device))

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Split":
        new = copy.copy(self)
        new._data, new._labels = change(self._data), change(self._labels)
        new.metadata = copy.copy(self.metadata)
        new.metadata.update({name: change(column) for name, column in self.metadata.items()})
        return new

    def _joined(self, parts: Sequence["Split"]) -> "Split":
        """A copy of the parts' inputs and labels, of this split's kind, with no metadata."""
        new = copy.copy(self)
        new._hold(torch.cat([p._data for p in parts]), torch.cat([p._labels for p in parts]), {})
        return new


def in_order(split: Split) -> Iterator[Tensor]:
    """Its inputs, as many at a time as a model can take."""
    return split._in_batches(None, split._rows_at_once)
