"""Liu, Zhang, Sekhar, Wu, Singhal and Fernandez-Granda (2023), Avoiding Spurious Correlations via
Logit Correction: with group mixup, and the estimate of the prior that their code has."""

import math
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

import shortbench as sb
from shortbench_baselines._groups import group_means
from shortbench_baselines._sampling import partners
from shortbench_baselines._tokens import where_to_mix


@sb.register_method("logit_correction")
class LogitCorrection(sb.Method):
    """A model whose logits, in training, are offset by the prior that a biased model implies."""

    tuned_on = {"utkface": "validation"}

    q: Annotated[float, sb.Uniform(0.5, 0.9)] = Field(default=0.7, gt=0, le=1)
    """Of the generalised cross-entropy: how much the biased model favours easy examples."""
    temperature: Annotated[PositiveFloat, sb.LogUniform(0.1, 3)] = 1.0
    """Of the biased model's probabilities. A lower one makes the correction stronger."""
    memory: float = Field(default=0.5, ge=0, lt=1)
    """How much of the prior's running mean is kept at each step."""
    mixup: Annotated[float, sb.LogUniform(0.01, 0.5)] = Field(default=0.15, ge=0, le=0.5)
    """The least share that a minority example has in a blend, from half-way through training."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task, classes = task.with_recipe(loss="cross_entropy"), task.num_classes
        running = torch.zeros(classes, classes, device=task.device)  # [attribute, class]
        steps = task.recipe.epochs * math.ceil(len(task.train) / task.recipe.batch_size)
        robust, biased, step = task.new_model(), task.new_model(), 0

        def objective(_: sb.Members, batch: sb.Batch) -> Tensor:
            nonlocal step
            losses = task.loss(logits := biased(batch.x), batch.y)
            generalised = 1 - (-self.q * losses).exp()

            p = (logits.detach().float() / self.temperature).softmax(-1)
            attribute = p.argmax(-1)
            running.lerp_(group_confidences(p, attribute, batch.y), 1 - self.memory)
            prior = (running / (running.sum(1, keepdim=True) + 1e-4))[attribute]

            strength = self.mixup * math.exp(-5 * max(1 - 2 * (step / steps), 0) ** 2)
            step += 1
            x, rest = where_to_mix(robust, batch.x)
            x, prior = group_mixup(x, batch.y, prior, attribute != batch.y, strength)
            corrected = task.loss(rest(x) + (prior + 1e-4).log(), batch.y)
            return (corrected + generalised).mean()

        sb.train([robust, biased], task, joint_objective=objective)
        return sb.Predictor([robust])


def group_confidences(p: Tensor, attribute: Tensor, y: Tensor) -> Tensor:
    """Returns the label's mean probability for each attribute and class, or 0 with no example."""
    classes = p.shape[-1]
    means, _ = group_means(p.gather(1, y[:, None])[:, 0], attribute * classes + y, classes**2)
    return means.view(classes, classes).float()


def group_mixup(
    x: Tensor, y: Tensor, prior: Tensor, minority: Tensor, strength: float
) -> tuple[Tensor, Tensor]:
    """Moves each input and its prior towards those of a minority example of its class, by a share
    between `strength` and twice that."""
    cells = torch.arange(2 * prior.shape[-1], device=prior.device)
    other = partners(2 * y + minority, (cells[:, None] // 2 == cells // 2) & (cells % 2 == 1))
    share = strength * (1 + torch.rand((), device="cpu"))
    return x + share * (x[other] - x), prior + share * (prior[other] - prior)
