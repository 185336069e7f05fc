"""A layer that centres a model's inputs."""

from torch import Tensor, nn


class Subtract(nn.Module):
    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean)

    def forward(self, x: Tensor) -> Tensor:
        return x - self.mean
