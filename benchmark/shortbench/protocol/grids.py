"""Grids of settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from shortbench.support.errors import UsageError
from shortbench.support.settings import Typed

Grid = Mapping[str, Sequence[Any]]


def size_of(grid: Grid) -> int:
    return math.prod(map(len, grid.values()))


def points_of(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def parse_grid(texts: Sequence[str]) -> Grid:
    """Reads `weight=0.1,1` as {"method.weight": ["0.1", "1"]}. Brackets keep their commas."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, listed = (part.strip() for part in text.partition("="))
        key = key if "." in key else f"method.{key}"
        values = [value.strip() for value in _split_outside_brackets(listed) if value.strip()]
        if not (equals and values):
            raise UsageError(f"Expected --grid KEY=A,B, not {text!r}.")
        grid[key] = list(map(Typed, dict.fromkeys([*grid.get(key, []), *values])))
    return grid


def _split_outside_brackets(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts
