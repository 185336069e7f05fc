"""Early stopping by worst-group accuracy, which XRM and DPE have as a step of their own."""

import copy
from typing import Any

from torch import Tensor, nn

import shortbench as sb
from shortbench_baselines._groups import group_means


def train_to_best_epoch(
    model: nn.Module, task: sb.Task, judged_on: sb.Split, group: Tensor, **options: Any
) -> None:
    """`sb.train`, which ends with the weights whose worst group of `judged_on` did best. A tie
    goes to the later epoch."""
    best_score, best_state, count = 0.0, model.state_dict(), int(group.max()) + 1

    def keep_if_best(_: int) -> None:
        nonlocal best_score, best_state
        hits = sb.predict(model, judged_on).argmax(-1) == judged_on.labels
        accuracies, sizes = group_means(hits.float(), group, count)
        worst = float(accuracies[sizes > 0].min())
        if worst >= best_score:
            best_score, best_state = worst, copy.deepcopy(model.state_dict())

    sb.train(model, task, callbacks=[keep_if_best], **options)
    model.load_state_dict(best_state)
