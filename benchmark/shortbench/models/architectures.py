"""The architectures that a recipe can name."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.schemas.recipe import Recipe
from shortbench.support.errors import UsageError, unknown

Shape = tuple[int, ...]


class Model(nn.Module):
    """`head(features(x))`: floats in [0, 1] to one output per class."""

    def __init__(self, features: nn.Module, head: nn.Module, feature_dim: int) -> None:
        super().__init__()
        self.features = features
        self.head = head
        self.feature_dim = feature_dim

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(x))
        return outputs


class ChannelsLast(nn.Module):
    """The layout in which pooling is fast. Set here, so that batches keep the usual one."""

    def forward(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last)


class AgainstZero(nn.Module):
    """One logit z as the two outputs [0, z], whose cross-entropy is the binary one of z."""

    def forward(self, z: Tensor) -> Tensor:
        return F.pad(z, (1, 0))


def check_model_name(name: str) -> None:
    if name not in _TRUNKS:
        raise unknown("model", name, _TRUNKS)


def build_model(recipe: Recipe, input_shape: Shape, classes: int) -> Model:
    check_model_name(recipe.model)
    features, dim = _TRUNKS[recipe.model](input_shape, recipe)
    if classes == 2 and recipe.loss == "cross_entropy":
        return Model(features, nn.Sequential(nn.Linear(dim, 1), AgainstZero()), dim)
    return Model(features, nn.Linear(dim, classes), dim)


def _lenet(shape: Shape, recipe: Recipe) -> tuple[nn.Module, int]:
    """LeNet-5 with ReLU and max pooling. Images under 16 pixels get padded convolutions."""
    if len(shape) != 3 or min(shape[1:]) < 4:
        raise UsageError(
            f"lenet needs images of at least 4×4 pixels, not inputs of shape {list(shape)}. "
            "Use --set recipe.model=mlp."
        )
    if recipe.depth is not None:
        raise UsageError("lenet has a fixed depth. Leave out recipe.depth, or set recipe.width.")
    channels, *sides = shape
    padding = 2 if min(sides) < 16 else 0
    for _ in range(2):
        sides = [(side + 2 * padding - 4) // 2 for side in sides]
    conv1, conv2, dense1, dense2 = (n * (recipe.width or 1) for n in (6, 16, 120, 84))
    # Pooling before the ReLU gives the same function for a quarter of the ReLUs.
    return nn.Sequential(
        ChannelsLast(),
        *(nn.Conv2d(channels, conv1, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(conv1, conv2, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()),
        nn.Flatten(),
        *(nn.Linear(conv2 * math.prod(sides), dense1), nn.ReLU()),
        *(nn.Linear(dense1, dense2), nn.ReLU()),
    ), dense2


def _mlp(shape: Shape, recipe: Recipe) -> tuple[nn.Module, int]:
    width = recipe.width or 16
    layers = nn.Sequential(nn.Flatten())
    for inputs in [math.prod(shape)] + [width] * ((recipe.depth or 2) - 1):
        layers.extend([nn.Linear(inputs, width), nn.LeakyReLU(0.01)])
    return layers, width


_TRUNKS: dict[str, Callable[[Shape, Recipe], tuple[nn.Module, int]]] = {
    "lenet": _lenet,
    "mlp": _mlp,
}
