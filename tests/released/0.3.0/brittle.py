import shortbench as sb


@sb.register_method("brittle")
class Brittle(sb.Method):
    """ERM that fails where the first training label is 1, as it is on one data seed."""

    def fit(self, task):
        if task.train.labels[0] == 1:
            raise RuntimeError("Not on this seed.")
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])
