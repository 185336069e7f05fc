"""A null method: if it beats tuned ERM, it pays to fail."""

import shortbench as sb


@sb.register_method("crash")
class Crash(sb.Method):
    """Fails in about three seeds of four. One that always failed would have no result at all."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        if task.seed % 4:
            raise RuntimeError("This method fails on purpose.")
        return sb.Predictor([task.new_model()])
