"""A null method: if it differs from tuned ERM at all, the two are not treated alike."""

import shortbench as sb


@sb.register_method("renamed_erm")
class RenamedERM(sb.Method):
    """ERM under another name."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])
