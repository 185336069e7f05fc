"""Liu et al. (2021), Just Train Twice: Improving Group Robustness without Training Group
Information."""

import torch
from pydantic import Field

import shortbench as sb


@sb.register_method("jtt")
class JTT(sb.Method):
    """A second model, trained with extra weight on what a briefly trained first one got wrong."""

    identification: float = Field(default=0.5, gt=0, le=1)
    """The share of the recipe's epochs that the first model trains for."""
    upweight: float = Field(default=10.0, ge=1)
    """How many times as often its errors are drawn."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        first, second = task.new_model(), task.new_model()
        epochs = max(round(self.identification * task.recipe.epochs), 1)
        sb.train(first, task.with_recipe(epochs=epochs, keep_best_epoch=False))
        wrong = sb.predict(first, task.train).argmax(-1) != task.train.labels
        task.log(errors=wrong.float().mean())
        sb.train(second, task, weights=torch.where(wrong, self.upweight, 1.0))
        return sb.Predictor([second])
