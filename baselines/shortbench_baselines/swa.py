"""Izmailov, Podoprikhin, Garipov, Vetrov and Wilson (2018), Averaging Weights Leads to Wider
Optima and Better Generalization: with a constant learning rate."""

from typing import Annotated

from pydantic import Field
from torch.optim.swa_utils import AveragedModel, update_bn

import shortbench as sb


@sb.register_method("swa")
class SWA(sb.Method):
    """One model, whose weights are the mean of those after each of the last epochs."""

    start: Annotated[float, sb.Uniform(0.4, 0.9)] = Field(default=0.75, ge=0, lt=1)
    """The share of training after which the averaging begins."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        average = AveragedModel(model)

        def collect(epoch: int) -> None:
            if epoch > self.start * task.recipe.epochs:
                average.update_parameters(model)

        # A rate that falls to 0 would leave nothing to average, so only its warm-up is kept.
        warm_up = None if task.recipe.schedule == "constant" else lambda t: min(0.01 + 10 * t, 1)
        sb.train(model, task, schedule=warm_up, callbacks=[collect])
        if not any(parameter.any() for parameter in model.parameters()):  # it has diverged
            return sb.Predictor([model])
        update_bn((batch.x for batch in task.batches()), average)
        return sb.Predictor([average.module])
