"""Random rows: a balanced subset of a split, and partners within a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor


def balanced_rows(cell: Tensor) -> Tensor:
    """Returns as many random rows of each cell as the smallest has."""
    rows = [(cell == value).nonzero()[:, 0] for value in cell.unique()]
    smallest = min(map(len, rows))
    return torch.cat([part[torch.randperm(len(part), device="cpu")[:smallest]] for part in rows])


def partners(cell: Tensor, allowed: Tensor) -> Tensor:
    """For each example, a random one from a cell that `allowed` [cells, cells] pairs with its own,
    or itself where the batch has none."""
    sizes = F.one_hot(cell, len(allowed)).sum(0)
    possible = allowed[cell] & (sizes > 0)
    chosen = (torch.rand(possible.shape, device=cell.device) + possible).argmax(1)
    place = (torch.rand(len(cell), device=cell.device) * sizes[chosen]).long()
    rows = cell.argsort(stable=True)[(sizes.cumsum(0)[chosen] - 1 - place).clamp(min=0)]
    return rows.where(possible.any(1), torch.arange(len(cell), device=cell.device))
