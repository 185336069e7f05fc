"""Datasets by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from shortbench.schemas.spec import DatasetSpec
from shortbench.support.errors import UsageError
from shortbench.support.plugins import Registry

if TYPE_CHECKING:
    from shortbench.datasets.split import Split
    from shortbench.sources.images import Images

Builder = Callable[[Mapping[str, "Images"], Any, int], Mapping[str, "Split"]]
B = TypeVar("B", bound=Builder)


@dataclass(frozen=True)
class Definition:
    spec: DatasetSpec
    build: Builder


DATASETS = Registry[Definition]("dataset", "shortbench.datasets")


def register_dataset(spec: DatasetSpec) -> Callable[[B], B]:
    """Decorates `build(sources, parameters, seed)`, which returns the spec's splits by name."""

    def register(build: B) -> B:
        DATASETS.add(spec.name, Definition(spec, build), build, spec.version)
        return build

    return register


def find_dataset(reference: str) -> Definition:
    """`name` for the newest version, or `name@version`."""
    name, at, version = reference.partition("@")
    if at and not version.isdecimal():
        raise UsageError(f"A dataset's version is a number, as in {name}@1; got {reference!r}.")
    return DATASETS.get(name, int(version) if at else None)
