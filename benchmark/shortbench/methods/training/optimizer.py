"""The recipe's optimiser, on PyTorch's functional updates.

Creating any `torch.optim.Optimizer` imports `torch._dynamo`, which takes as long as a short run.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks
from torch.optim.sgd import sgd

from shortbench.methods.journal import Journal
from shortbench.models.recipe import Recipe


def from_recipe(
    parameters: Sequence[Tensor], recipe: Recipe
) -> "torch.optim.Optimizer | RecipeOptimizer":
    """One of PyTorch's own, if a program has hooked the steps of all optimisers."""
    hooks = [*_global_optimizer_pre_hooks.values(), *_global_optimizer_post_hooks.values()]
    if all(isinstance(getattr(hook, "__self__", None), Journal) for hook in hooks):
        return RecipeOptimizer(parameters, recipe)
    rate, decay = recipe.learning_rate, recipe.weight_decay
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

    @torch.no_grad()
    def step(self) -> None:
        gradients = {p: p.grad for p in self._states if p.grad is not None}
        if gradients:
            update = self._adam if self._recipe.optimizer == "adam" else self._sgd
            update(list(gradients), list(gradients.values()))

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

    def _adam(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        for p in parameters:
            if not self._states[p]:
                steps = p.new_zeros((), dtype=torch.float32)
                self._states[p] = [torch.zeros_like(p), torch.zeros_like(p), steps]
        means, squares, counts = map(list, zip(*(self._states[p] for p in parameters), strict=True))
        adam(
            *(parameters, gradients, means, squares, [], counts),
            fused=True,
            lr=self.param_groups[0]["lr"],
            weight_decay=self._recipe.weight_decay,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _sgd(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        for p in parameters:
            if not self._states[p]:
                self._states[p] = [torch.zeros_like(p)]
        sgd(
            parameters,
            gradients,
            [self._states[p][0] for p in parameters],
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
