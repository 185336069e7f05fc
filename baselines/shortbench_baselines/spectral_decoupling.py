"""Pezeshki et al. (2021), Gradient Starvation: A Learning Proclivity in Neural Networks."""

from typing import Annotated

from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb


@sb.register_method("spectral_decoupling")
class SpectralDecoupling(sb.Method):
    """One model, trained with cross-entropy and a penalty on the size of its logits."""

    weight: Annotated[NonNegativeFloat, sb.LogUniform(1e-5, 0.1)] = 0.01
    """Of the logits' squared norm: a sum over classes, where the authors take the mean."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        # Under MSE the penalty would only rescale the outputs.
        task = task.with_recipe(loss="cross_entropy")

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            logits: Tensor = model(batch.x)
            return (task.loss(logits, batch.y) + self.weight * logits.square().sum(-1)).mean()

        model = task.new_model()
        sb.train(model, task, objective=objective)
        return sb.Predictor([model])
