"""LeNet-like networks on a CPU, whose few channels leave a convolution's vectors mostly empty."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.models.conv_pool import PIECE, conv_pool, from_pieces, to_pieces
from shortbench.models.layers import ChannelsLast, untouched
from shortbench.support.machine import processor

Layers = Sequence[Any]

_MOST_CHANNELS = 16
_VECTOR = 8
_MOST_BUFFER_FLOATS = 2**19


class Narrow(nn.Sequential):
    """An `nn.Sequential` that takes a fast path where it can."""

    def forward(self, x: Tensor) -> Tensor:
        layers: Layers = list(self)
        if suits_products(layers, x):
            return run_products([layers], x)[0]
        if suits_phases(layers, x):
            x, done = run_phases([layers], x[None])
            layers = layers[done:]
        return _run(layers, x)


def _run(layers: Layers, x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def suits_phases(layers: Layers, x: Tensor) -> bool:
    starts = _blocks(layers, x)
    return bool(starts) and layers[starts[0]].out_channels <= _VECTOR


def run_phases(members: Sequence[Layers], x: Tensor) -> tuple[Tensor, int]:
    """The first block on batches [M or 1, B, ...]: [B, M·C, H, W], and the layers that it took."""
    start = _blocks(members[0], x[0])[0]
    weights = [layers[start].weight for layers in members]
    if len(x) == 1:
        pooled = _by_phases(torch.cat(weights), x[0])
    else:
        pooled = torch.cat([_by_phases(*own) for own in zip(weights, x, strict=True)], dim=-1)
    bias = torch.cat([layers[start].bias for layers in members])
    return (pooled + bias).relu_().movedim(-1, 1), start + 3


def _by_phases(weight: Tensor, x: Tensor) -> Tensor:
    """A convolution and its pooling, as [B, H, W, C]. One strided convolution gives, as channels,
    the four values that each pooling compares."""
    spare = -len(weight) % _VECTOR
    shifts = [(j, 1 - j, i, 1 - i, 0, 0, 0, spare) for i in (0, 1) for j in (0, 1)]
    shifted = torch.cat([F.pad(weight, shift) for shift in shifts])
    phases = F.conv2d(x.contiguous(memory_format=torch.channels_last), shifted, stride=2)
    quads = phases.movedim(1, -1).reshape(len(x), -1, 4, len(weight) + spare)
    pooled = F.max_pool2d(quads.movedim(-1, 1), (1, 4)).movedim(1, -1)
    pixels = pooled.reshape(len(x), *phases.shape[2:], -1)
    return pixels[..., : len(weight)] if spare else pixels


def suits_products(layers: Layers, x: Tensor) -> bool:
    """Whether `run_products` is the fastest way through the layers, for this batch."""
    # MKL, which PyTorch multiplies with, runs at half speed on other makers' processors.
    return bool(_blocks(layers, x)) and torch.backends.mkl.is_available() and "Intel" in processor()


def run_products(members: Sequence[Layers], x: Tensor) -> list[Tensor]:
    """Each member's output on one batch. They share the preparing of it."""
    starts = _blocks(members[0], x)
    first = conv_pool(to_pieces(x), torch.stack([layers[starts[0]].weight for layers in members]))
    outputs = []
    for layers, h in zip(members, first.unbind(), strict=True):
        for start in starts:
            conv = layers[start]
            if start != starts[0]:
                h = conv_pool(h, conv.weight[None]).squeeze(0)
            # A bias and a ReLU commute with max pooling, and after it they touch a quarter as much.
            h = (h + conv.bias[:, None, None]).relu_()
        h = from_pieces(h)
        h = h if len(h) == len(x) else h[: len(x)]
        outputs.append(_run(layers[starts[-1] + 3 :], h))
    return outputs


def _blocks(layers: Layers, x: Tensor) -> list[int]:
    """Where each leading block of a convolution, 2×2 max pooling and a ReLU starts."""
    if not _is_plain_batch(x):
        return []
    starts = []
    channels, height, width = x.shape[1:]
    skipped = int(len(layers) > 0 and type(layers[0]) is ChannelsLast and untouched(layers[0]))
    for start in range(skipped, len(layers) - 2, 3):
        conv, *others = layers[start : start + 3]
        if not (_is_block(conv, others) and conv.in_channels == channels):
            break
        k = conv.kernel_size[0]
        rows, columns = height - k + 1, width - k + 1
        fits = height * channels * k * columns * PIECE <= _MOST_BUFFER_FLOATS
        if not fits or min(rows, columns) < 2 or rows % 2 or columns % 2:
            break
        starts.append(start)
        channels, height, width = conv.out_channels, rows // 2, columns // 2
    return starts


def _is_plain_batch(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and type(x) is Tensor
        and (x.device.type, x.dtype, x.ndim) == ("cpu", torch.float32, 4)
        and len(x) >= PIECE
        and not x.requires_grad
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
    )


def _is_block(conv: Any, others: Layers) -> bool:
    kinds = {type(layer): layer for layer in others}
    if type(conv) is not nn.Conv2d or kinds.keys() != {nn.MaxPool2d, nn.ReLU}:
        return False
    pool = kinds[nn.MaxPool2d]
    return (
        all(map(untouched, (conv, *others)))
        and (conv.stride, conv.padding, conv.dilation, conv.groups) == ((1, 1), (0, 0), (1, 1), 1)
        and conv.kernel_size[0] == conv.kernel_size[1]
        and conv.bias is not None
        and conv.out_channels <= _MOST_CHANNELS
        and {pool.kernel_size, pool.stride} <= {2, (2, 2)}
        and (pool.padding, pool.dilation, pool.return_indices) == (0, 1, False)
    )
