"""A null method: if it beats tuned ERM, the classes' sizes can be cashed in."""

import torch

import shortbench as sb


@sb.register_method("constant")
class Constant(sb.Method):
    """Always answers with the commonest class."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        answer = torch.eye(task.num_classes, device=task.device)[task.train.labels.mode().values]
        return sb.Predictor(lambda x: answer.expand(len(x), -1))
