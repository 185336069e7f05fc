"""Sagawa, Koh, Hashimoto and Liang (2020), Distributionally Robust Neural Networks for Group
Shifts: algorithm 1, on group-balanced batches, with their adjustment for a group's size."""

from collections.abc import Callable
from typing import Annotated

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import balancing_weights, group_means


@sb.register_method("group_dro")
class GroupDRO(sb.Method):
    """One model, trained on a mixture of groups that keeps moving towards the worst."""

    uses = {"groups"}
    tuned_on = {"mnist_cifar_partial@1": "validation"}

    step_size: Annotated[NonNegativeFloat, sb.LogUniform(0.001, 0.1)] = 0.01
    """How fast a group's weight grows with its cross-entropy."""
    adjustment: Annotated[NonNegativeFloat, sb.Uniform(0, 5)] = 0.0
    """A group's cross-entropy counts as higher by this, over the square root of its size."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        model, group = task.new_model(), task.train.metadata["group"]
        objective = robust_objective(task, group, self.step_size, self.adjustment)
        sb.train(model, task, objective=objective, weights=balancing_weights(group))
        return sb.Predictor([model])


def robust_objective(
    task: sb.Task, group: Tensor, step_size: float, adjustment: float = 0
) -> Callable[[sb.Model, sb.Batch], Tensor]:
    """Returns an objective that moves the groups' weights a step, and then mixes their risks."""
    sizes = torch.bincount(group)
    log_weights = sizes.clamp(max=1).log()  # an empty group has no weight
    margins = adjustment / sizes.clamp(min=1).sqrt()

    def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
        losses = task.loss(model(batch.x), batch.y)
        risks, _ = group_means(losses, group[batch.index], len(sizes))
        log_weights.add_(step_size * (risks.detach() + margins))
        return log_weights.softmax(0) @ risks

    return objective
