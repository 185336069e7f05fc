"""Yao, Wang, Li, Zhang, Liang, Zou and Finn (2022), Improving Out-of-Distribution Robustness via
Selective Augmentation: with mixup."""

from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._domains import training_domains
from shortbench_baselines._groups import balancing_weights
from shortbench_baselines._sampling import partners
from shortbench_baselines._tokens import where_to_mix


@sb.register_method("lisa")
class LISA(sb.Method):
    """One model, trained on blends of examples that share either their class or their domain."""

    uses = {"groups"}

    alpha: Annotated[PositiveFloat, sb.LogUniform(0.1, 10)] = 2.0
    """An example's share of its blend is drawn from Beta(alpha, alpha)."""
    same_class: Annotated[float, sb.Uniform(0, 1)] = Field(default=0.5, ge=0, le=1)
    """The share of batches that blend a class across domains. The rest blend within a domain."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        classes = task.num_classes
        cell = training_domains(task, "attribute", "environment") * classes + task.train.labels
        cells = torch.arange(int(cell.max()) + 1, device=task.device)
        one_domain, one_class = (k[:, None] == k for k in (cells // classes, cells % classes))
        beta = torch.distributions.Beta(self.alpha, self.alpha)

        def objective(model: sb.Model, batch: sb.Batch) -> Tensor:
            across = torch.rand((), device=task.device) < self.same_class
            allowed = torch.where(across, one_class & ~one_domain, one_domain & ~one_class)
            other = partners(cell[batch.index], allowed)
            share = beta.sample(batch.y.shape).to(task.device)

            def blend(values: Tensor) -> Tensor:
                shares = share.view(-1, *[1] * (values.ndim - 1)).to(values.dtype)
                return values.index_select(0, other).lerp(values, shares)

            inputs, rest = where_to_mix(model, batch.x)
            targets = F.one_hot(batch.y, classes).float()
            return task.loss(rest(blend(inputs)), blend(targets)).mean()

        model = task.new_model()
        sb.train(model, task, objective=objective, weights=balancing_weights(cell))
        return sb.Predictor([model])
