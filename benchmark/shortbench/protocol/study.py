"""A study, as its TOML file gives it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveInt

from shortbench.support.formats import Stored
from shortbench.support.records import Names, Record


def _flat(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `method.members = 8` as a table in a table, unless the key is in quotes."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and "." not in key
        flat |= {f"{key}.{k}": v for k, v in value.items()} if nested else {key: value}
    return flat


def _lists(table: dict[str, Any]) -> dict[str, Any]:
    for key, values in table.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"{key} needs a list of values, as in [1, 2]")
    return table


Settings = Annotated[dict[str, Any], AfterValidator(_flat)]


class Block(Record):
    """Every method, on every dataset, at every point of the grid, for every pair of seeds."""

    methods: Names = Field(min_length=1)
    datasets: Names = Field(min_length=1)
    set: Settings = {}
    grid: Annotated[Settings, AfterValidator(_lists)] = {}
    data_seeds: PositiveInt | None = None
    train_seeds: PositiveInt | None = None
    """Left out: as many as the dataset asks for."""
    select: str | None = None


class Study(Stored):
    format_version: Literal[1] = 1
    description: str = ""
    runs: list[Block] = Field(min_length=1)
    slurm: dict[str, str | int | bool | list[str]] = {}
    """Options of sbatch."""
