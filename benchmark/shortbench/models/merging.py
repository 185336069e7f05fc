"""Running the same layer of M models as one operation.

Every rule maps [M, B, ...] to [M, B, ...]; a leading 1 is an input that all members share. The
weights are stacked anew at each call, so the models keep their own parameters, and any optimiser
or callback sees them as it would alone.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.models.architectures import Model
from shortbench.models.layers import AgainstZero, ChannelsLast, Residual, untouched
from shortbench.models.narrow import Narrow

Row = Sequence[Any]
"""One layer, as each member has it."""


def aligned_layers(modules: Sequence[Any]) -> list[Row] | None:
    """The modules' layers side by side, or None unless all are alike and known here."""
    columns = [_layers(module) for module in modules]
    signatures = {tuple((type(layer), repr(layer)) for layer in column) for column in columns}
    if len(signatures) > 1 or not all(_mergeable(layer) for column in columns for layer in column):
        return None
    return list(zip(*columns, strict=True))


def run_merged(rows: Iterable[Row], x: Tensor) -> Tensor:
    for row in rows:
        x = _RULES[type(row[0])](row, x)
    return x


def _layers(module: Any) -> list[Any]:
    # Exact types only: a subclass may have a forward of its own.
    if type(module) is Model and untouched(module):
        return _layers(module.features) + _layers(module.head)
    if type(module) in (nn.Sequential, Narrow) and untouched(module):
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
    """[M, B, C, H, W] as [B, M·C, H, W]: a view, when `x` comes from `apart`."""
    return x.transpose(0, 1).flatten(1, 2)


def apart(x: Tensor, members: int) -> Tensor:
    return torch.unflatten(x, 1, (members, -1)).transpose(0, 1)


def _conv(row: Row, x: Tensor) -> Tensor:
    first = row[0]
    weight = torch.cat([conv.weight for conv in row])
    bias = None if first.bias is None else torch.cat([conv.bias for conv in row])
    wide = F.conv2d(
        _side_by_side(x), weight, bias, first.stride, first.padding, first.dilation, groups=len(x)
    )
    return apart(wide, len(row))


def _linear(row: Row, x: Tensor) -> Tensor:
    weight = torch.stack([linear.weight for linear in row])  # [M, out, in]
    flat = x.flatten(1, -2)
    if len(x) == 1:
        out = apart(F.linear(flat[0], weight.flatten(0, 1)), len(row))
    else:
        out = torch.bmm(flat, weight.mT)
    if row[0].bias is not None:
        out = out + torch.stack([linear.bias for linear in row])[:, None]
    return torch.unflatten(out, 1, x.shape[1:-1])


def _batch_norm(row: Row, x: Tensor) -> Tensor:
    """Side by side, each member's channels have their own statistics already."""
    first, x = row[0], x.expand(len(row), *x.shape[1:])
    if any(norm.training != first.training for norm in row):
        return torch.stack([norm(own) for norm, own in zip(row, x, strict=True)])
    names = ("running_mean", "running_var", "weight", "bias")
    mean, var, weight, bias = (torch.cat([getattr(norm, name) for norm in row]) for name in names)
    wide = F.batch_norm(
        _side_by_side(x), mean, var, weight, bias, first.training, first.momentum, first.eps
    )
    if first.training:
        kept = [getattr(norm, name) for name in names[:2] for norm in row]
        torch._foreach_copy_(kept, [*mean.chunk(len(row)), *var.chunk(len(row))])
        torch._foreach_add_([norm.num_batches_tracked for norm in row], 1)
    return apart(wide, len(row))


def _residual(row: Row, x: Tensor) -> Tensor:
    bodies = zip(*(_layers(block.body) for block in row), strict=True)
    shortcuts = zip(*(_layers(block.shortcut) for block in row), strict=True)
    return run_merged(bodies, x) + run_merged(shortcuts, x)


def _per_channel(row: Row, x: Tensor) -> Tensor:
    return apart(row[0](_side_by_side(x)), len(x))


def _per_element(row: Row, x: Tensor) -> Tensor:
    # In place it would change the batch, or a view, whose gradient costs a copy.
    out: Tensor = row[0](x.clone() if getattr(row[0], "inplace", False) else x)
    return out


_RULES: dict[type, Callable[[Row, Tensor], Tensor]] = {
    nn.Conv2d: _conv,
    nn.Linear: _linear,
    nn.BatchNorm2d: _batch_norm,
    Residual: _residual,
    nn.ReLU: lambda _, x: x.relu(),
    nn.Flatten: lambda _, x: x.flatten(2),
    **dict.fromkeys([ChannelsLast, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d], _per_channel),
    **dict.fromkeys([nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid], _per_element),
    **dict.fromkeys([nn.Identity, AgainstZero], _per_element),
}
