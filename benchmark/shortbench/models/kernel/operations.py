"""The compiled loops on tensors. Every array that a loop touches is checked or made here."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shortbench.models.kernel import backward, forward
from shortbench.models.kernel.compiling import Loop, compiled
from shortbench.models.kernel.forward import SIDE
from shortbench.models.kernel.threads import parallel_for
from shortbench.models.kernel.vectors import LANES

Shape = tuple[int, ...]

_IMAGES, _WINNERS = "f4[:,:,:,::1]", "u1[:,:,::1]"
_TYPES: dict[Loop, str] = {
    forward.forward: f"{_IMAGES}, {_IMAGES}, f4[::1], f4, b1, {_WINNERS}, {_IMAGES}",
    backward.weight_gradient: f"{_IMAGES}, {_IMAGES}, {_WINNERS}, {_IMAGES}, f4[:,::1]",
    backward.input_gradient: f"f4[:,:,::1], {_IMAGES}, {_WINNERS}, {_IMAGES}",
}


def choose(x: Tensor, weight: Tensor, bias: Tensor, rectify: bool) -> tuple[Tensor, Tensor]:
    """The pooled convolution and its winners. To `rectify` it, they must exceed 0."""
    y = x.new_empty(_pooled_shape(x.shape, weight.shape))
    winners = x.new_empty(_winners_shape(y.shape), dtype=torch.uint8)
    _require(bias.shape == weight.shape[:1])
    _run(forward.forward, winners, x, weight, bias, 0.0 if rectify else -math.inf, True, winners, y)
    return y, winners


def pick(x: Tensor, weight: Tensor, bias: Tensor, winners: Tensor) -> Tensor:
    """The convolution at winners that were chosen before, and 0 where there is none."""
    y = x.new_empty(_pooled_shape(x.shape, weight.shape))
    _require(bias.shape == weight.shape[:1] and winners.shape == _winners_shape(y.shape))
    _run(forward.forward, winners, x, weight, bias, 0.0, False, winners, y)
    return y


def to_weights(x: Tensor, dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of the weight and of the bias."""
    pieces, channels, outputs = winners.shape[0], x.shape[1], dy.shape[1]
    _require_fit(x.shape, (outputs, channels, SIDE, SIDE), dy, winners)
    sums = _zero_runs((pieces, outputs), channels)
    bias_sums = np.zeros((pieces, outputs), np.float32)
    _run(backward.weight_gradient, winners, x, dy, winners, sums, bias_sums)
    # NumPy adds the pieces in one order, where PyTorch's order may depend on its threads.
    with np.errstate(all="ignore"):
        dw, db = _as_filters(sums.sum(0), channels).copy(), bias_sums.sum(0)
    return torch.from_numpy(dw), torch.from_numpy(db)


def to_inputs(weight: Tensor, dy: Tensor, winners: Tensor, height: int, width: int) -> Tensor:
    """The gradient of images that have this height and width."""
    outputs, channels = weight.shape[:2]
    dx = dy.new_empty(dy.shape[0], channels, height, width)
    _require_fit(dx.shape, weight.shape, dy, winners)
    runs = _zero_runs((outputs,), channels)
    _as_filters(runs, channels)[:] = _array(weight)
    _run(backward.input_gradient, winners, runs, dy, winners, dx)
    return dx


def _zero_runs(leading: Shape, channels: int) -> Any:
    """Filters as the backward loops hold them: [..., 5, run]."""
    return np.zeros((*leading, SIDE, math.ceil(SIDE * channels / LANES) * LANES), np.float32)


def _as_filters(runs: Any, channels: int) -> Any:
    """[outputs, 5, run] as a view [outputs, channels, 5, 5]."""
    return runs[..., : SIDE * channels].reshape(-1, SIDE, SIDE, channels).transpose(0, 3, 1, 2)


def _pooled_shape(x: Shape, weight: Shape) -> Shape:
    images, channels, height, width = x
    _require(weight[1:] == (channels, SIDE, SIDE) and min(height, width) > SIDE)
    return images, weight[0], (height - SIDE + 1) // 2, (width - SIDE + 1) // 2


def _winners_shape(y: Shape) -> Shape:
    images, outputs, rows, columns = y
    return math.ceil(images / LANES), rows * columns, outputs * LANES


def _require_fit(x: Shape, weight: Shape, dy: Tensor, winners: Tensor) -> None:
    _require(dy.shape == _pooled_shape(x, weight) and winners.shape == _winners_shape(dy.shape))


def _require(shapes_agree: bool) -> None:
    if not shapes_agree:
        raise ValueError("the tensors' shapes do not fit one pooled 5×5 convolution")


def _array(tensor: Tensor) -> Any:
    return tensor.contiguous().numpy(force=True)


def _run(loop: Loop, winners: Tensor, *arguments: Any) -> None:
    """Calls `loop` on all the pieces that `winners` has."""
    code = compiled(loop, f"void(intp, intp, {_TYPES[loop]})")
    values = [_array(value) if isinstance(value, Tensor) else value for value in arguments]
    parallel_for(winners.shape[0], lambda first, last: code(first, last, *values))
