"""Vapnik (1991), Principles of Risk Minimization for Learning Theory."""

import shortbench as sb
from shortbench_baselines._loss import Loss


@sb.register_method("erm")
class ERM(sb.Method):
    """One model, trained on the mean loss: the baseline to beat."""

    loss: Loss = None
    """In place of the recipe's, with the learning rate that goes with it."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        if self.loss:
            task = task.with_recipe(loss=self.loss)
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])
