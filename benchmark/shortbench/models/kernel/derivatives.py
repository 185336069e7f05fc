"""The kernel for autograd, with derivatives of any order.

Once the winners are fixed, the output is linear in the images and linear in the weights. So the
derivatives of `pick`, `to_inputs` and `to_weights` are made of those same three. They are also
PyTorch operators, which can be differentiated again and mapped over many gradients at once.
"""

from typing import Any

import torch
from torch import Tensor

from shortbench.models.kernel import operations

_operators = torch.ops.shortbench


def conv_pool(x: Tensor, weight: Tensor, bias: Tensor, *, rectify: bool) -> Tensor:
    """`max_pool2d(conv2d(x, weight, bias), 2)` for 5×5 filters, and then a ReLU if `rectify`."""
    y: Tensor = _ConvPool.apply(x.contiguous(), weight, bias, rectify)
    return y


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, rectify: bool) -> Tensor:
        y, winners = operations.choose(x, weight, bias, rectify)
        ctx.save_for_backward(x, weight, winners)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        return _back_through_pick(ctx, dy)


def _back_through_pick(ctx: Any, dy: Tensor) -> Any:
    x, weight, winners = ctx.saved_tensors
    # An ordinary training step needs nothing of the operators, and so saves their overhead.
    through = _operators if torch.is_grad_enabled() or _is_mapped(dy) else operations
    dx = dw = db = None
    if ctx.needs_input_grad[0]:
        dx = through.to_inputs(weight, dy, winners, x.shape[2], x.shape[3])
    if any(ctx.needs_input_grad[1:]):
        dw, db = through.to_weights(x, dy, winners)
    return dx, dw, db, None


def _back_through_to_inputs(ctx: Any, ddx: Tensor) -> Any:
    weight, dy, winners = ctx.saved_tensors
    dw, _ = _operators.to_weights(ddx, dy, winners)
    ddy = _operators.pick(ddx, weight, weight.new_zeros(len(weight)), winners)
    return dw, ddy, None, None, None


def _back_through_to_weights(ctx: Any, ddw: Tensor, ddb: Tensor) -> Any:
    x, dy, winners = ctx.saved_tensors
    dx = _operators.to_inputs(ddw, dy, winners, *x.shape[2:]) if ctx.needs_input_grad[0] else None
    return dx, _operators.pick(x, ddw, ddb, winners), None


def _is_mapped(gradient: Tensor) -> bool:
    by_autograd = torch._C._functorch.is_legacy_batchedtensor(gradient)
    return by_autograd or torch._C._are_functorch_transforms_active()


def _register(function: Any, backward: Any, kept: tuple[int, ...]) -> None:
    """`backward` finds the arguments at the positions `kept` among its saved tensors."""

    def keep(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*(inputs[position] for position in kept))

    name = f"shortbench::{function.__name__}"
    torch.library.define(name, torch.library.infer_schema(function, mutates_args=()))
    torch.library.impl(name, "cpu", function)
    torch.library.register_autograd(name, backward, setup_context=keep)


_register(operations.pick, _back_through_pick, (0, 1, 3))
_register(operations.to_inputs, _back_through_to_inputs, (0, 1, 2))
_register(operations.to_weights, _back_through_to_weights, (0, 1, 2))
