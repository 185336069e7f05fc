"""Zhang, Cisse, Dauphin and Lopez-Paz (2018), mixup: Beyond Empirical Risk Minimization."""

import torch
from pydantic import PositiveFloat

import shortbench as sb


@sb.register_method("mixup")
class Mixup(sb.Method):
    """One model, trained on blends of two examples and of their labels."""

    alpha: PositiveFloat = 0.2
    """The blend's share is drawn from Beta(alpha, alpha)."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        shares = torch.distributions.Beta(self.alpha, self.alpha)

        def objective(model: sb.Model, batch: sb.Batch) -> torch.Tensor:
            share = shares.sample().item()
            outputs = model(share * batch.x + (1 - share) * batch.x.flip(0))
            own, other = task.loss(outputs, batch.y), task.loss(outputs, batch.y.flip(0))
            return (share * own + (1 - share) * other).mean()

        model = task.new_model()
        sb.train(model, task, objective=objective)
        return sb.Predictor([model])
