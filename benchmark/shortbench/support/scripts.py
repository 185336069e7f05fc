"""Running a user's Python file."""

import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from shortbench.support.errors import UsageError
from shortbench.support.libraries import file_of, users_modules
from shortbench.support.plugins import users_code
from shortbench.support.watching import Source, note_variables, recording, watching

_added: set[str] = set()
"""The folders of the files that have been run, as `sys.path` holds them."""


def run_file(path: Path, pinned: Mapping[str, Source]) -> tuple[ModuleType, Path]:
    """It can import the modules beside it. Returns the working folder that it ended in, too."""
    name, file = module_name(path), path.resolve()
    if name not in pinned and not file.is_file():
        raise UsageError(f"There is no file {path}.")
    source = pinned.get(name) or Source.at(file)
    spec = spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    with first_on_path(file.parent), users_code(str(file)):
        code = compile(source.content, file, "exec", dont_inherit=True)
        with watching(pinned, [name]), recording(module, source):
            exec(code, vars(module))
        note_variables()
        return module, Path.cwd()


def module_name(path: Path) -> str:
    """Returns a name for the file's module that no other module has."""
    path = path.resolve()
    return re.sub(r"\W", "_", path.stem) + "_" + hashlib.sha256(bytes(path)).hexdigest()[:8]


@contextmanager
def first_on_path(folder: Path) -> Iterator[None]:
    """Afterwards it stays there, behind the libraries."""
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        _behind_libraries(folder)


def _behind_libraries(folder: Path) -> None:
    """So its datasets.py hides no library, and no earlier project hides its utils.py."""
    others = [entry for entry in sys.path if entry in _added and entry != str(folder)]
    before = [entry for entry in sys.path if entry not in _added]
    if str(folder) not in before:
        _added.add(str(folder))
        sys.path[:] = [*before, str(folder), *others]


@contextmanager
def private_imports(folder: Path, helpers: dict[str, ModuleType], *, share: bool) -> Iterator[None]:
    """Keeps the modules that are imported from `folder` in `helpers`, and out of `sys.modules`
    outside the block. So two projects can each have a utils.py, and new `helpers` see every edit.

    With `share`, a module from there that the process has already imported is used as it is.
    """
    hidden = {
        name: sys.modules.pop(name)
        for name, module in users_modules().items()
        if name in helpers
        or (_has_module(folder, name) and not (share and _lies_in(folder, name, module)))
    }
    shared = {name.partition(".")[0] for name in sys.modules.copy()}
    sys.modules.update(helpers)
    _behind_libraries(folder)
    try:
        yield
    finally:
        for name, module in sys.modules.copy().items():
            if name.partition(".")[0] not in shared and _lies_in(folder, name, module):
                helpers[name] = sys.modules.pop(name)
        sys.modules.update(hidden)


def _has_module(folder: Path, name: str) -> bool:
    top = name.partition(".")[0]
    return (folder / f"{top}.py").is_file() or (folder / top / "__init__.py").is_file()


def _lies_in(folder: Path, name: str, module: ModuleType) -> bool:
    top = name.partition(".")[0]
    namespace_folders = getattr(module, "__dict__", {}).get("__path__", ())
    places = [file_of(module)] if file_of(module) else namespace_folders
    return any(
        Path(place) == folder / f"{top}.py" or Path(place).is_relative_to(folder / top)
        for place in places
    )


def python_file(reference: str) -> Path | None:
    """The file of `FILE.py` or `FILE.py:NAME`."""
    found = re.fullmatch(r"(.+\.py)(:\w+)?", reference)
    return Path(found[1]).expanduser() if found else None


def model_in(reference: str, usual_name: str) -> tuple[Any, ModuleType]:
    """What `FILE.py[:NAME]` names, and the file's module. A function or a class that needs no
    arguments is called."""
    path = python_file(reference)
    assert path is not None
    name = usual_name if reference.endswith(".py") else reference.rpartition(":")[2]
    module, _ = run_file(path, {})
    found = getattr(module, name, None)
    if not callable(found):
        raise UsageError(
            f"{path} has no model named {name}. Define it, or a function of that name that builds "
            f"it; or name another, as {path}:NAME."
        )
    if inspect.isfunction(found) or inspect.isclass(found):
        arguments = inspect.signature(found).parameters.values()
        if all(a.default is not a.empty or a.kind.name.startswith("VAR") for a in arguments):
            with users_code(str(path)):
                found = found()
    return found, module
