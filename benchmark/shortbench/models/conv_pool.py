"""A narrow convolution and its 2×2 max pooling, as matrix products that stay in a CPU's cache.

Convolution libraries fill the processor's vectors with channels, and LeNet has only 3, 6 and 16.
Here examples fill them. A batch is held in *pieces* of 32 examples, as [P, H, C, W, 32]. With a
piece's k shifts along W laid side by side, all that one output row reads is a block of adjacent
rows of that buffer, so the convolution is one batched product and no patch is ever copied.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

PIECE = 32

_pool = torch.ops.aten.max_pool2d_with_indices.out
_unpool = torch.ops.aten.max_pool2d_with_indices_backward.grad_input


def to_pieces(x: Tensor) -> Tensor:
    """[B, C, H, W] as [P, H, C, W, 32], filled up with zeros."""
    if missing := -len(x) % PIECE:
        x = torch.cat([x, x.new_zeros(missing, *x.shape[1:])])
    pieces = x.reshape(len(x) // PIECE, PIECE, -1).mT.contiguous()
    return pieces.view(-1, *x.shape[1:], PIECE).transpose(1, 2)


def from_pieces(pieces: Tensor) -> Tensor:
    return pieces.permute(0, 4, 2, 1, 3).flatten(0, 1)


def conv_pool(pieces: Tensor, weights: Tensor) -> Tensor:
    """For M convolutions [M, O, C, k, k] of the same pieces: [M, P, H', O, W', 32].

    The convolution's output must have even sides.
    """
    out: Tensor = _ConvPool.apply(pieces, weights)
    return out


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor) -> Tensor:
        members, outputs, _, _, k = weights.shape
        height, width = x.shape[1] - k + 1, x.shape[3] - k + 1
        filters = (
            weights.transpose(2, 3).reshape(members, 1, outputs, -1).expand(-1, height, -1, -1)
        )
        y = x.new_empty(height, outputs, width * PIECE)
        pooled = x.new_empty(members, len(x), height // 2, outputs, width // 2, PIECE)
        winners = torch.empty_like(pooled, dtype=torch.int64)
        image, outs, wins = map(_as_image, (y, pooled.flatten(4), winners.flatten(4)))
        for piece, patches in enumerate(_patches(x, k)):
            for member in range(members):
                torch.bmm(filters[member], patches, out=y)
                _pool(image, 2, out=outs[member, piece], indices=wins[member, piece])
        ctx.save_for_backward(x, weights, winners)
        return pooled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, weights, winners = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient itself will be differentiated
            return _plain_gradients(x, weights, grad)
        members, outputs, channels, _, k = weights.shape
        height, width = x.shape[1] - k + 1, x.shape[3] - k + 1
        padded = x.new_zeros(height + 2 * (k - 1), outputs, width * PIECE)
        dy = padded[k - 1 : k - 1 + height]
        image, grads, wins = map(_as_image, (dy, grad.contiguous().flatten(4), winners.flatten(4)))
        dx = torch.zeros_like(x) if ctx.needs_input_grad[0] else None
        flipped = weights.flip(3).permute(0, 2, 4, 3, 1).reshape(members, channels * k, -1)
        # MKL has a fast product for a left factor of few rows, and else prefers many.
        few = outputs <= 8
        sides = (outputs, k * channels * k)
        dw = x.new_zeros(members, height, *(sides if few else sides[::-1]))
        for piece, patches in enumerate(_patches(x, k)):
            for member in range(members):
                own = grads[member, piece], image, 2, 2, 0, 1, False, wins[member, piece]
                _unpool(*own, grad_input=image)
                dw[member].baddbmm_(*((dy, patches.mT) if few else (patches, dy.mT)))
                if dx is not None:
                    shifts = torch.bmm(
                        flipped[member].expand(x.shape[1], -1, -1), _bands(padded, k)
                    )
                    for shift, part in enumerate(
                        shifts.view(-1, channels, k, width, PIECE).unbind(2)
                    ):
                        dx[piece].narrow(2, shift, width).add_(part)
        dw = dw.sum(1) if few else dw.sum(1).mT
        return dx, dw.unflatten(2, (k, channels, k)).transpose(2, 3)


def _patches(x: Tensor, k: int) -> Iterator[Tensor]:
    """For each piece, in one reused buffer: [output row, k·C·k, output column · 32]."""
    shifted = x.flatten(3).unfold(3, (x.shape[3] - k + 1) * PIECE, PIECE)  # [P, H, C, k, W'·32]
    buffer = x.new_empty(shifted.shape[1:])
    patches = _bands(buffer.flatten(1, 2), k)
    for piece in shifted:
        buffer.copy_(piece)
        yield patches


def _bands(rows: Tensor, k: int) -> Tensor:
    """[H, D, N] as its overlapping runs of k rows: a view [H − k + 1, k·D, N]."""
    return rows.flatten(0, 1).unfold(0, k * rows.shape[1], rows.shape[1]).mT


def _as_image(rows: Tensor) -> Tensor:
    """[..., H, O, W·32] as a channels-last image [..., 1, 32, H, O·W] that pooling can take."""
    return torch.unflatten(rows.flatten(-2), -1, (-1, PIECE)).unsqueeze(-4).movedim(-1, -3)


def _plain_gradients(
    x: Tensor, weights: Tensor, grad: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    wanted = [tensor for tensor in (x, weights) if tensor.requires_grad]
    out = torch.stack([to_pieces(F.max_pool2d(F.conv2d(from_pieces(x), w), 2)) for w in weights])
    found = torch.autograd.grad(out, wanted, grad, create_graph=True)
    return found[0] if x.requires_grad else None, found[-1] if weights.requires_grad else None
