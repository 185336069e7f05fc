"""Creager, Jacobsen and Zemel (2021), Environment Inference for Invariant Learning."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

import shortbench as sb
from shortbench_baselines.irm import IRM, scale_slopes


@sb.register_method("eiil")
class EIIL(IRM):
    """IRM on the two environments across which a reference model is least invariant."""

    uses = set()

    reference: Annotated[float, sb.LogUniform(0.05, 1)] = Field(default=0.2, gt=0, le=1)
    """The share of the recipe's epochs that the reference model trains for."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        model = task.new_model()
        epochs = max(round(self.reference * task.recipe.epochs), 1)
        sb.train(model, task.with_recipe(epochs=epochs, keep_best_epoch=False))
        environment = infer_environments(sb.predict(model, task.train), task.train.labels)
        task.log(second_environment=environment.float().mean())
        return self.train(task, environment)


def infer_environments(logits: Tensor, y: Tensor) -> Tensor:
    """The paper climbs by gradient to the split with the largest IRM penalty. That is a sum of
    two squared sums of slopes, so its maximum is known: the slopes of each sign together."""
    return (scale_slopes(logits, y) > 0).long()
