"""Search spaces, and the points at which each seed tries them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from shortbench.data.changes import protocol_for
from shortbench.data.sampling import stream
from shortbench.data.spec import DatasetSpec
from shortbench.models.recipe import Recipe
from shortbench.support.errors import UsageError
from shortbench.support.records import Record

TRIALS = 6
"""In each seed: the defaults, and five points. With nothing to search, there is one."""

MOST_DIMENSIONS = 100


@dataclass(frozen=True)
class Uniform:
    """A hyperparameter's range: `rate: Annotated[float, sb.Uniform(0, 0.9)] = 0.5`."""

    low: float
    high: float


@dataclass(frozen=True)
class LogUniform:
    """A range over orders of magnitude: `weight: Annotated[float, sb.LogUniform(1e-3, 10)] = 1`."""

    low: float
    high: float


@dataclass(frozen=True, init=False)
class Choice:
    """The values to try, or a list of them: `norm: Annotated[int, sb.Choice(1, 2)] = 2`."""

    values: tuple[Any, ...]

    def __init__(self, *values: Any) -> None:
        listed = len(values) == 1 and isinstance(values[0], list | tuple | range)
        object.__setattr__(self, "values", tuple(values[0]) if listed else values)


class Dimension(Record):
    """One setting of a search space, as searches and submissions hold it."""

    key: str
    scale: Literal["linear", "log", "choice"]
    values: list[Any]
    """The two ends of a range, or the choices."""
    whole: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.scale == "choice":
            if not self.values:
                raise ValueError("a choice needs values")
            return self
        numbers = all(type(end) in (int, float) and math.isfinite(end) for end in self.values)
        if not (numbers and len(self.values) == 2 and self.values[0] < self.values[1]):
            raise ValueError("a range needs two numbers, the lower first")
        if self.scale == "log" and self.values[0] <= 0:
            raise ValueError("a logarithmic range must lie above 0")
        return self

    def __str__(self) -> str:
        if self.scale == "choice":
            return f"one of {', '.join(map(str, self.values))}"
        low, high = self.values
        return f"{low:g} to {high:g}" + (", logarithmic" if self.scale == "log" else "")

    def at(self, share: float) -> Any:
        """To three digits, which every machine agrees on and a person can type."""
        if self.scale == "choice":
            return self.values[int(share * len(self.values))]
        low, high = self.values
        value = low * (high / low) ** share if self.scale == "log" else low + share * (high - low)
        if self.whole:
            return round(value)
        # A narrow range, such as 0.99 to 0.999, needs more digits for its points to differ.
        more = max(math.floor(math.log10(max(abs(low), abs(high)) / (high - low))), 0)
        return float(f"{value:.{3 + more}g}")

    def end_near(self, value: Any) -> Literal["bottom", "top"] | None:
        """Names the end of the range, if the value lies in its last fifth or beyond."""
        if self.scale == "choice" or not isinstance(value, int | float):
            return None
        share = 1 / (TRIALS - 1)
        return (
            "bottom" if value <= self.at(share) else "top" if value >= self.at(1 - share) else None
        )


def recipe_space(spec: DatasetSpec, recipe: Recipe) -> list[Dimension]:
    """The part of every method's space that the task sets. It comes first, so that all methods
    meet the same rates and decays."""
    protocol = protocol_for(spec, recipe)
    rate = protocol.learning_rate
    ranges = {"learning_rate": (rate / 10, rate * 10), "weight_decay": (1e-6, 1e-2)}
    stated = spec.ranges if protocol is spec.recipe else spec.finetuning_ranges
    ranges |= {str(key): ends for key, ends in stated.items()}
    return [Dimension(key=f"recipe.{k}", scale="log", values=[*v]) for k, v in ranges.items()]


def points_in(space: Sequence[Dimension], seed: int) -> list[dict[str, Any]]:
    """Returns each trial's settings: the defaults, and then a Latin hypercube.

    Every setting has a stream of its own, so its values do not depend on what else is searched.
    """
    count = TRIALS - 1 if space else 0
    points: list[dict[str, Any]] = [{} for _ in range(count)]
    for dimension in space:
        for point, share in zip(points, _shares(seed, dimension.key, count), strict=True):
            point[dimension.key] = dimension.at(share)
    return [{}, *points]


@lru_cache(maxsize=4096)
def _shares(seed: int, key: str, count: int) -> tuple[float, ...]:
    """Returns one point in each of `count` equal parts of 0 to 1, in random order."""
    random = stream(seed, key)
    return tuple(map(float, (random.permutation(count) + random.random_sample(count)) / count))


def method_space(cls: type[BaseModel]) -> list[Dimension]:
    space = []
    for name, field in cls.model_fields.items():
        # `Annotated[float, …] | None` keeps its range inside the union.
        inner = (getattr(part, "__metadata__", ()) for part in get_args(field.annotation))
        notes = [*field.metadata, *(note for own in inner for note in own)]
        for note in (n for n in notes if isinstance(n, Uniform | LogUniform | Choice)):
            try:
                space.append(_dimension(f"method.{name}", note, _is_whole(field.annotation)))
            except ValidationError as error:
                cause = error.errors()[0]["msg"].removeprefix("Value error, ")
                raise UsageError(f"{cls.__name__}.{name} has {note}, but {cause}.") from None
    if len(space) > MOST_DIMENSIONS - 2:
        raise UsageError(f"{cls.__name__} has {len(space)} ranges, more than a search can use.")
    return space


def _dimension(key: str, declared: Uniform | LogUniform | Choice, whole: bool) -> Dimension:
    if isinstance(declared, Choice):
        return Dimension(key=key, scale="choice", values=to_jsonable_python(declared.values))
    ends = [declared.low, declared.high]
    if isinstance(declared, LogUniform):
        return Dimension(key=key, scale="log", values=ends, whole=whole)
    return Dimension(key=key, scale="linear", values=ends, whole=whole)


def _is_whole(annotation: Any) -> bool:
    def types(part: Any) -> list[Any]:
        return [part, *(found for inner in get_args(part) for found in types(inner))]

    return int in types(annotation) and float not in types(annotation)
