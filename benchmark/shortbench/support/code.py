"""All of a user's files that a module rests on, and a digest of them."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from shortbench.support.files import json_digest
from shortbench.support.libraries import file_of, is_users
from shortbench.support.scripts import module_name
from shortbench.support.syntax import parse
from shortbench.support.watching import ORIGINS, Source, digest_at


@dataclass
class Code:
    sources: dict[str, Source] = field(default_factory=dict)
    """The Python files by module name, as they were run or, if not yet imported, as they were."""
    opened: dict[Path, str] = field(default_factory=dict)
    """The digests of compiled modules, and of what the others read while they were imported."""
    environment: dict[str, str | None] = field(default_factory=dict)
    """The environment variables that they may read."""

    @property
    def module(self) -> str:
        """The name of the module from which the others were found."""
        return next(iter(self.sources))

    @property
    def run_by_path(self) -> Path | None:
        """That module's file, unless it was imported by its name."""
        file = self.sources[self.module].file
        return file if self.module == module_name(file) else None

    def files(self) -> dict[Path, str]:
        """Returns what `digest_at` gave for each file."""
        return self.opened | {
            file: parse(content).digest for file, content in self.sources.values()
        }

    def digest(self) -> str:
        """It leaves out the files' names, since a project may move."""
        sources = sorted(parse(source.content).digest for source in self.sources.values())
        variables = {name: value for name, value in self.environment.items() if value is not None}
        return json_digest([sources, list(self.opened.values()), variables])

    def is_current(self) -> bool:
        """Returns whether loading it again would give the same, comments included."""
        return (
            all(file.is_file() and file.read_bytes() == old for file, old in self.sources.values())
            and all(digest_at(path) == digest for path, digest in self.opened.items())
            and all(os.environ.get(name) == value for name, value in self.environment.items())
        )


def code_behind(
    modules: Iterable[str], packages: Collection[str], pinned: Mapping[str, Source]
) -> Code:
    """Follows the modules' imports, those inside functions too, and imports nothing. A library is
    left out unless it is among `packages`."""
    code, pending, seen = Code(), list(modules), set()
    while pending:
        name = pending.pop(0)
        if name in seen:
            continue
        seen.add(name)
        file = str(pinned[name].file) if name in pinned else _file_of(name)
        if not (file and (is_users(file) or name.partition(".")[0] in packages)):
            continue
        origin = ORIGINS.get(sys.modules[name]) if name in sys.modules else None
        try:
            source = origin.source if origin else pinned.get(name) or Source.at(file)
            syntax = parse(source.content)
        except (OSError, SyntaxError, ValueError):
            code.opened[Path(file)] = digest_at(Path(file))
            continue
        code.sources[name] = source
        code.environment |= {variable: os.environ.get(variable) for variable in syntax.environment}
        pending += _with_parents([name, *syntax.imports], name, source.file)
        if origin:
            code.environment |= origin.environment
            code.opened |= origin.opened
            pending += origin.imported
    return code


def _with_parents(imports: Iterable[str], importer: str, file: Path) -> Iterator[str]:
    package = importer if file.name == "__init__.py" else importer.rpartition(".")[0]
    for target in imports:
        with suppress(ImportError):
            parts = resolve_name(target, package).split(".")
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _file_of(name: str) -> str:
    """Returns where a module is, or would be imported from."""
    if name in sys.modules:
        return file_of(sys.modules[name])
    spec = _find(name)
    return spec.origin if spec and spec.origin and spec.has_location else ""


def _find(name: str) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, child = name.rpartition(".")
    if not parent:
        return find_spec(name)
    folders = getattr(_find(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(child, list(folders)) if folders else None
