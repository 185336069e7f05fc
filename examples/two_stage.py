"""shortbench evaluate --method examples/two_stage.py"""

import shortbench as sb


@sb.register_method("two_stage")
class TwoStage(sb.Method):
    """Train briefly, then train anew on more of what the first model found hard."""

    first_epochs: int = 3
    hard_share: float = 0.1
    upweight: float = 5.0

    def fit(self, task: sb.Task) -> sb.Predictor:
        scout = task.new_model()
        sb.train(scout, task, epochs=self.first_epochs)
        losses = task.loss(sb.predict(scout, task.train), task.train.labels)
        hard = losses >= losses.quantile(1 - self.hard_share)

        model = task.new_model()
        sb.train(model, task, weights=1 + (self.upweight - 1) * hard)
        return sb.Predictor([model])
