"""A lane is a group of members that take their steps together, under one optimiser."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from shortbench.datasets.split import Split
from shortbench.methods.batches import Augmentation, Batch, take
from shortbench.methods.task import Task
from shortbench.models.members import Members

Objective = Callable[[Any, Batch], Tensor]
JointObjective = Callable[[Members, Batch], Tensor]
OptimizerFactory = Callable[[list[nn.Parameter]], Optimizer]


@dataclass(frozen=True)
class Plan:
    """What the members of one `sb.train` call have in common."""

    task: Task
    data: Split
    objective: Objective | None
    joint_objective: JointObjective | None
    augment: Augmentation | None
    extra_modules: Sequence[nn.Module]
    optimizer: OptimizerFactory | None
    shared_batches: bool


class Lane:
    def __init__(self, plan: Plan, models: dict[int, nn.Module]) -> None:
        self.models = models
        """Those still training, by their position in the call."""
        self._plan = plan
        self._gather()
        parameters = _trainable([*models.values(), *plan.extra_modules])
        self._optimizer = (plan.optimizer or self._from_recipe)(parameters)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]

    def drop(self, position: int) -> None:
        del self.models[position]
        self._gather()

    def _gather(self) -> None:
        self._members = Members(self.models.values())
        each = self._members.each
        self._forward = torch.compile(each) if self._plan.task.recipe.compile else each

    def scale_rate(self, factor: float) -> None:
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * factor

    def step(self, index: Tensor) -> Tensor:
        """Trains on rows [M, B], or [1, B] for all members, and gives each member's loss [M]."""
        self._optimizer.zero_grad()
        task = self._plan.task
        mixed = task.recipe.precision == "bfloat16"
        with torch.autocast(task.device.type, torch.bfloat16) if mixed else nullcontext():
            losses = self._losses(index)
        # The gradient of a sum gives each member that of its own loss, and nothing of the others.
        losses.sum().backward()
        self._optimizer.step()
        return losses.detach().expand(len(self.models))

    def _losses(self, index: Tensor) -> Tensor:
        plan = self._plan
        if len(index) > 1:
            outputs = self._forward(plan.data.inputs(index))
            return plan.task.loss(outputs, plan.data.labels[index]).mean(1)
        batch = take(plan.data, index[0], plan.augment)
        if plan.joint_objective is not None:
            return _scalar(plan.joint_objective(self._members, batch), "joint_objective")
        if plan.objective is not None:
            return _scalar(plan.objective(self._members[0], batch), "objective")
        return plan.task.loss(self._forward(batch.x[None]), batch.y).mean(1)

    def _from_recipe(self, parameters: list[nn.Parameter]) -> Optimizer:
        recipe = self._plan.task.recipe
        rate, decay = recipe.learning_rate, recipe.weight_decay
        if recipe.optimizer == "adam":
            return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
        return torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay, foreach=True)


def _trainable(modules: Iterable[nn.Module]) -> list[nn.Parameter]:
    return [p for p in nn.ModuleList(modules).parameters() if p.requires_grad]


def _scalar(loss: Tensor, name: str) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"shape {list(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
        raise ValueError(f"{name} must return a scalar tensor, not {found}: take the .mean()")
    return loss.reshape(1)
