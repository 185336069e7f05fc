"""The few layers that PyTorch lacks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ChannelsLast(nn.Module):
    """The layout in which pooling is fast. Set here, so that batches keep the usual one."""

    def forward(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last)


class AgainstZero(nn.Module):
    """One logit z as the two outputs [0, z], whose cross-entropy is the binary one of z."""

    def forward(self, z: Tensor) -> Tensor:
        return F.pad(z, (1, 0))


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.body(x) + self.shortcut(x)
        return out


def untouched(module: nn.Module) -> bool:
    """Whether it does just what its class says, so that a faster equivalent may stand in."""
    hooks = (module._forward_hooks, module._forward_pre_hooks)
    backward_hooks = (module._backward_hooks, module._backward_pre_hooks)
    return not any(hooks + backward_hooks) and "forward" not in vars(module)
