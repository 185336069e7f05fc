"""What `submit` writes."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from shortbench.data.spec import DatasetInfo
from shortbench.methods.track import Select, Tier, TunedOn, Use, tuning_level
from shortbench.models.recipe import Recipe
from shortbench.results.search import Search
from shortbench.runs.records import Environment, MethodInfo, with_backend
from shortbench.scoring.metrics import Sample
from shortbench.support.formats import Stored
from shortbench.support.records import Record, is_one_line


def _one_line(text: str) -> str:
    if not is_one_line(text) or len(text) > 300:
        raise ValueError("it must be one line of at most 300 characters")
    return text


def _inside(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")) or {"\\", ":"} & set(path):
        raise ValueError("it must be a path inside the submission")
    return _one_line(path)


Line = Annotated[str, AfterValidator(_one_line)]
InnerPath = Annotated[str, AfterValidator(_inside)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Tuning(Record):
    on: TunedOn
    trials: NonNegativeInt
    """Configurations that `tune` tried."""
    by_hand: bool

    def __str__(self) -> str:
        how = [f"{self.trials} trials"] * (self.trials > 0) + ["by hand"] * self.by_hand
        return self.on + (f" ({', '.join(how)})" if how else "")


def most_telling(tunings: Sequence[Tuning]) -> Tuning:
    return Tuning(
        on=tuning_level(*(own.on for own in tunings)),
        trials=max(own.trials for own in tunings),
        by_hand=any(own.by_hand for own in tunings),
    )


class Credit(Record):
    authors: Line
    url: Annotated[Line, Field(pattern=r"^https?://[^\s<>]+$")] | None


class SubmittedMethod(MethodInfo):
    name: Line
    package: Line | None
    """`name==version`, for an installed method."""
    source: InnerPath | None
    """Otherwise its file, among the submission's."""


class RunScores(Record):
    data_seed: NonNegativeInt
    train_seed: NonNegativeInt
    fingerprint: Digest
    parameters: NonNegativeInt | None
    steps: NonNegativeInt
    seconds: NonNegativeFloat
    failed_members: NonNegativeInt
    """Dead or diverged, and counted in the metrics."""
    environment: Environment
    metrics: dict[str, float]
    members: NonNegativeInt | None = None
    dead_members: list[int] = []
    failed: bool = False
    """A suite's run that gave no predictor. It has no predictions, and counts at chance."""


class InSuite(Record):
    """What makes a submission part of a row of a suite's board."""

    suite: Line
    entry: Line
    """The method's name, with the hyperparameters that were set by hand."""
    tier: Tier
    needs_pixels: bool


class Submission(Stored):
    upgrades = {2: lambda entry: entry | {"runs": list(map(with_backend, entry["runs"]))}, 3: dict}

    format_version: Literal[3] = 3
    submitted: date
    credit: Credit
    dataset: DatasetInfo
    method: SubmittedMethod
    uses: tuple[Use, ...]
    """The method's own."""
    select: Select | None
    tuning: Tuning
    recipe: Recipe
    data_seeds: PositiveInt
    train_seeds: PositiveInt
    runs: list[RunScores] = Field(min_length=1)
    suite_code: str | None = None
    """The training version."""
    samples: dict[str, Sample] = {}
    search: Search | None = None
    """The standard search, if the entry is its choice."""
    in_suite: InSuite | None = None
    files: dict[InnerPath, Digest]
    """The SHA-256 of each file beside submission.json."""


def tier_of(method: MethodInfo, uses: Sequence[Use], select: Select | None, tuning: Tuning) -> Tier:
    """Defaults that were chosen on in-distribution data are still blind. No other tuning is."""
    if uses:
        return "informed"
    own_defaults = tuning.on == method.tuned_on == "validation" and not method.changed
    untuned = not tuning.trials and (tuning.on == "nothing" or own_defaults)
    return "blind" if untuned and not select else "validated"


class SuiteRecord(Stored):
    """A benchmark, as the store keeps it: the submissions that it would make."""

    sealed_since = 1

    format_version: Literal[1] = 1
    request: dict[str, Any]
    submissions: list[dict[str, Any]]
    """These and `request` have their own format versions."""
