"""Names mapped to methods or datasets, filled by decorators and, on demand, by entry points."""

import inspect
import os
import sys
from contextlib import chdir
from functools import lru_cache
from importlib.metadata import Distribution, EntryPoint, EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

from shortbench.support.errors import ShortbenchError, UsageError, unknown

T = TypeVar("T")


class Registry(Generic[T]):
    """An entry point names the module whose import registers the thing of that name.

    Only the plugin that is asked for is imported, so a broken one harms no other.
    """

    def __init__(self, kind: str, group: str) -> None:
        self._kind = kind
        self._group = group
        self._items: dict[str, dict[int, T]] = {}
        self._origins: dict[str, str] = {}

    def add(self, name: str, item: T, defined_by: Any, version: int = 1) -> None:
        """Registers `item`. A module may do so again, as a notebook does when a cell is rerun."""
        module = defined_by.__module__
        origin = f"{module}.{defined_by.__qualname__}"
        rivals = [entry.module for entry in self._entries(name) if not _provides(entry, defined_by)]
        if self._origins.get(f"{name}@{version}", origin) != origin:
            rivals.append(self._origins[f"{name}@{version}"])
        if rivals:
            raise UsageError(
                f"The {self._kind} name {name!r} is taken by {rivals[0]}, so "
                f"{defined_by.__qualname__} cannot have it. Rename one of the two."
            )
        versions = self._items.setdefault(name, {})
        if not (version in versions and self._entries(name)):  # a package's first copy stays
            versions[version] = item
        self._origins[f"{name}@{version}"] = origin

    def names(self) -> list[str]:
        return sorted({*self._items, *_installed(self._group).names})

    def get(self, name: str, version: int | None = None) -> T:
        """Returns the item of that name: its newest version, unless one is given."""
        if name not in self._items:
            self._load(name)
        versions = self._items[name]
        if version is not None and version not in versions:
            raise unknown(self._kind, f"{name}@{version}", (f"{name}@{v}" for v in versions))
        return versions[max(versions) if version is None else version]

    def find(self, reference: str) -> T:
        """Takes `name` for the newest version, or `name@version`."""
        name, at, version = reference.partition("@")
        if at and not version.isdecimal():
            raise UsageError(
                f"A {self._kind}'s version is a number, as in {name}@1; got {reference!r}."
            )
        return self.get(name, int(version) if at else None)

    def versions(self, name: str) -> list[T]:
        """The oldest comes first."""
        self.get(name)
        return [item for _, item in sorted(self._items[name].items())]

    def package(self, name: str) -> str | None:
        distributions = [entry.dist for entry in self._entries(name) if entry.dist]
        return _name_and_version(distributions[0]) if distributions else None

    def is_from_an_index(self, name: str) -> bool:
        """An installer leaves direct_url.json beside a package that it took from anywhere else."""
        found = (entry.dist for entry in self._entries(name) if entry.dist)
        return any(package.read_text("direct_url.json") is None for package in found)

    def _entries(self, name: str) -> list[EntryPoint]:
        return list(_installed(self._group).select(name=name))

    def _load(self, name: str) -> None:
        entries = self._entries(name)
        if not entries:
            raise unknown(self._kind, name, self.names())
        packages = sorted(entry.dist.name if entry.dist else entry.module for entry in entries)
        if len(entries) > 1:
            raise UsageError(
                f"The {self._kind} name {name!r} is claimed by {' and '.join(packages)}. "
                "Uninstall or rename all but one."
            )
        broken = f"The {self._kind} {name!r} of the package {packages[0]} is broken"
        try:
            with chdir(Path.cwd()):
                entries[0].load()
        except (Exception, SystemExit) as error:
            raise ShortbenchError(
                f"{broken}: importing {entries[0].module} raised {type(error).__name__}: {error}"
            ) from error
        if name not in self._items:
            raise ShortbenchError(f"{broken}: {entries[0].module} does not register that name.")


def _installed(group: str) -> EntryPoints:
    """Reading every package's metadata is slow, so it is done again only after an installation."""
    return _entry_points(group, tuple((folder, _last_change(folder)) for folder in sys.path))


def _last_change(folder: str) -> int | None:
    try:
        return os.stat(folder or ".").st_mtime_ns  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return None


@lru_cache(maxsize=16)
def _entry_points(group: str, _state_of_the_path: object) -> EntryPoints:
    return entry_points(group=group)


@lru_cache(maxsize=64)
def _name_and_version(package: Distribution) -> str:
    return f"{package.name}=={package.version}"


def _provides(entry: EntryPoint, definition: Any) -> bool:
    """Says whether `definition` is in the entry point's package, even if it was run by path."""
    package = entry.module.partition(".")[0]
    if definition.__module__.partition(".")[0] == package:
        return True
    spec = find_spec(package)
    file = getattr(inspect.getmodule(definition), "__file__", None)
    if spec is None or file is None:
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return any(Path(file).resolve().is_relative_to(Path(place).resolve()) for place in places)
