"""Pezeshki, Bouchacourt, Ibrahim, Ballas, Vincent and Lopez-Paz (2024), Discovering Environments
with XRM: cross-risk minimisation, and then group DRO."""

from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

import shortbench as sb
from shortbench_baselines._best_epoch import train_to_best_epoch
from shortbench_baselines._centring import Subtract
from shortbench_baselines._groups import balancing_weights, group_means
from shortbench_baselines.group_dro import robust_objective


@sb.register_method("xrm")
class XRM(sb.Method):
    """Group DRO on the mistakes of twins that have each imitated the other's confident errors."""

    tuned_on = {"waterbirds": "ood_validation"}

    step_size: Annotated[NonNegativeFloat, sb.LogUniform(0.001, 0.1)] = 0.01
    """How fast a group's weight grows with its cross-entropy."""
    twin_rates: list[PositiveFloat] = Field(default=[1e-4, 1e-3], min_length=1)
    """A pair of twins trains at each of these rates, and one pair is kept."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        model = task.new_model()
        twins = best_twins([train_twins(task, rate) for rate in self.twin_rates], task)
        group, val_group = twins.groups(task.train), twins.groups(task.val)
        task.log(cross_mistakes=(group % 2).float().mean())
        objective = robust_objective(task, group, self.step_size)
        weights = balancing_weights(group)
        train_to_best_epoch(model, task, task.val, val_group, objective=objective, weights=weights)
        return sb.Predictor([model])


class Twins(NamedTuple):
    models: list[sb.Model]
    flipped: float
    """The share of the training labels that they have changed."""

    def groups(self, split: sb.Split) -> Tensor:
        """Returns twice each example's class, plus 1 where either twin is mistaken."""
        first, second = (sb.predict(model, split).argmax(-1) for model in self.models)
        return 2 * split.labels + ((first != split.labels) | (second != split.labels))


def best_twins(pairs: list[Twins], task: sb.Task) -> Twins:
    """Returns those that flipped the most labels, of those that leave two groups in each class."""

    def split_every_class(twins: Twins) -> bool:
        splits = task.train, task.val
        return all(len(twins.groups(s).unique()) == 2 * len(s.labels.unique()) for s in splits)

    return max(pairs, key=lambda twins: (split_every_class(twins), twins.flipped))


def train_twins(task: sb.Task, rate: float) -> Twins:
    """Each learns from a random half, whose labels the other one may change."""
    optimizer = "sgd" if task.recipe.backbone else "adam"
    task = task.with_recipe(
        optimizer=optimizer, learning_rate=rate, schedule="constant", weight_decay=1e-4
    )
    labels = task.train.labels.clone()
    is_firsts = torch.rand(len(labels), 1, device=task.device) < 0.5

    def objective(twins: sb.Members, batch: sb.Batch) -> Tensor:
        first, second = twins(batch.x).unbind()
        held_by_first, y = is_firsts[batch.index], labels[batch.index]
        held_in, held_out = first.where(held_by_first, second), second.where(held_by_first, first)
        labels[batch.index] = flipped(y, held_out.detach())
        return group_means(task.loss(held_in, y), y, task.num_classes)[0].sum()

    twins = [new_twin(task), new_twin(task)]
    sb.train(twins, task, joint_objective=objective)
    return Twins(twins, float((labels != task.train.labels).float().mean()))


def new_twin(task: sb.Task) -> sb.Model:
    twin, y = task.new_model(), task.train.labels
    if task.recipe.backbone:  # on its features, a random layer is sure enough to flip labels
        for parameter in twin.head.parameters():
            nn.init.zeros_(parameter)
    if task.recipe.frozen:
        # Centred features put a new boundary inside the largest class, whose labels would flip
        # before the bias could move. This puts it between the classes.
        weights = balancing_weights(y)
        midpoint = weights @ task.train.inputs() / weights.sum()
        twin.features = nn.Sequential(Subtract(midpoint), twin.features)
    return twin


def flipped(y: Tensor, logits: Tensor) -> Tensor:
    """Each label becomes the prediction, with a chance that is 0 for a uniform one and 1 for a
    certain one."""
    (confidence, predicted), classes = logits.softmax(-1).max(-1), logits.shape[-1]
    chance = (confidence * classes - 1) / (classes - 1)
    return predicted.where(torch.rand_like(chance) < chance, y)
