"""The few layers that PyTorch lacks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def channels_last(x: Tensor) -> Tensor:
    """Not on Apple's GPUs, where some releases of PyTorch then get BatchNorm's gradients wrong."""
    layout = torch.contiguous_format if x.is_mps else torch.channels_last
    return x.contiguous(memory_format=layout)


class ChannelsLast(nn.Module):
    """The layout in which pooling is fast. Set here, so that batches keep the usual one."""

    def forward(self, x: Tensor) -> Tensor:
        return channels_last(x)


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
