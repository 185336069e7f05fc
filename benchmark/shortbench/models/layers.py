"""The few layers that PyTorch lacks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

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


def has_no_spread(x: Tensor) -> bool:
    """Whether a BatchNorm would get one value for each channel."""
    return x.numel() == x.shape[1]


@contextmanager
def for_one_example(model: nn.Module) -> Iterator[None]:
    """Where a BatchNorm cannot work out statistics, it takes its running ones."""
    with ExitStack() as stack:

        def fall_back(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            if norm.training and has_no_spread(inputs[0]):
                stack.callback(setattr, norm, "training", True)
                norm.training = False

        for module in model.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                stack.enter_context(module.register_forward_pre_hook(fall_back))
        yield
