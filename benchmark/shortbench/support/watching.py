"""Seeing which files a user's code imports and opens while it runs."""

import hashlib
import linecache
import os
import sys
import time
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from shortbench.support.libraries import is_users
from shortbench.support.syntax import parse
from shortbench.support.variables import variables_of

_MOST_CLOCK_SKEW = 60
"""The seconds by which a file server's clock may be ahead."""

_LARGE = 10**7
"""A file of more bytes than this is hashed again only if its size or its times have changed."""


class Source(NamedTuple):
    file: Path
    content: bytes

    @classmethod
    def at(cls, file: str | Path) -> "Source":
        return cls(Path(file), Path(file).read_bytes())


@dataclass
class Watch:
    pinned: Mapping[str, Source]
    """The modules that are imported from these bytes, whatever their files hold by now."""
    packages: Collection[str]
    """The packages that count as the user's even if they are installed."""
    start: float = field(default_factory=time.time)
    imported: list[str] = field(default_factory=list)
    opened: dict[Path, str] = field(default_factory=dict)
    """The digest of each file or folder that was read, apart from what the code itself wrote."""
    written: set[Path] = field(default_factory=set)

    def covers(self, module: str, file: str) -> bool:
        return module.partition(".")[0] in self.packages or is_users(file)

    def saw_made(self, path: Path) -> bool:
        """PyTorch writes files without telling Python, so the time has to tell."""
        try:
            return self.start <= path.stat().st_mtime <= time.time() + _MOST_CLOCK_SKEW
        except OSError:
            return False

    def is_output(self, path: Path) -> bool:
        """Returns whether the code went on to write, create or delete what it had tried to read."""
        if not self.opened[path] or path.is_dir():
            return self.saw_made(path)
        return path in self.written or not path.exists()


@dataclass
class Origin:
    """How a module came to be."""

    source: Source
    imported: Sequence[str] = ()
    opened: Mapping[Path, str] = field(default_factory=dict)
    environment: Mapping[str, str | None] = field(default_factory=dict)
    variables: dict[str, bytes] | None = None
    """As the suite last left them."""
    spoilt: bool = False
    """Whether a run has left something in them."""


ORIGINS: WeakKeyDictionary[ModuleType, Origin] = WeakKeyDictionary()
"""A module that is not here was imported by a script, which may have changed it since."""

_watches: list[Watch] = []


@contextmanager
def watching(pinned: Mapping[str, Source], packages: Collection[str] = ()) -> Iterator[Watch]:
    """What a module does while it is imported goes to its `Origin`, and the rest to the watch."""
    _install_hooks()
    _watches.append(watch := Watch(pinned, packages))
    try:
        yield watch
    finally:
        _watches.pop()
        for path in list(filter(watch.is_output, watch.opened)):
            del watch.opened[path]


@contextmanager
def recording(module: ModuleType, source: Source) -> Iterator[None]:
    """Goes around the execution of a module, inside a watch."""
    # pydantic looks for docstrings in these lines, so they must be the ones that run.
    file, lines = str(source.file), decode_source(source.content).splitlines(keepends=True)
    linecache.cache[file] = (len(source.content), None, lines, file)
    try:
        with watching(_watches[-1].pinned, _watches[-1].packages) as watch:
            yield
    finally:
        linecache.cache.pop(file, None)
    environment = {name: os.environ.get(name) for name in parse(source.content).environment}
    ORIGINS[module] = Origin(source, watch.imported, watch.opened, environment)


def import_watched(name: str, pinned: Mapping[str, Source]) -> ModuleType:
    with watching(pinned, {name.partition(".")[0]}):
        module = import_module(name)
    note_variables()
    return module


def note_variables() -> None:
    """Call it once new modules have finished importing, and setting up, one another."""
    for module, origin in list(ORIGINS.items()):
        if origin.variables is None:
            origin.variables = variables_of(module, [module.__name__])


def is_untouched(module: ModuleType) -> bool:
    origin = ORIGINS.get(module)
    return origin is not None and origin.variables == variables_of(module, [module.__name__])


def digest_at(path: Path) -> str:
    """It covers a folder's names, a Python file's syntax, or any other file's bytes. It is empty
    where nothing can be read."""
    with suppress(OSError, SyntaxError):
        if path.is_dir():
            names = sorted(os.fsencode(entry.name) for entry in path.iterdir())
            return hashlib.sha256(b"/".join(names)).hexdigest()
        if path.suffix == ".py":
            return parse(path.read_bytes()).digest
        if path.is_file():  # reading a pipe would empty it
            status = path.stat()
            digest = _remembered_digest if status.st_size > _LARGE else _digest
            return digest(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return ""


def _digest(path: Path, _version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_remembered_digest = cache(_digest)


@cache
def _install_hooks() -> None:
    """An audit hook cannot be removed, so both stay, and do nothing outside a watch."""
    sys.addaudithook(_audit)
    sys.meta_path.insert(0, _Finder())


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in ("open", "os.listdir", "os.scandir"):
        return
    watch = _watches[-1]
    if isinstance(arguments[0], int) or not _opened_by_user(watch, sys._getframe(1)):
        return
    path = Path(os.fsdecode(arguments[0] or ".")).absolute()
    if not is_users(str(path)) or "__pycache__" in path.parts:
        return
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
        watch.written.add(path)
    elif path not in watch.opened and not watch.saw_made(path):
        watch.opened[path] = digest_at(path)


def _opened_by_user(watch: Watch, frame: FrameType) -> bool:
    """It may be through a library, but not by the suite, an import or a traceback."""
    for module, file in _callers(frame):
        if module.startswith(("shortbench.", "importlib._bootstrap", "linecache")):
            return False
        if watch.covers(module, file):
            return True
    return False


def _callers(frame: FrameType) -> Iterator[tuple[str, str]]:
    for caller, _ in traceback.walk_stack(frame):
        yield str(caller.f_globals.get("__name__")), caller.f_code.co_filename


class _Finder:
    """It takes over the user's modules when the user's code, or `import_watched`, imports them."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not _watches:
            return None
        watch, callers = _watches[-1], _callers(sys._getframe(1))
        importer, file = next(each for each in callers if not each[0].startswith("importlib"))
        if importer != __name__ and not watch.covers(importer, file):
            return None
        source = watch.pinned.get(name)
        if source is None:
            others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
            if not (spec and spec.origin and watch.covers(name, spec.origin)):
                return None
            source = Source.at(spec.origin)
        if source.file.suffix != ".py":
            return None
        return spec_from_file_location(name, source.file, loader=_Loader(name, source))


class _Loader(SourceFileLoader):
    """It compiles the source, as cached bytecode misses an edit that keeps the size and second."""

    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, str(source.file))
        self._source = source

    def exec_module(self, module: ModuleType) -> None:
        if not _watches:  # it was found inside a watch, to be loaded lazily
            return super().exec_module(module)
        _watches[-1].imported.append(self.name)
        code = compile(self._source.content, self.path, "exec", dont_inherit=True)
        with recording(module, self._source):
            exec(code, vars(module))
        return None
