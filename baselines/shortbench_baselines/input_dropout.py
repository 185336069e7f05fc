"""Srivastava et al. (2014), Dropout; on pixels, as in Teney et al. (2022), appendix E."""

from typing import Annotated

import torch.nn.functional as F
from pydantic import Field

import shortbench as sb
from shortbench_baselines._tokens import refuse_tokens


@sb.register_method("input_dropout")
class InputDropout(sb.Method):
    """One model, trained on inputs with random pixels dropped."""

    rate: Annotated[float, sb.Uniform(0, 0.8)] = Field(default=0.5, ge=0, lt=1)
    """The share of input values that are set to 0."""

    def fit(self, task: sb.Task) -> sb.Predictor:
        refuse_tokens(task, "input_dropout")
        model = task.new_model()
        sb.train(model, task, augment=lambda x: F.dropout(x, self.rate))
        return sb.Predictor([model])
