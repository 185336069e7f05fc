"""Lakshminarayanan, Pritzel and Blundell (2017), Simple and Scalable Predictive Uncertainty
Estimation using Deep Ensembles; as a defence against shortcuts, Hidayat (2026)."""

from pydantic import PositiveInt

import shortbench as sb
from shortbench_baselines._loss import Loss


@sb.register_method("deep_ensemble")
class DeepEnsemble(sb.Method):
    """Independently trained models, with their probabilities averaged."""

    members: PositiveInt = 8
    """The number of models."""
    loss: Loss = None
    """In place of the recipe's, with the learning rate that goes with it."""
    shared_batches: bool = False
    """One batch order for all: faster on a CPU, and members differ only in how they start."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        if self.loss:
            task = task.with_recipe(loss=self.loss)
        models = [task.new_model() for _ in range(self.members)]
        sb.train(models, task, shared_batches=self.shared_batches)
        return sb.Predictor(models)
