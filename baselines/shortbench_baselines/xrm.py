"""Pezeshki, Bouchacourt, Ibrahim, Ballas, Vincent and Lopez-Paz (2024), Discovering Environments
with XRM: cross-risk minimisation, and then group DRO."""

from typing import Annotated

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import balancing_weights, group_means
from shortbench_baselines.group_dro import robust_objective


@sb.register_method("xrm")
class XRM(sb.Method):
    """Group DRO on the mistakes of twins that have each imitated the other's confident errors."""

    step_size: Annotated[NonNegativeFloat, sb.LogUniform(0.001, 0.1)] = 0.01
    """How fast a group's weight grows with its cross-entropy."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        model, y = task.new_model(), task.train.labels
        first, second = (sb.predict(twin, task.train).argmax(-1) for twin in train_twins(task))
        mistaken = (first != y) | (second != y)
        task.log(cross_mistakes=mistaken.float().mean())
        group = 2 * y + mistaken
        objective = robust_objective(task, group, self.step_size)
        sb.train(model, task, objective=objective, weights=balancing_weights(group))
        return sb.Predictor([model])


def train_twins(task: sb.Task) -> list[sb.Model]:
    """Each learns from a random half, whose labels the other one may change."""
    labels = task.train.labels.clone()
    is_firsts = torch.rand(len(labels), 1, device=task.device) < 0.5

    def objective(twins: sb.Members, batch: sb.Batch) -> Tensor:
        first, second = twins(batch.x).unbind()
        own, y = is_firsts[batch.index], labels[batch.index]
        held_in, held_out = first.where(own, second), second.where(own, first)
        labels[batch.index] = flipped(y, held_out.detach())
        task.log(flipped=(y != batch.y).float().mean())
        return group_means(task.loss(held_in, y), y, task.num_classes)[0].sum()

    twins = [task.new_model(), task.new_model()]
    sb.train(twins, task, joint_objective=objective)
    return twins


def flipped(y: Tensor, logits: Tensor) -> Tensor:
    """Each label becomes the prediction, with a chance that is 0 for a uniform one and 1 for a
    certain one."""
    (confidence, predicted), classes = logits.softmax(-1).max(-1), logits.shape[-1]
    chance = (confidence * classes - 1) / (classes - 1)
    return predicted.where(torch.rand_like(chance) < chance, y)
