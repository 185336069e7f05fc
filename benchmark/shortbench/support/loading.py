"""Running a user's Python files."""

import inspect
import linecache
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import lru_cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from shortbench.support.code import Code, Source, code_of_file
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.libraries import file_of, users_modules

_last_seen: dict[str, ModuleType] = {}
_last_answers: dict[frozenset[str], list[str]] = {}


@contextmanager
def users_code(who: str) -> Iterator[None]:
    """It may neither end the command as if all were well, nor move the paths that it was given."""
    try:
        with chdir(Path.cwd()):
            yield
    except SystemExit as stop:
        raise ShortbenchError(
            f"{who} called sys.exit({stop.code!r}), and gave no result."
        ) from stop


@contextmanager
def new_copy(code: Code) -> Iterator[ModuleType]:
    """Yields the first module, made from the bytes that `code` holds, whatever its files hold now.

    The copy shares nothing with any other: inside the block, every module of the user's is imported
    anew, and afterwards it is forgotten.
    """
    packages = frozenset(name.partition(".")[0] for name in code.sources)
    earlier = _take_out(_imported_of(packages))
    staying = set(sys.modules)
    with ExitStack() as stack:
        stack.callback(sys.modules.update, earlier)
        stack.callback(lambda: _take_out(_to_reload(packages, sys.modules.keys() - staying)))
        sys.meta_path.insert(0, finder := _Finder(code))
        stack.callback(sys.meta_path.remove, finder)
        if code.folder:  # last, or a datasets.py in it would hide the library
            sys.path.append(str(code.folder))
            stack.callback(sys.path.remove, str(code.folder))
        # Cached bytecode would miss an edit that keeps a file's size and its second.
        stack.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
        sys.dont_write_bytecode = True
        invalidate_caches()
        yield import_module(code.module)


def _take_out(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names}


def _imported_of(packages: frozenset[str]) -> list[str]:
    """Names the imported modules to reload. There are thousands to look through and every run asks,
    so the answer is kept until something is imported."""
    if _last_seen != sys.modules:
        _last_seen.clear()
        _last_seen.update(sys.modules)
        _last_answers.clear()
    if packages not in _last_answers:
        _last_answers[packages] = _to_reload(packages, _last_seen)
    return _last_answers[packages]


def _to_reload(packages: frozenset[str], names: Collection[str]) -> list[str]:
    """Picks the user's modules and those of the packages. A compiled module stays, since it cannot
    be loaded twice."""
    inside = {name for name in names if name.partition(".")[0] in packages}
    chosen = (inside | users_modules(names).keys()) - {"__main__"}
    files = {name: file_of(sys.modules[name]) for name in chosen}
    return [name for name, file in files.items() if file.endswith(".py") or not file]


class _Finder:
    def __init__(self, code: Code) -> None:
        self._sources = code.sources

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        source = self._sources.get(name)
        return source and spec_from_file_location(name, source.file, loader=_Loader(name, source))


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, str(source.file))
        self._content = source.content

    def exec_module(self, module: ModuleType) -> None:
        # pydantic looks for docstrings in these lines, so they must be the ones that run.
        lines = decode_source(self._content).splitlines(keepends=True)
        linecache.cache[self.path] = (len(self._content), None, lines, self.path)
        exec(_compiled(self._content, self.path), vars(module))


@lru_cache(maxsize=256)
def _compiled(content: bytes, path: str) -> CodeType:
    return compile(content, path, "exec", dont_inherit=True)


def run_file(path: Path) -> ModuleType:
    """Runs it beside the modules that this process has imported. It can import its neighbours."""
    code = code_of_file(path)
    file, loader = path.resolve(), _Loader(code.module, code.sources[code.module])
    spec = spec_from_file_location(code.module, file, loader=loader)
    assert spec is not None
    module = sys.modules[code.module] = module_from_spec(spec)
    sys.path.insert(0, str(file.parent))
    try:
        with users_code(str(file)):
            loader.exec_module(module)
    finally:
        sys.path.remove(str(file.parent))
        sys.path.append(str(file.parent))  # last, or a datasets.py in it would hide the library
    return module


def python_file(reference: str) -> Path | None:
    """Returns the file of `FILE.py` or `FILE.py:NAME`."""
    found = re.fullmatch(r"(.+\.py)(:\w+)?", reference)
    return Path(found[1]).expanduser() if found else None


def model_in(module: ModuleType, reference: str, usual_name: str) -> Any:
    """Returns what `FILE.py[:NAME]` names in that file's module. A function or a class that needs
    no arguments is called."""
    path = python_file(reference)
    name = usual_name if reference.endswith(".py") else reference.rpartition(":")[2]
    found = getattr(module, name, None)
    if not (callable(found) or hasattr(found, "predict")):
        raise UsageError(
            f"{path} has no model named {name}. Define it, or a function of that name that builds "
            f"it; or name another, as {path}:NAME."
        )
    if inspect.isfunction(found) or inspect.isclass(found):
        arguments = inspect.signature(found).parameters.values()
        if all(a.default is not a.empty or a.kind.name.startswith("VAR") for a in arguments):
            with users_code(str(path)):
                return found()
    return found
