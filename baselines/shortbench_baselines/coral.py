"""Sun and Saenko (2016), Deep CORAL: between the training domains, and with their means aligned
too, as in DomainBed."""

from typing import Annotated

import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._domains import training_domains
from shortbench_baselines._groups import balancing_weights


@sb.register_method("coral")
class CORAL(sb.Method):
    """One model, whose features have the same mean and covariance in every domain."""

    uses = {"groups"}

    weight: Annotated[NonNegativeFloat, sb.LogUniform(0.1, 10)] = 1.0
    """Of the mean squared difference between two domains' moments."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        domain = training_domains(task, "environment", "attribute")
        count = int(domain.max()) + 1

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            features = model.features(batch.x)
            loss = task.loss(model.head(features), batch.y).mean()
            if count == 1 or not features.requires_grad:  # a linear model has none to align
                return loss
            penalty = misalignment(features, domain[batch.index], count)
            task.log(data_loss=loss, penalty=penalty)
            return loss + self.weight * penalty

        model = task.new_model()
        sb.train(model, task, objective=objective, weights=balancing_weights(domain))
        return sb.Predictor([model])


def misalignment(features: Tensor, domain: Tensor, count: int) -> Tensor:
    """Averaged over the pairs of domains that have at least two examples each."""
    member = F.one_hot(domain, count).T.to(features.dtype)
    sizes = member.sum(1)
    means = member @ features / sizes.clamp(min=1)[:, None]
    centred = features - member.T @ means
    covariances = (member[:, None] * centred.T) @ centred / (sizes - 1).clamp(min=1)[:, None, None]
    pairs = ((sizes[:, None] > 1) & (sizes > 1)).triu(1)

    def distances(moments: Tensor) -> Tensor:
        return (moments[:, None] - moments).square().flatten(2).mean(2)

    return ((distances(means) + distances(covariances)) * pairs).sum() / pairs.sum().clamp(min=1)
