"""A digest of a method's code, so that the store never serves a result of older code."""

import hashlib
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PathDistribution
from importlib.util import resolve_name
from pathlib import Path
from weakref import WeakKeyDictionary

from shortbench.methods.constants import constants_of
from shortbench.support.syntax import Syntax, syntax_of

_BASE_MODULE = "shortbench.methods.method"

_Sources = dict[str, Syntax]
"""By module name."""

_when_defined: WeakKeyDictionary[type, _Sources | None] = WeakKeyDictionary()
_when_imported: dict[str, tuple[ModuleSpec | None, Syntax]] = {}


def remember(cls: type) -> None:
    """Notes the files behind `cls` now, while they are still the code that is in memory."""
    _when_defined[cls] = _sources(cls)


def code_digest(cls: type) -> str | None:
    """Covers the files of the class and its bases, the local modules they import, and the global
    constants that its functions read. None if that may not be the code that would run."""
    sources = _sources(cls)
    if sources is None or sources != _when_defined.get(cls):
        return None
    sha = hashlib.sha256(cls.__qualname__.encode())
    for digest in sorted(source.digest for source in sources.values()):  # a project may move
        sha.update(digest.encode())
    sha.update(constants_of(cls, sources[cls.__module__].globals_read).encode())
    return sha.hexdigest()


def may_name(cls: type, text: str) -> bool:
    """False only if `text` is nowhere in what the digest covers, but for `Literal` types."""
    sources = _sources(cls)
    if sources is None or any(text in source.strings for source in sources.values()):
        return True
    return repr(text) in constants_of(cls, sources[cls.__module__].globals_read)


def local_modules(cls: type) -> dict[str, Path]:
    """The files that the digest covers, by module name. The class's own comes first."""
    return {name: file for name in _sources(cls) or () if (file := _file_of(name))}


def _sources(cls: type) -> _Sources | None:
    if "<locals>" in cls.__qualname__:  # it may read its enclosing function's variables
        return None
    owners = [base.__module__ for base in cls.__mro__]
    packages = {owner.partition(".")[0] for owner in owners[: owners.index(_BASE_MODULE)]}
    pending, sources = list(owners), _Sources()
    while pending:
        name = pending.pop(0)
        package = name.partition(".")[0]
        if name in sources or package == "shortbench":
            continue
        file = _file_of(name)
        if file is None and name in owners and package in packages:
            return None
        if file is None or (package not in packages and _in_library(name, file)):
            continue
        try:
            sources[name] = syntax_of(file)
        except (OSError, SyntaxError):
            return None
        pending += _imports(name, file, sources[name])
        if name not in owners and _edited_since_import(name, sources[name]):
            return None
    return sources


def _edited_since_import(name: str, content: Syntax) -> bool:
    if name not in sys.modules:
        return False
    spec = sys.modules[name].__spec__  # a reload makes a new one
    if name not in _when_imported or _when_imported[name][0] is not spec:
        _when_imported[name] = (spec, content)
    return _when_imported[name][1] != content


def _file_of(name: str) -> Path | None:
    """Where a module is, or would be imported from. Imports nothing."""
    if name in sys.modules:
        file = vars(sys.modules[name]).get("__file__")
        return Path(file) if file else None
    spec = _find(name)
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def _find(name: str) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, child = name.rpartition(".")
    if not parent:
        return next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    folders = getattr(_find(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(child, list(folders)) if folders else None


def _imports(name: str, file: Path, syntax: Syntax) -> Iterator[str]:
    """Every module that the file may import, with its parent packages."""
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    for target in syntax.imports:
        with suppress(ImportError):
            parts = resolve_name(target, package).split(".")
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _in_library(name: str, file: Path) -> bool:
    """An editable install does not count: its files are there to be edited."""
    if any(file.is_relative_to(folder) for folder in _library_folders()):
        return True
    depth = name.count(".") + (file.stem == "__init__")
    return any(name.partition(".")[0] in _installed_in(root) for root in file.parents[depth:][:1])


@cache
def _installed_in(folder: Path) -> set[str]:
    """The top-level modules that pip has put there, as `pip install --target` does."""
    names = set()
    for info in folder.glob("*.dist-info"):
        read = PathDistribution(info).read_text
        lines = f"{info.name}\n{read('RECORD') or ''}\n{read('top_level.txt') or ''}".splitlines()
        names |= {re.split("[-./,]", line)[0] for line in lines}
    return names


@cache
def _library_folders() -> list[str]:
    return [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
