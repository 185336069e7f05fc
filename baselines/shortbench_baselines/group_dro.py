"""Sagawa, Koh, Hashimoto and Liang (2020), Distributionally Robust Neural Networks for Group
Shifts: algorithm 1, on group-balanced batches."""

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

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        return self.train(task.new_model(), task, task.train.metadata["group"])

    def train(self, model: sb.Model, task: sb.Task, group: Tensor) -> sb.Predictor:
        log_weights = torch.bincount(group).clamp(max=1).log()

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            losses = task.loss(model(batch.x), batch.y)
            risks, _ = group_means(losses, group[batch.index], len(log_weights))
            log_weights.add_(self.step_size * risks.detach())
            return log_weights.softmax(0) @ risks

        sb.train(model, task, objective=objective, weights=balancing_weights(group))
        return sb.Predictor([model])
