"""Idrissi, Arjovsky, Pezeshki and Lopez-Paz (2022), Simple Data Balancing Achieves Competitive
Worst-Group-Accuracy: their subsampling of groups (SUBG)."""

import torch

import shortbench as sb
from shortbench_baselines._sampling import balanced_rows


@sb.register_method("group_subsampling")
class GroupSubsampling(sb.Method):
    """One model, trained on as many examples of each group as the smallest has."""

    uses = {"groups"}

    def fit(self, task: sb.Task) -> sb.Predictor:
        # Drawing from the subset keeps ERM's number of steps. An epoch of it may be a single one.
        kept = torch.zeros(len(task.train), device=task.device)
        kept[balanced_rows(task.train.metadata["group"])] = 1
        model = task.new_model()
        sb.train(model, task, weights=kept)
        return sb.Predictor([model])
