"""Nam, Cha, Ahn, Lee and Shin (2020), Learning from Failure: algorithm 1, with the running means
and the scaling by class of their code."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

import shortbench as sb


@sb.register_method("lff")
class LearningFromFailure(sb.Method):
    """A model trained beside a deliberately biased one, on what that one finds hard."""

    q: Annotated[float, sb.Uniform(0.05, 0.95)] = Field(default=0.7, gt=0, le=1)
    """Of the generalised cross-entropy: how much the biased model favours easy examples."""
    memory: Annotated[float, sb.Uniform(0, 0.9)] = Field(default=0.7, ge=0, lt=1)
    """How much of an example's running mean loss is kept at each visit. Short training needs
    less than the authors' 0.7."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")
        labels = task.train.labels.expand(2, -1)
        running = torch.zeros(labels.shape, device=task.device)

        def difficulty(losses: Tensor, batch: sb.Batch) -> Tensor:
            before = running[:, batch.index]
            now = losses.lerp(before, self.memory).where(before > 0, losses)
            running[:, batch.index] = now
            largest = running.new_zeros(2, task.num_classes).scatter_reduce(
                1, labels, running, "amax"
            )
            debiased, biased = (now / largest[:, batch.y].clamp(min=1e-12)).unbind()
            return biased / (biased + debiased + 1e-8)

        def objective(members: sb.Members, batch: sb.Batch) -> Tensor:
            losses = task.loss(members(batch.x), batch.y)
            debiased, biased = losses.unbind()
            generalised = 1 - (-self.q * biased).exp()
            return (generalised + difficulty(losses.detach().float(), batch) * debiased).mean()

        models = [task.new_model(), task.new_model()]
        sb.train(models, task, joint_objective=objective)
        return sb.Predictor([models[0]])
