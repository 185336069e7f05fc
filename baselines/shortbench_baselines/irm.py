"""Arjovsky, Bottou, Gulrajani and Lopez-Paz (2019), Invariant Risk Minimization: IRMv1."""

import torch.nn.functional as F
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import group_means
from shortbench_baselines._invariance import Invariance


@sb.register_method("irm")
class IRM(Invariance):
    """One model, whose logits no environment would want to rescale."""

    def penalty(
        self, task: sb.Task, logits: Tensor, y: Tensor, where: Tensor, count: int
    ) -> Tensor:
        """The environments' mean squared slope. Like the paper's product of two half batches, it
        is unbiased: it multiplies every pair of different examples."""
        slopes = scale_slopes(logits, y)
        mean, sizes = group_means(slopes, where, count)
        squares, _ = group_means(slopes.square(), where, count)
        pairs = (sizes * mean.square() - squares) / (sizes - 1).clamp(min=1)
        return pairs.sum() / (sizes > 1).sum().clamp(min=1)


def scale_slopes(logits: Tensor, y: Tensor) -> Tensor:
    """The derivative of each example's cross-entropy by a factor on its logits, at 1."""
    return ((logits.softmax(-1) - F.one_hot(y, logits.shape[-1])) * logits).sum(-1)
