"""LaBonte, Muthukumar and Kumar (2023), Towards Last-layer Retraining for Group Robustness with
Fewer Annotations: selective last-layer fine-tuning (SELF), by early-stop disagreement."""

import copy
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import balancing_weights


@sb.register_method("self_finetuning")
class SelfFinetuning(sb.Method):
    """Class-balanced ERM, with its last layer tuned on the shifted examples on which it most
    changed its mind."""

    uses = {"ood_validation"}

    examples: Annotated[PositiveInt, sb.Choice(20, 100, 500)] = 100
    """The number of examples whose labels it reads."""
    early: Annotated[float, sb.Choice(0.1, 0.2, 0.5)] = Field(default=0.2, gt=0, lt=1)
    """The share of training after which the earlier opinion is taken."""
    rate: Annotated[PositiveFloat, sb.LogUniform(1e-4, 1e-2)] = 1e-3
    """Of the last layer's SGD, which has a momentum of 0.9 and the recipe's weight decay."""
    steps: PositiveInt = 250
    """Of that SGD, each on all the chosen examples, with the classes weighted equally."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        model = task.new_model()
        earlier = copy.deepcopy(model)

        def remember(epoch: int) -> None:
            if epoch == max(round(self.early * task.recipe.epochs), 1):
                earlier.load_state_dict(model.state_dict())

        sb.train(model, task, weights=balancing_weights(task.train.labels), callbacks=[remember])
        before, after = sb.predict(earlier, task.ood_val), sb.predict(model, task.ood_val)
        chosen = task.ood_val.subset(most_disputed(before, after, self.examples))
        features, weights = sb.predict(model.features, chosen), balancing_weights(chosen.labels)
        optimizer = torch.optim.SGD(
            model.head.parameters(), self.rate, momentum=0.9, weight_decay=task.recipe.weight_decay
        )
        for _ in range(self.steps):
            optimizer.zero_grad()
            (weights @ task.loss(model.head(features), chosen.labels) / weights.sum()).backward()
            optimizer.step()
        return sb.Predictor([model])


def most_disputed(before: Tensor, after: Tensor, count: int) -> Tensor:
    """The rows with the largest Kullback-Leibler divergence between two models' logits."""
    p, q = before.log_softmax(-1), after.log_softmax(-1)
    divergence = F.kl_div(q, p, reduction="none", log_target=True).sum(-1)
    return divergence.topk(min(count, len(divergence))).indices
