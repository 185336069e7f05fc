"""Qiu, Potapczynski, Izmailov and Wilson (2023), Simple and Fast Group Robustness by Automatic
Feature Reweighting."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

import shortbench as sb


@sb.register_method("afr")
class AFR(sb.Method):
    """ERM on most of the data, with its last layer fitted again to what it finds hard in the
    rest."""

    tuned_on = {"waterbirds": "ood_validation"}

    gamma: Annotated[NonNegativeFloat, sb.LogUniform(4, 20)] = 10.0
    """How fast an example's weight falls with the probability that its label was given."""
    pull: Annotated[NonNegativeFloat, sb.LogUniform(0.003, 0.3)] = 0.03
    """Of the squared distance from the first last layer."""
    held_out: Annotated[float, sb.Uniform(0.2, 0.5)] = Field(default=0.2, gt=0, lt=1)
    """The share of the training data that is kept for the last layer."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        rows = torch.randperm(len(task.train), device="cpu").to(task.device)
        count = max(int(self.held_out * len(rows)), 1)
        model, rest = task.new_model(), task.train.subset(rows[:count])
        sb.train(model, task, data=task.train.subset(rows[count:]))
        self.refit(model.head, sb.predict(model.features, rest), rest.labels)
        return sb.Predictor([model])

    def refit(self, head: nn.Module, features: Tensor, y: Tensor) -> None:
        """The problem is convex, and is solved where the authors stop by worst-group accuracy."""
        with torch.no_grad():
            weights = example_weights(head(features), y, self.gamma)
        start = nn.utils.parameters_to_vector(head.parameters()).detach()
        optimizer = torch.optim.LBFGS(head.parameters(), max_iter=50, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            losses = nn.functional.cross_entropy(head(features), y, reduction="none")
            moved = nn.utils.parameters_to_vector(head.parameters()) - start
            total = weights @ losses + self.pull * moved.square().sum()
            total.backward()
            return total

        optimizer.step(objective)


def example_weights(logits: Tensor, y: Tensor, gamma: float) -> Tensor:
    """They sum to 1, and every class has the same share."""
    weights = (-gamma * logits.softmax(-1).gather(1, y[:, None])[:, 0]).exp().clamp(min=1e-30)
    weights = weights / weights.new_zeros(logits.shape[-1]).index_add(0, y, weights)[y]
    return weights / weights.sum()
