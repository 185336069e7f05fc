"""Sagawa, Koh, Hashimoto and Liang (2020), Distributionally Robust Neural Networks for Group
Shifts: algorithm 1, on group-balanced batches."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import balancing_weights, group_means


@sb.register_method("group_dro")
class GroupDRO(sb.Method):
    """One model, trained on a mixture of groups that keeps moving towards the worst."""

    uses = {"groups"}
    tuned_on = {"mnist_cifar_partial": "validation"}

    step_size: NonNegativeFloat = 0.01
    """How fast a group's weight grows with its loss."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        group = task.train.metadata["group"]
        log_weights = torch.bincount(group, minlength=task.num_groups).clamp(max=1).log()

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            losses = task.loss(model(batch.x), batch.y)
            risks, _ = group_means(losses, batch.group, task.num_groups)
            log_weights.add_(self.step_size * risks.detach())
            return log_weights.softmax(0) @ risks

        model = task.new_model()
        sb.train(model, task, objective=objective, weights=balancing_weights(group))
        return sb.Predictor([model])
