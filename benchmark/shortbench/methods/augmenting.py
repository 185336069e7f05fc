"""The recipe's augmentation, for a whole batch at once and without a read from the device.

It is that of Gulrajani and Lopez-Paz (2021), In Search of Lost Domain Generalization. torchvision
has its parts, but draws once for each call, where every image needs a draw of its own.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_LEAST_AREA, _WIDEST = 0.7, 4 / 3
_ATTEMPTS = 10
_JITTER = 0.3
_SHARE_IN_GREY = 0.1


def random_views(x: Tensor) -> Tensor:
    """Each image of [B, C, H, W] cropped, perhaps flipped, and in other colours."""
    flipped = torch.rand(len(x), device=x.device) < 0.5
    x = cropped(x, *random_boxes(x), flipped)
    changes = [brightened, with_contrast, saturated, with_hue]
    # The batch shares the order of the changes, and each image has its own amounts.
    for number in torch.randperm(len(changes), device="cpu").tolist():
        amounts = x.new_empty(len(x), 1, 1, 1).uniform_(-_JITTER, _JITTER)
        x = changes[number](x, amounts)
    return torch.where(torch.rand(len(x), 1, 1, 1, device=x.device) < _SHARE_IN_GREY, _grey(x), x)


def random_boxes(x: Tensor) -> tuple[Tensor, Tensor]:
    """The (top, left) and the (height, width) of a crop for each image, each as [B, 2]."""
    height, width = x.shape[2:]
    areas = x.new_empty(len(x), _ATTEMPTS).uniform_(_LEAST_AREA, 1) * (height * width)
    ratios = torch.empty_like(areas).uniform_(-math.log(_WIDEST), math.log(_WIDEST)).exp()
    heights, widths = (areas / ratios).sqrt().round(), (areas * ratios).sqrt().round()
    fit = (heights <= height) & (widths <= width)
    first, found = fit.int().argmax(1, keepdim=True), fit.any(1, keepdim=True)
    # Where no attempt fits, the crop is the largest central one of an allowed shape.
    heights = heights.gather(1, first).where(found, min(height, round(width * _WIDEST)))
    widths = widths.gather(1, first).where(found, min(width, round(height * _WIDEST)))
    room = torch.cat([height - heights, width - widths], dim=1)
    corners = (torch.rand_like(room) * (room + 1)).where(found, room / 2).floor()
    return corners, torch.cat([heights, widths], dim=1)


def cropped(x: Tensor, corners: Tensor, sizes: Tensor, flipped: Tensor) -> Tensor:
    """Each image's box, enlarged bilinearly to the image's size."""

    def samples(axis: int) -> Tensor:
        """Where the new pixels lie along an axis, from −1 to 1."""
        side, start, size = x.shape[2 + axis], corners[:, axis, None], sizes[:, axis, None]
        centres = (torch.arange(side, device=x.device) + 0.5) * (size / side)
        return (start + centres.clamp(min=0.5).minimum(size - 0.5)) * (2 / side) - 1

    down, across = samples(0), samples(1)
    across = torch.where(flipped[:, None], across.flip(1), across)
    grid = torch.stack(torch.broadcast_tensors(across[:, None], down[:, :, None]), dim=-1)
    return F.grid_sample(x, grid, align_corners=False)


def brightened(x: Tensor, amounts: Tensor) -> Tensor:
    return (x * (1 + amounts)).clamp_(0, 1)


def with_contrast(x: Tensor, amounts: Tensor) -> Tensor:
    return _away_from(_grey(x).mean((1, 2, 3), keepdim=True), x, amounts)


def saturated(x: Tensor, amounts: Tensor) -> Tensor:
    return _away_from(_grey(x), x, amounts)


def with_hue(x: Tensor, turns: Tensor) -> Tensor:
    """Turns the colour wheel, and keeps each pixel's highest and lowest value."""
    if x.shape[1] != 3:
        return x
    red, green, blue = x.split(1, dim=1)
    high = x.amax(1, keepdim=True)
    chroma = high - x.amin(1, keepdim=True)
    others = torch.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(red == high, green - blue, others) / chroma.clamp(min=1e-12) + 6 * turns
    # Red, green and blue peak at 0, 2 and 4 sixths, and fade between 1 and 2 sixths from there.
    peaks = torch.arange(0, 6, 2, device=x.device)[:, None, None]
    away = (sixths - peaks).div_(6)
    fading = away.sub_(away.round()).abs_().mul_(6).sub_(1).clamp_(0, 1)
    return torch.addcmul(high, chroma, fading, value=-1)


def _away_from(base: Tensor, x: Tensor, amounts: Tensor) -> Tensor:
    return (x * (1 + amounts)).sub_(base * amounts).clamp_(0, 1)


def _grey(x: Tensor) -> Tensor:
    if x.shape[1] != 3:
        return x
    red, green, blue = x.split(1, dim=1)
    return torch.mul(red, 0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114)
