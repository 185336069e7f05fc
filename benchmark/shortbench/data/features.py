"""Inputs that are vectors of features."""

from torch import Tensor

from shortbench.data.inputs import Index, Inputs
from shortbench.support.errors import InapplicableError


def needs_pixels(who: str) -> InapplicableError:
    return InapplicableError(
        f"{who} needs pixels, but the backbone is frozen, so there are only its features. Add "
        "--set recipe.finetune=true."
    )


class FeatureInputs(Inputs):
    """Floats [N, D]."""

    def batch(self, index: Index) -> Tensor:
        return self._rows_at(index).clone()

    def images(self) -> Tensor:
        raise needs_pixels("Code that reads split.images")
