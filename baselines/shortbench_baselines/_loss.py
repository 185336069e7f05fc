"""The hyperparameter by which a method leaves the recipe's loss."""

from typing import Annotated, Literal

import shortbench as sb

Loss = Annotated[
    Literal["mse", "cross_entropy"] | None, sb.DefaultsTo(lambda _, recipe: recipe.loss)
]
