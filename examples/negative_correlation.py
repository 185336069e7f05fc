"""shortbench evaluate --method examples/negative_correlation.py"""

import torch

import shortbench as sb


@sb.register_method("negative_correlation")
class NegativeCorrelation(sb.Method):
    """An ensemble whose members are rewarded for straying from their mean prediction."""

    members: int = 4
    weight: float = 0.3

    def fit(self, task: sb.Task) -> sb.Predictor:
        def objective(members: sb.Members, batch: sb.Batch) -> torch.Tensor:
            outputs = members(batch.x)  # [members, batch, classes]
            probabilities = outputs.softmax(-1)
            spread = (probabilities - probabilities.mean(0)).square().sum(-1)
            # Summed over members, so that each gets the step that it would take alone.
            return (task.loss(outputs, batch.y) - self.weight * spread).mean(1).sum()

        models = [task.new_model() for _ in range(self.members)]
        sb.train(models, task, joint_objective=objective)
        return sb.Predictor(models)
