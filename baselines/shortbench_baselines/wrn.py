"""Zagoruyko and Komodakis (2016), Wide Residual Networks; as a larger architecture against
shortcuts, Hidayat (2026)."""

from pydantic import Field, PositiveInt, field_validator

import shortbench as sb


@sb.register_method("wrn")
class WRN(sb.Method):
    """A wide residual network in place of the recipe's model, or an ensemble of them."""

    needs_pixels = True

    depth: int = Field(default=16, ge=10)
    """The number of layers: 10, 16, 22, 28, and so on."""
    width: PositiveInt = 1
    """A multiplier of every block's channels."""
    members: PositiveInt = 1
    """The number of independently trained networks."""

    @field_validator("depth")
    @classmethod
    def _has_whole_blocks(cls, depth: int) -> int:
        if depth % 6 != 4:
            raise ValueError("must be 6n + 4, such as 10, 16, 22 or 28")
        return depth

    def fit(self, task: sb.Task) -> sb.Predictor:
        task = task.with_recipe(
            model="wrn", depth=self.depth, width=self.width, backbone=None, finetune=False
        )
        models = [task.new_model() for _ in range(self.members)]
        sb.train(models, task)
        return sb.Predictor(models)
