"""What `submit` writes."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from shortbench.schemas.base import Record, is_one_line
from shortbench.schemas.formats import Stored
from shortbench.schemas.recipe import Recipe
from shortbench.schemas.run import DatasetInfo, Environment, MethodInfo, with_backend
from shortbench.schemas.track import Select, TunedOn, Use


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


class Submission(Stored):
    upgrades = {2: lambda entry: entry | {"runs": list(map(with_backend, entry["runs"]))}}

    format_version: Literal[2] = 2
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
    files: dict[InnerPath, Digest]
    """The SHA-256 of each file beside submission.json."""
