"""Splits that hold features in place of images."""

from torch import Tensor

from shortbench.data.split import Split
from shortbench.support.errors import InapplicableError


def needs_pixels(who: str) -> InapplicableError:
    return InapplicableError(
        f"{who} needs pixels, but the backbone is frozen, so there are only its features. Add "
        "--set recipe.finetune=true."
    )


class FeatureSplit(Split):
    """`like`, with a vector in place of each image."""

    def __init__(self, features: Tensor, like: Split) -> None:
        self._hold(features, like._labels, {})
        self.metadata, self._labelled = like.metadata, like._labelled

    def _pixels(self) -> Tensor:
        raise needs_pixels("Code that reads split.images")

    def _as_inputs(self, rows: Tensor) -> Tensor:
        return rows.clone()
