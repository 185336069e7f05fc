"""One split of a built dataset."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

Array = Tensor | NDArray[Any]


class Split(Dataset[tuple[Tensor, Tensor, dict[str, Tensor]]]):
    """A torch dataset of (x, y, metadata), where x is a float image in [0, 1].

    `images` is uint8 [N, C, H, W]. `labels` and each column of `metadata` are int64 [N].
    """

    def __init__(
        self, images: Array, labels: Array, metadata: Mapping[str, Array] | None = None
    ) -> None:
        self.images = torch.as_tensor(images).contiguous()
        self._labels = torch.as_tensor(labels).long()
        self.metadata = {k: torch.as_tensor(v).long() for k, v in (metadata or {}).items()}
        if self.images.dtype != torch.uint8 or self.images.ndim != 4:
            found = f"{self.images.dtype} {list(self.images.shape)}"
            raise ValueError(f"images must be uint8 [N, C, H, W], not {found}")
        for name, column in {"labels": self._labels, **self.metadata}.items():
            if column.shape != (len(self),):
                raise ValueError(f"{name} has shape {list(column.shape)} for {len(self)} images")

    @property
    def labels(self) -> Tensor:
        return self._labels

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.images.shape[1:])

    @property
    def device(self) -> torch.device:
        return self._labels.device

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        metadata = {name: column[index] for name, column in self.metadata.items()}
        return self.inputs(index), self._labels[index], metadata

    def __repr__(self) -> str:
        shape = "×".join(map(str, self.images.shape[1:]))
        return f"Split({len(self)} images of {shape}, metadata {list(self.metadata)})"

    def inputs(self, index: int | slice | Tensor | None = None) -> Tensor:
        """The rows at `index`, or all, as a model takes them."""
        if isinstance(index, Tensor) and index.dtype == torch.int64:
            # This copies whole rows, where indexing goes byte by byte.
            rows = self.images.index_select(0, index.ravel().to(self.images.device))
            return rows.view(*index.shape, *rows.shape[1:]).float().div_(255)
        return (self.images if index is None else self.images[index]).float().div_(255)

    def subset(self, index: Array | slice) -> "Split":
        """The rows at `index`: positions, a slice or a mask."""
        return self._map(lambda column: column[index])

    def to(self, device: torch.device | str) -> "Split":
        return self._map(lambda column: column.to(device))

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Split":
        new = copy.copy(self)
        new.images, new._labels = change(self.images), change(self._labels)
        new.metadata = copy.copy(self.metadata)
        new.metadata.update({name: change(column) for name, column in self.metadata.items()})
        return new
