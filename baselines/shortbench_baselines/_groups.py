"""What the methods that work on groups have in common."""

import torch
import torch.nn.functional as F
from torch import Tensor


def group_means(values: Tensor, group: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    """Each group's mean of `values` [B], 0 if it has none, and its number of them."""
    member = F.one_hot(group, groups).to(values.dtype)
    counts = member.sum(0)
    return values @ member / counts.clamp(min=1), counts


def balancing_weights(group: Tensor) -> Tensor:
    """Sampling weights under which every group that has examples is drawn equally often."""
    return 1 / torch.bincount(group)[group]
