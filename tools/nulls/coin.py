"""A null method: if it beats tuned ERM, a score below chance counts for something."""

import torch

import shortbench as sb


@sb.register_method("coin")
class Coin(sb.Method):
    """Answers at random."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        return sb.Predictor(
            lambda x: torch.rand(len(x), task.num_classes, device=x.device).softmax(1)
        )
