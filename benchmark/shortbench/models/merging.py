"""Running the same layer of M models as one operation.

Every rule maps [M, B, ...] to [M, B, ...]; a leading 1 is an input that all members share. The
models keep their own parameters, which a rule stacks at each call.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.models.architectures import Model
from shortbench.models.backend import Fused
from shortbench.models.layers import AgainstZero, ChannelsLast, Residual, has_no_spread, untouched

Row = Sequence[Any]
"""One layer, as each member has it."""
Stack = Callable[[list[Tensor]], Tensor]
"""`torch.stack`, or a faster way to its result."""


def aligned_layers(modules: Sequence[Any]) -> list[Row] | None:
    """The modules' layers side by side, or None unless all are alike and known here."""
    columns = [_layers(module) for module in modules]
    signatures = {tuple((type(layer), repr(layer)) for layer in column) for column in columns}
    if len(signatures) > 1 or not all(_mergeable(layer) for column in columns for layer in column):
        return None
    return list(zip(*columns, strict=True))


def run_merged(rows: Iterable[Row], x: Tensor, stack: Stack) -> Tensor:
    for row in rows:
        x = _RULES[type(row[0])](row, x, stack)
    return x


def _layers(module: Any) -> list[Any]:
    # Exact types only: a subclass may have a forward of its own.
    if type(module) is Model and untouched(module):
        return _layers(module.features) + _layers(module.head)
    if type(module) in (nn.Sequential, Fused) and untouched(module):
        return [layer for child in module for layer in _layers(child)]
    return [module]


def _mergeable(layer: Any) -> bool:
    if type(layer) not in _RULES or not untouched(layer):
        return False
    match layer:
        case nn.Conv2d():
            return layer.padding_mode == "zeros" and layer.groups == 1
        case nn.BatchNorm2d():
            return layer.affine and layer.track_running_stats and layer.momentum is not None
        case nn.Flatten():
            return (layer.start_dim, layer.end_dim) == (1, -1)
        case Residual():
            return all(map(_mergeable, _layers(layer.body) + _layers(layer.shortcut)))
    return True


def _side_by_side(x: Tensor) -> Tensor:
    """[M, B, C, H, W] as [B, M·C, H, W]: a view, when `x` comes from `_apart`."""
    return x.transpose(0, 1).flatten(1, 2)


def _apart(x: Tensor, members: int) -> Tensor:
    return torch.unflatten(x, 1, (members, -1)).transpose(0, 1)


def _conv(row: Row, x: Tensor, stack: Stack) -> Tensor:
    first = row[0]
    weight = stack([conv.weight for conv in row]).flatten(0, 1)
    bias = None if first.bias is None else stack([conv.bias for conv in row]).flatten()
    wide = F.conv2d(
        _side_by_side(x), weight, bias, first.stride, first.padding, first.dilation, groups=len(x)
    )
    return _apart(wide, len(row))


def _linear(row: Row, x: Tensor, stack: Stack) -> Tensor:
    weight = stack([linear.weight for linear in row])  # [M, out, in]
    flat = x.flatten(1, -2)
    bias = None if row[0].bias is None else stack([linear.bias for linear in row])
    if len(x) == 1:
        wide = F.linear(flat[0], weight.flatten(0, 1), None if bias is None else bias.flatten())
        out = _apart(wide, len(row))
    elif bias is None:
        out = torch.bmm(flat, weight.mT)
    else:
        out = torch.baddbmm(bias[:, None], flat, weight.mT)
    return torch.unflatten(out, 1, x.shape[1:-1])


def _batch_norm(row: Row, x: Tensor, stack: Stack) -> Tensor:
    """Side by side, each member's channels have their own statistics already."""
    first, x = row[0], x.expand(len(row), *x.shape[1:])
    if any(norm.training != first.training for norm in row):
        return torch.stack([norm(batch) for norm, batch in zip(row, x, strict=True)])
    names = ("running_mean", "running_var", "weight", "bias")
    mean, var, weight, bias = (stack([getattr(n, name) for n in row]).flatten() for name in names)
    wide = _side_by_side(x)
    training = first.training and not has_no_spread(wide)
    wide = F.batch_norm(wide, mean, var, weight, bias, training, first.momentum, first.eps)
    if training:
        kept = [getattr(norm, name) for name in names[:2] for norm in row]
        torch._foreach_copy_(kept, [*mean.chunk(len(row)), *var.chunk(len(row))])
        torch._foreach_add_([norm.num_batches_tracked for norm in row], 1)
    return _apart(wide, len(row))


def _residual(row: Row, x: Tensor, stack: Stack) -> Tensor:
    bodies = zip(*(_layers(block.body) for block in row), strict=True)
    shortcuts = zip(*(_layers(block.shortcut) for block in row), strict=True)
    return run_merged(bodies, x, stack) + run_merged(shortcuts, x, stack)


def _per_channel(row: Row, x: Tensor, _: Stack) -> Tensor:
    return _apart(row[0](_side_by_side(x)), len(x))


def _per_element(row: Row, x: Tensor, _: Stack) -> Tensor:
    # In place it would change the batch, or a view, whose gradient costs a copy.
    out: Tensor = row[0](x.clone() if getattr(row[0], "inplace", False) else x)
    return out


_RULES: dict[type, Callable[[Row, Tensor, Stack], Tensor]] = {
    nn.Conv2d: _conv,
    nn.Linear: _linear,
    nn.BatchNorm2d: _batch_norm,
    Residual: _residual,
    nn.ReLU: lambda row, x, stack: x.relu(),
    nn.Flatten: lambda row, x, stack: x.flatten(2),
    **dict.fromkeys([ChannelsLast, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d], _per_channel),
    **dict.fromkeys([nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid], _per_element),
    **dict.fromkeys([nn.Identity, AgainstZero], _per_element),
}
