"""A null method: if it differs from tuned ERM at all, a further range changes the search's luck."""

from typing import Annotated

import shortbench as sb


@sb.register_method("idle_erm")
class IdleERM(sb.Method):
    """ERM, with a setting to search that does nothing."""

    idle: Annotated[float, sb.Uniform(0, 1)] = 0.5

    def fit(self, task: sb.Task) -> sb.Predictor:
        model = task.new_model()
        sb.train(model, task)
        return sb.Predictor([model])
