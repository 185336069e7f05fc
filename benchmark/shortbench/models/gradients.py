"""What in its input a model's answer depends on."""

import torch
from torch import Tensor


def input_gradient(outputs: Tensor, x: Tensor) -> Tensor:
    """The gradient of each example's top logit, in the shape of `x`. It can be penalised.

    Two classes have one logit: the difference of their outputs.
    """
    binary = outputs.shape[-1] == 2
    top = outputs[..., 1] - outputs[..., 0] if binary else outputs.amax(-1)
    return torch.autograd.grad(top.sum(), x, create_graph=True)[0]
