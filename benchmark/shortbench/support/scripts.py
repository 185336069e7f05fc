"""Running a user's Python file."""

import hashlib
import inspect
import re
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from shortbench.support.errors import UsageError
from shortbench.support.plugins import users_code


def run_file(path: Path) -> tuple[ModuleType, Path]:
    """It can import the modules beside it. Gives the working folder that it ended in, too."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    path = path.resolve()
    name = re.sub(r"\W", "_", path.stem) + "_" + hashlib.sha256(bytes(path)).hexdigest()[:8]
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        # From source: cached bytecode misses an edit that keeps the size and the second.
        code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
        with users_code(str(path)):
            exec(code, vars(module))
            return module, Path.cwd()
    finally:
        # From now on last, or a datasets.py beside the file would hide the library.
        sys.path.remove(str(path.parent))
        sys.path.append(str(path.parent))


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
    module, _ = run_file(path)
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
