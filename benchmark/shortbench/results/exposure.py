"""The supervision that a result has used, and the tier that follows from it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import NonNegativeInt

from shortbench.methods.track import DeclaredTier, Select, TunedOn, Use, tuning_level
from shortbench.results.choices import Rule
from shortbench.support.console import counted
from shortbench.support.records import Record

Tier = Literal["blind", "validated", "informed", "undeclared"]
"""The level of supervision within which results are ranked. The last is for a user's runs with
values that were set by hand, on data that has not been declared."""

TIER_TITLES: dict[Tier, str] = {
    "blind": "No group labels",
    "validated": "Group labels for validation",
    "informed": "Group labels or shifted data for training",
    "undeclared": "Undeclared tuning",
}

_USE_TITLES = {
    "groups": "group labels",
    "ood_validation": "shifted validation data",
    "unlabeled_ood": "unlabelled shifted data",
}


_DECLARATIONS = {
    "blind": "no group labels or shifted data",
    "validated": "group labels or shifted data for model selection",
    "informed": "group labels or shifted data for training",
}


def tier_text(tier: Tier, exposures: Collection["DataExposure"]) -> str:
    """Returns what a tier means for these results, with its name in brackets."""
    uses = sorted({_USE_TITLES[use] for each in exposures for use in each.uses})
    if tier == "informed" and uses:
        meaning = f"trains on {' and '.join(uses)}"
    elif tier != "validated":
        meaning = TIER_TITLES[tier].lower()
    elif any(each.chosen_by_groups for each in exposures):
        meaning = "trains without group labels, but is tuned with them"
    elif any(each.tunes_on_shifted_data for each in exposures):
        meaning = "tuned on shifted validation data"
    else:
        meaning = "no group labels"
    return f"{meaning} (tier: {tier})"


class Tuning(Record):
    on: TunedOn
    trials: NonNegativeInt
    """Configurations that searches tried."""
    by_hand: bool

    def __str__(self) -> str:
        how = [f"{self.trials} trials"] if self.trials else []
        how += ["by hand"] if self.by_hand else []
        return f"{self.on} ({', '.join(how)})" if how else self.on


def strongest_tuning(tunings: Collection[Tuning]) -> Tuning:
    return Tuning(
        on=tuning_level(*(tuning.on for tuning in tunings)),
        trials=max(tuning.trials for tuning in tunings),
        by_hand=any(tuning.by_hand for tuning in tunings),
    )


@dataclass(frozen=True)
class DataExposure:
    """The data that a result has used: in earlier tuning, in training and in model selection."""

    uses: tuple[Use, ...]
    """What the method itself was given."""
    select: Select | None
    tuning: Tuning
    """What its hyperparameters were chosen on, before any search in its seeds."""
    rule: Rule | None
    """By which each seed's search chose. None for one fixed configuration."""
    searched_on: TunedOn
    """The data that those searches looked at."""
    before: Tier
    """The tier of whatever gave it its settings, before any search in its seeds."""
    adapts: bool
    """Whether its predictor learns from the unlabelled test examples."""
    own_choice: bool
    """Whether its own validation score chose among its trials."""
    chosen_by_groups: bool
    """Whether the metric that chose it needs group labels."""
    finetunes: bool
    raw_inputs: bool
    recorded: DeclaredTier | None
    """For predictions from a user's own loop: the tier that was declared."""
    chooses_epoch: bool
    trials: int
    """In each seed's search."""

    @property
    def tier(self) -> Tier:
        """The most that any step saw: earlier tuning, the method, the search, and selection."""
        method: Tier = "informed" if self.uses or self.adapts else "blind"
        selection: Tier = "validated" if self.select else "blind"
        return max(self.before, method, self.rule or "blind", selection, key=get_args(Tier).index)

    @property
    def is_tuned(self) -> bool:
        return self.tier in ("validated", "informed")

    @property
    def tunes_on_shifted_data(self) -> bool:
        return bool(self.select) or "ood_validation" in (self.tuning.on, self.searched_on)

    @property
    def tuned_on(self) -> str:
        """All its tuning, in words."""
        if self.recorded:
            return "not known"
        if self.rule is None:
            return str(self.tuning)
        before = "" if self.tuning.on == "nothing" else f", after {self.tuning}"
        return f"{self.searched_on} ({counted(self.trials, 'trial')} in each seed){before}"

    def __str__(self) -> str:
        return side_information([self])


def side_information(exposures: Iterable[DataExposure]) -> str:
    """Names all that any of these results saw, in training or in a choice."""
    exposures = list(exposures)
    if declared := exposures[0].recorded:
        return f"{_DECLARATIONS[declared]}, as its authors declare"
    uses = {use for each in exposures for use in each.uses}
    if any(each.tunes_on_shifted_data for each in exposures):
        uses.add("ood_validation")
    sources = [_USE_TITLES[use] for use in sorted(uses)]
    by_groups = "groups" not in uses and any(each.chosen_by_groups for each in exposures)
    if by_groups and "ood_validation" not in uses:
        sources.append("validation data")
    sources += uses_of_test_data(exposures)
    parts = [" + ".join(sources) or "no side information"]
    if by_groups:
        parts.append("with group labels")
    return ", ".join([*parts, *particulars(exposures)])


def uses_of_test_data(exposures: Collection[DataExposure]) -> list[str]:
    tuned = ["test data"] if any(each.tuning.on == "test" for each in exposures) else []
    return tuned + (["unlabelled test data"] if any(each.adapts for each in exposures) else [])


def particulars(exposures: Collection[DataExposure]) -> list[str]:
    """Names the ways in which these results were selected or trained, other than the usual ones."""
    parts = []
    if any(each.select for each in exposures):
        of_epochs = any(each.chooses_epoch for each in exposures)
        parts.append("with selection of the epoch" if of_epochs else "with member selection")
    if any(each.own_choice for each in exposures):
        parts.append("selected by its own validation score")
    if any(each.finetunes for each in exposures):
        parts.append("fine-tuned")
    if any(each.raw_inputs for each in exposures):
        parts.append("raw inputs")
    return parts
