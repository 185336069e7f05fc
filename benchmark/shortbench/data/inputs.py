"""The inputs of a split. Each kind answers the same few methods, so no other code asks which."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from shortbench.data.sources.images import digest
from shortbench.support.errors import UsageError

Index = int | slice | Tensor | NDArray[Any]


@dataclass(frozen=True, eq=False)
class Inputs(ABC):
    rows: Tensor
    """One for each example: the example itself, or what stands for it."""

    rows_at_once: ClassVar[int] = 256
    """How many a model is given at a time to predict."""
    copies_leak: ClassVar[bool] = True
    """Whether two equal inputs are one example, which must then be in one split only."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.rows.shape[1:])

    @abstractmethod
    def batch(self, index: Index) -> Tensor:
        """Returns a copy of the examples at `index`, as a model takes them."""

    def batches(self, order: Tensor | None, size: int) -> Iterator[Tensor]:
        """Yields the examples `order` [..., N], or all of them in turn, `size` at a time."""
        if order is None:
            return (self.batch(slice(start, start + size)) for start in range(0, len(self), size))
        return map(self.batch, order.split(size, dim=-1))

    def subset(self, index: Index) -> Self:
        return replace(self, rows=self.rows[index])

    def to(self, device: torch.device | str) -> Self:
        return replace(self, rows=self.rows.to(device))

    def joined(self, others: Sequence[Self]) -> Self:
        """Returns a copy, with the examples of `others` at its end."""
        return replace(self, rows=torch.cat([part.rows for part in (self, *others)]))

    def identity(self) -> NDArray[Any]:
        """Returns what a dataset's fingerprint covers."""
        return self.rows.numpy()

    def keys(self) -> list[bytes]:
        """Returns the SHA-256 under which each example's features are cached."""
        return [bytes.fromhex(digest(row)) for row in self.rows.numpy()]

    def file_names(self) -> list[str] | None:
        """Returns what their owner calls the examples, if they are a user's files."""
        return None

    def other_orders(self) -> dict[str, NDArray[Any]]:
        """Returns each example's position in the orders in which its owner may have them."""
        return {}

    def images(self) -> Tensor:
        """Returns all examples as uint8 [N, C, H, W], if this kind holds them in memory."""
        raise UsageError(
            "This split holds no `images` in memory. Take some rows with split.inputs(index), or "
            "go through them with task.batches() or a DataLoader."
        )

    def picture(self, row: int) -> Image.Image:
        return Image.fromarray(self.images()[row].cpu().permute(1, 2, 0).squeeze(-1).numpy())

    def as_file(self, row: int) -> bytes:
        """Returns one example as an export holds it."""
        buffer = io.BytesIO()
        self.picture(row).save(buffer, "PNG")
        return buffer.getvalue()

    def _rows_at(self, index: Index) -> Tensor:
        if isinstance(index, Tensor) and index.dtype == torch.int64:
            return gather_rows(self.rows, index.to(self.rows.device))
        return self.rows[index]


class PixelInputs(Inputs):
    """Small images of one size, as uint8 [N, C, H, W]."""

    def batch(self, index: Index) -> Tensor:
        return self._rows_at(index).float().div_(255)

    def images(self) -> Tensor:
        return self.rows


@dataclass(frozen=True, eq=False)
class DigestedInputs(Inputs):
    """Examples that no tensor holds. Each row is the SHA-256 of one of `items`."""

    items: NDArray[Any]

    def subset(self, index: Index) -> Self:
        return replace(super().subset(index), items=self.items[on_cpu(index)])

    def joined(self, others: Sequence[Self]) -> Self:
        items = np.concatenate([part.items for part in (self, *others)])
        return replace(super().joined(others), items=items)

    def keys(self) -> list[bytes]:
        return [row.tobytes() for row in self.rows.numpy()]


def digest_rows(digests: Iterable[str]) -> Tensor:
    """Turns hexadecimal SHA-256 digests into uint8 [N, 32]."""
    return torch.tensor(np.frombuffer(bytes.fromhex("".join(digests)), np.uint8)).reshape(-1, 32)


def gather_rows(table: Tensor, positions: Tensor) -> Tensor:
    """Returns `table[positions]`. It copies whole rows, where indexing goes byte by byte."""
    if positions.ndim == 1:
        return table.index_select(0, positions)
    return table.index_select(0, positions.ravel()).view(*positions.shape, *table.shape[1:])


def on_cpu(index: Index) -> Any:
    """Returns `index` as a NumPy array takes it."""
    return index.cpu().numpy() if isinstance(index, Tensor) else index
