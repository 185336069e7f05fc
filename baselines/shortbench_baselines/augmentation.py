"""Random shifts and colour changes, as in Krizhevsky, Sutskever and Hinton (2012): the cheap rival
that a new method should also beat."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

import shortbench as sb


@sb.register_method("augmentation")
class Augmentation(sb.Method):
    """One model, trained on images that are shifted and tinted a little."""

    needs_pixels = True

    shift: Annotated[float, sb.Uniform(0, 0.15)] = Field(default=0.0625, ge=0, le=0.5)
    """The largest shift, as a share of the image's shorter side: 2 pixels in 32."""
    colour: Annotated[float, sb.Uniform(0, 0.5)] = Field(default=0.2, ge=0, le=1)
    """The largest share by which a channel grows brighter or darker."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        pixels = round(self.shift * min(task.input_shape[1:]))
        model = task.new_model()
        sb.train(model, task, augment=lambda x: tinted(shifted(x, pixels), self.colour))
        return sb.Predictor([model])


def shifted(x: Tensor, pixels: int) -> Tensor:
    """Each image by its own whole number of pixels along each axis. The border is repeated."""
    count, _, height, width = x.shape
    windows = F.pad(x, [pixels] * 4, mode="replicate").unfold(2, height, 1).unfold(3, width, 1)
    top, left = torch.randint(2 * pixels + 1, (2, count), device=x.device)
    return windows[torch.arange(count, device=x.device), :, top, left]


def tinted(x: Tensor, most: float) -> Tensor:
    """Each channel of each image by its own factor."""
    return (x * x.new_empty(*x.shape[:2], 1, 1).uniform_(1 - most, 1 + most)).clamp_(max=1)
