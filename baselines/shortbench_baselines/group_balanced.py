"""Idrissi, Arjovsky, Pezeshki and Lopez-Paz (2022), Simple Data Balancing Achieves Competitive
Worst-Group-Accuracy: their reweighting of groups (RWG)."""

import shortbench as sb
from shortbench_baselines._groups import balancing_weights


@sb.register_method("group_balanced")
class GroupBalanced(sb.Method):
    """One model, trained on batches in which every group is equally likely."""

    uses = {"groups"}

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        sb.train(model, task, weights=balancing_weights(task.train.metadata["group"]))
        return sb.Predictor([model])
