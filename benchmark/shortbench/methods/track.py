"""The side information behind a result."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from shortbench.models.recipe import Recipe
from shortbench.support.errors import unknown

Use = Literal["groups", "ood_validation", "unlabeled_ood"]
"""What a method can ask for beyond the labelled training and in-distribution validation data."""

Select = Literal["ood_validation"]

TunedOn = Literal["nothing", "validation", "ood_validation", "test"]
"""The data that chose the hyperparameters, from the least telling to the most."""

Tier = Literal["blind", "validated", "informed"]
"""Entries are ranked within one: the defaults; chosen on validation data; or given more to see."""

_USE_TITLES = {
    "groups": "group labels",
    "ood_validation": "shifted validation data",
    "unlabeled_ood": "unlabelled shifted data",
}


class Track(NamedTuple):
    """All the side information behind a result."""

    finetunes: bool
    selects: bool
    uses: tuple[Use, ...]

    @classmethod
    def of(
        cls, uses: Iterable[Use], select: Select | None, tuned_on: TunedOn, recipe: Recipe
    ) -> "Track":
        shifted: list[Use] = ["ood_validation"] if "ood_validation" in (select, tuned_on) else []
        return cls(recipe.finetune, select is not None, tuple(sorted({*uses, *shifted})))

    def __str__(self) -> str:
        words = " + ".join(_USE_TITLES[use] for use in self.uses) or "no side information"
        return words + ", with member selection" * self.selects + ", fine-tuned" * self.finetunes


def tuning_level(*names: str) -> TunedOn:
    """The most telling of these."""
    levels: tuple[TunedOn, ...] = get_args(TunedOn)
    for name in set(names) - set(levels):
        raise unknown("data to tune on", name, levels)
    return [level for level in levels if level in names][-1]
