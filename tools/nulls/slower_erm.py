"""A null method: if it beats tuned ERM, the task's learning rates are too high."""

import shortbench as sb


@sb.register_method("slower_erm")
class SlowerERM(sb.Method):
    """ERM at a third of the rate that it is given."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(learning_rate=task.recipe.learning_rate / 3)
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])
