"""The recipe's optimiser, on PyTorch's functional updates.

Creating any `torch.optim.Optimizer` imports `torch._dynamo`, which takes as long as a short run.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks
from torch.optim.sgd import sgd

from shortbench.methods.journal import Journal
from shortbench.models.recipe import Recipe

_ONE = torch.ones((), dtype=torch.float32, device="cpu")


def from_recipe(
    parameters: Sequence[Tensor], recipe: Recipe
) -> "torch.optim.Optimizer | RecipeOptimizer":
    """It is PyTorch's own for AdamW, or if a program has hooked the steps of all optimisers."""
    hooks = [*_global_optimizer_pre_hooks.values(), *_global_optimizer_post_hooks.values()]
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimizer == "adamw":
        return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    if all(isinstance(getattr(hook, "__self__", None), Journal) for hook in hooks):
        return RecipeOptimizer(parameters, recipe)
    if recipe.optimizer == "adam":
        return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
    return torch.optim.SGD(parameters, rate, recipe.momentum, weight_decay=decay)


class RecipeOptimizer:
    """Takes the steps of `torch.optim.Adam` or `torch.optim.SGD`."""

    def __init__(self, parameters: Sequence[Tensor], recipe: Recipe) -> None:
        self.param_groups = [{"lr": recipe.learning_rate}]
        self._recipe = recipe
        self._states: dict[Tensor, list[Tensor]] = {parameter: [] for parameter in parameters}

    def zero_grad(self) -> None:
        for parameter in self._states:
            parameter.grad = None

    def step(self) -> None:
        parameters, gradients, states = [], [], []
        for parameter, state in self._states.items():  # a tensor is slow to look up
            if (gradient := parameter.grad) is not None:
                if not state:
                    state += self._first_state(parameter)
                parameters.append(parameter)
                gradients.append(gradient)
                states.append(state)
        if parameters:
            update = self._adam if self._recipe.optimizer == "adam" else self._sgd
            with torch.no_grad():
                update(parameters, gradients, *map(list, zip(*states, strict=True)))

    def join(self, parts: Sequence[Tensor], stack: Tensor) -> None:
        """Updates `stack` in place of its `parts`, which have taken no step yet."""
        for part in parts:
            del self._states[part]
        self._states[stack] = []

    def split(self, stack: Tensor, parts: Sequence[Tensor]) -> None:
        """Undoes `join`. Each part goes on with its share of the state."""
        state = self._states.pop(stack)
        for i, part in enumerate(parts):
            self._states[part] = [(own[i] if own.ndim else own).clone() for own in state]

    def _first_state(self, parameter: Tensor) -> list[Tensor]:
        if self._recipe.optimizer == "sgd":
            return [torch.zeros_like(parameter)]
        steps = parameter.new_zeros((), dtype=torch.float32)
        return [torch.zeros_like(parameter), torch.zeros_like(parameter), steps]

    def _adam(self, parameters: list[Tensor], gradients: list[Tensor], *state: Any) -> None:
        means, squares, counts = state
        update: Callable[..., None] = partial(adam, fused=True)
        if all(parameter.is_cpu for parameter in parameters):
            # `adam` would first sort them by device, which takes longer than a small update.
            torch._foreach_add_(counts, _ONE, alpha=1.0)
            update = torch._fused_adam_
        update(
            *(parameters, gradients, means, squares, [], counts),
            lr=self.param_groups[0]["lr"],
            weight_decay=self._recipe.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _sgd(self, parameters: list[Tensor], gradients: list[Tensor], *state: Any) -> None:
        sgd(
            *(parameters, gradients, state[0]),
            fused=all(map(_fusable, gradients)),
            lr=self.param_groups[0]["lr"],
            weight_decay=self._recipe.weight_decay,
            momentum=self._recipe.momentum,
            dampening=0,
            nesterov=False,
            maximize=False,
        )


def _fusable(gradient: Tensor) -> bool:
    """The fused update walks through memory, and so needs the usual layout."""
    return gradient.dtype == torch.float32 and not gradient.is_sparse and gradient.is_contiguous()
