"""Nam, Cha, Ahn, Lee and Shin (2020), Learning from Failure: algorithm 1."""

from pydantic import Field
from torch import Tensor

import shortbench as sb


@sb.register_method("lff")
class LearningFromFailure(sb.Method):
    """A model trained beside a deliberately biased one, on what that one finds hard."""

    q: float = Field(default=0.7, gt=0, le=1)
    """Of the generalised cross-entropy: how much the biased model favours easy examples."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(loss="cross_entropy")

        def objective(members: sb.Members, batch: sb.Batch) -> Tensor:
            biased, debiased = task.loss(members(batch.x), batch.y).unbind()
            difficulty = (biased / (biased + debiased + 1e-8)).detach()
            generalised = (1 - (-self.q * biased).exp()) / self.q
            return (generalised + difficulty * debiased).mean()

        models = [task.new_model(), task.new_model()]
        sb.train(models, task, joint_objective=objective)
        return sb.Predictor([models[1]])
