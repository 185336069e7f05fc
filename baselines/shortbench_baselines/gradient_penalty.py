"""Drucker and LeCun (1992), Improving Generalization Performance Using Double Backpropagation;
in the five kinds of Teney et al. (2022), appendix E."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._tokens import refuse_tokens

PENALTIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": lambda gradient, x: gradient.abs(),
    "l1_product": lambda gradient, x: (gradient * x).abs(),
    "l2": lambda gradient, x: gradient.square(),
    "l2_positive": lambda gradient, x: gradient.relu().square(),
    "l2_product": lambda gradient, x: (gradient * x).square(),
}


@sb.register_method("gradient_penalty")
class GradientPenalty(sb.Method):
    """One model, trained with a penalty on the size of its input gradient."""

    kind: Literal["l1", "l1_product", "l2", "l2_positive", "l2_product"] = "l2"
    """The l1 or squared l2 norm: of the gradient, its _positive part, or its _product with x."""
    weight: Annotated[NonNegativeFloat, sb.LogUniform(1e-4, 1)] = 0.01
    """Of the penalty's mean over examples."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        refuse_tokens(task, "gradient_penalty")

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            x = batch.x.requires_grad_()
            outputs = model(x)
            penalty = PENALTIES[self.kind](sb.input_gradient(outputs, x), x).flatten(1).sum(1)
            return (task.loss(outputs, batch.y) + self.weight * penalty).mean()

        model = task.new_model()
        sb.train(model, task, objective=objective)
        return sb.Predictor([model])
