"""Merged members' parameters as one tensor for each layer, so that a step's operations do not grow
with the members.

During an epoch each member's parameter is a view of its stack. Between epochs it has its own memory
and gradient again. If a method treats one member's parameter on its own (it freezes, hooks or
replaces it, or sends it a gradient directly), the stacks are dissolved and training goes on apart.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from shortbench.methods.training.optimizer import RecipeOptimizer


class Stacks:
    def __init__(self, models: Sequence[nn.Module], optimizer: RecipeOptimizer) -> None:
        """The models must have the same layers."""
        self._optimizer = optimizer
        owned = [list(model.parameters()) for model in models]
        everyone = [parameter for own in owned for parameter in own]
        distinct = len(set(everyone)) == len(everyone) and len(set(map(len, owned))) == 1
        rows = [row for row in zip(*owned, strict=True) if _ordinary(row)] if distinct else []
        self._by_first: dict[Tensor, _Stack] = {row[0]: _Stack(row) for row in rows}
        for stack in self._by_first.values():
            optimizer.join(stack.parts, stack.values)

    def stacked(self, parts: list[Tensor]) -> Tensor:
        """What `torch.stack(parts)` gives."""
        stack = self._by_first.get(parts[0])
        if stack is None or not stack.holds(parts):
            return torch.stack(parts)
        # A copy, since an objective may move the weights between its forward and backward passes.
        return stack.tied.clone()

    @contextmanager
    def epoch(self) -> Iterator[None]:
        if not all(stack.fits() for stack in self._by_first.values()):
            self.dissolve()
        for stack in self._by_first.values():
            stack.borrow()
        try:
            yield
        finally:
            for stack in self._by_first.values():
                stack.give_back()

    def backward(self, loss: Tensor) -> None:
        """Leaves the gradients where the optimiser will look for them."""
        stacks = self._by_first.values()
        for stack in stacks:
            stack.keeps_gradient = True
        try:
            loss.backward()
        finally:
            for stack in stacks:
                stack.keeps_gradient = False
        if not all(s.holds(s.parts) and all(p.grad is None for p in s.parts) for s in stacks):
            self.dissolve()

    def dissolve(self) -> None:
        for stack in self._by_first.values():
            stack.give_back()
            self._optimizer.split(stack.values, stack.parts)
        self._by_first = {}


class _Stack:
    def __init__(self, parts: Sequence[Tensor]) -> None:
        self.parts = parts
        self.values = torch.stack([part.detach() for part in parts])
        self.keeps_gradient = False
        self._homes: list[Tensor] = []
        """Each part's own memory, while it is borrowed."""

    def fits(self) -> bool:
        like = self.values[0].shape, self.values.dtype, self.values.device
        return _ordinary(self.parts) and all(
            (p.shape, p.dtype, p.device) == like for p in self.parts
        )

    def borrow(self) -> None:
        self._homes = [part.data for part in self.parts]
        torch.stack(self._homes, out=self.values)
        for part, view in zip(self.parts, self.values.unbind(), strict=True):
            part.data, part.grad = view, None
        self._addresses = [part.data_ptr() for part in self.parts]
        self.tied: Tensor = _Tie.apply(self, *self.parts)

    def holds(self, parts: Sequence[Tensor]) -> bool:
        """Whether these are its parts, and still ordinary views of it."""
        here = bool(self._homes) and [part.data_ptr() for part in parts] == self._addresses
        return here and _ordinary(parts)

    def give_back(self) -> None:
        if not self._homes:
            return
        torch._foreach_copy_(self._homes, self.values.unbind())
        for part, home, address in zip(self.parts, self._homes, self._addresses, strict=True):
            if part.data_ptr() == address:  # or else the method has given it other memory
                part.data = home
        if self.values.grad is not None:
            for part, share in zip(self.parts, self.values.grad.unbind(), strict=True):
                part.grad = share if part.grad is None else part.grad + share
        self._homes, self.values.grad = [], None
        del self.tied  # its graph refers back to this object


class _Tie(torch.autograd.Function):
    """Makes a stack depend on its parts, so that a method can ask autograd about them."""

    @staticmethod
    def forward(ctx: Any, stack: _Stack, *parts: Tensor) -> Tensor:
        ctx.stack = stack
        return stack.values.data

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        stack = ctx.stack
        if not stack.keeps_gradient:
            return None, *gradient.unbind()
        values = stack.values
        values.grad = gradient.contiguous() if values.grad is None else values.grad + gradient
        return (None,) * (1 + len(stack.parts))


def _ordinary(parts: Sequence[Tensor]) -> bool:
    return all(
        part.requires_grad
        and part.is_contiguous()
        and not (part._backward_hooks or part._post_accumulate_grad_hooks)
        for part in parts
    )
