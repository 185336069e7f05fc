"""A dataset, built from its spec, parameters and data seed."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from shortbench.datasets.registry import Definition, find_dataset
from shortbench.datasets.split import Split
from shortbench.schemas.base import validated
from shortbench.schemas.spec import DatasetSpec, Parameters
from shortbench.scoring.metrics import Truth
from shortbench.sources.images import digest
from shortbench.sources.loading import LoadedSources, load_sources
from shortbench.support.errors import ShortbenchError, UsageError, unknown


class Dataset:
    """What `sb.get_dataset` returns. `canonical` says whether its sources are the pinned ones."""

    def __init__(
        self, definition: Definition, parameters: Parameters, seed: int, sources: LoadedSources
    ) -> None:
        self.spec = definition.spec
        self.parameters = parameters
        self.seed = seed
        self.canonical = sources.canonical
        self._splits = dict(definition.build(sources.images, parameters, seed))
        if self._splits.keys() != self.spec.splits.keys():
            raise ShortbenchError(
                f"The builder of {self.spec.id} made the splits {sorted(self._splits)}, but its "
                f"spec declares {sorted(self.spec.splits)}."
            )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(split)}" for name, split in self._splits.items())
        return f"Dataset({self.spec.id}, seed {self.seed}; {sizes})"

    def split(self, name: str) -> Split:
        if name not in self._splits:
            raise unknown("split", name, self._splits)
        return self._splits[name]

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of every image, label and metadata value."""
        sha = hashlib.sha256()
        for name, columns in sorted(truth_of(self).items()):
            arrays = [self.split(name).images.numpy(), *(columns[key] for key in sorted(columns))]
            sha.update(f"{name} {' '.join(sorted(columns))} {digest(*arrays)}\n".encode())
        return sha.hexdigest()


def truth_of(dataset: Dataset) -> Truth:
    splits = {name: dataset.split(name) for name in dataset.spec.splits}
    return {
        name: {key: value.numpy() for key, value in {**s.metadata, "label": s.labels}.items()}
        for name, s in splits.items()
    }


def parameters_of(spec: DatasetSpec, changes: Mapping[str, Any]) -> Parameters:
    return validated(type(spec.parameters), {**spec.parameters.model_dump(), **changes}, "dataset")


def get_dataset(
    name: str, seed: int = 0, *, sources: str | Path | None = None, **parameters: Any
) -> Dataset:
    """Builds `name` or `name@version`. The same arguments give the same bytes on any machine.

    `sources` is a folder of local copies to use in place of the Hub.
    """
    return build_dataset(name, seed, sources, parameters)


def build_dataset(
    name: str, seed: int, sources: str | Path | None, parameters: Mapping[str, Any]
) -> Dataset:
    definition = find_dataset(name)
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise UsageError(f"A data seed is a whole number from 0 to 2³² − 1, not {seed!r}.")
    chosen = parameters_of(definition.spec, parameters)
    return Dataset(definition, chosen, seed, load_sources(definition.spec.sources, sources))
