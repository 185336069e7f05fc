"""Running a user's Python file beside the modules that this process has imported."""

import inspect
import re
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from shortbench.support.code import code_of_file
from shortbench.support.errors import UsageError
from shortbench.support.plugins import users_code


def run_file(path: Path) -> ModuleType:
    """It can import the modules beside it."""
    code = code_of_file(path)
    file, content = code.sources[code.module]
    spec = spec_from_file_location(code.module, file)
    assert spec is not None
    module = sys.modules[code.module] = module_from_spec(spec)
    sys.path.insert(0, str(file.parent))
    try:
        with users_code(str(file)):
            exec(compile(content, file, "exec", dont_inherit=True), vars(module))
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
    if not callable(found):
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
