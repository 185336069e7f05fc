"""Krueger et al. (2021), Out-of-Distribution Generalization via Risk Extrapolation: V-REx."""

from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import group_means
from shortbench_baselines._invariance import Invariance, Weight


@sb.register_method("vrex")
class VREx(Invariance):
    """One model, trained to have the same risk in every environment."""

    weight: Weight = 3000.0
    """Of the penalty, after the warm-up."""

    def penalty(
        self, task: sb.Task, logits: Tensor, y: Tensor, where: Tensor, count: int
    ) -> Tensor:
        """The variance of the risks of the environments that are in the batch."""
        risks, sizes = group_means(task.loss(logits, y), where, count)
        shares = (sizes > 0) / sizes.count_nonzero()
        return shares @ (risks - shares @ risks).square()
