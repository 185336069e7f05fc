from typing import Annotated

import torch

import shortbench as sb


class Rule(torch.nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        bands = x.unflatten(2, (3, 6)).mean((1, 3, 4))
        return x.mean((2, 3)) + self.shape * bands


@sb.register_method("dial")
class Dial(sb.Method):
    """Trains nothing. At 0 it follows the colour, and well above 1 the band."""

    shape: Annotated[float, sb.Uniform(0, 1.6)] = 0

    def fit(self, task):
        return sb.Predictor(Rule(self.shape))
