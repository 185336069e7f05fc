"""Idrissi, Arjovsky, Pezeshki and Lopez-Paz (2022), Simple Data Balancing Achieves Competitive
Worst-Group-Accuracy: their reweighting of classes (RWY)."""

import shortbench as sb
from shortbench_baselines._groups import balancing_weights


@sb.register_method("class_balanced")
class ClassBalanced(sb.Method):
    """One model, trained on batches in which every class is equally likely."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        sb.train(model, task, weights=balancing_weights(task.train.labels))
        return sb.Predictor([model])
