"""Running a file that defines methods."""

from pathlib import Path
from types import ModuleType

from shortbench.methods.method import Method
from shortbench.methods.method_code import code_digest, local_modules
from shortbench.support.errors import UsageError
from shortbench.support.scripts import run_file

_files: dict[Path, ModuleType] = {}
_moved_to: dict[str, Path] = {}


def working_folder(cls: type[Method]) -> Path:
    """Where `fit` runs: in the folder that its file changed to, if it did."""
    return _moved_to.get(cls.__module__) or Path.cwd()


def file_of(cls: type[Method]) -> Path | None:
    """The file that was run to get the class, if it did not come from an import."""
    return next((path for path, m in _files.items() if m.__name__ == cls.__module__), None)


def load_file(given: Path) -> ModuleType:
    """Runs a method's file, where it can import the modules beside it. Again only after an edit."""
    path = given.resolve()
    if path in _files:
        stale = [cls for cls in classes_in(_files[path]) if code_digest(cls) is None]
        if classes_in(_files[path]) and not stale:
            return _files[path]
    module, folder = run_file(given)
    if folder != Path.cwd():
        _moved_to[module.__name__] = folder
    _check_helpers(module, path)
    _files[path] = module
    return module


def classes_in(module: ModuleType) -> list[type[Method]]:
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [c for c in classes if issubclass(c, Method) and c.__module__ == module.__name__]


def _check_helpers(module: ModuleType, path: Path) -> None:
    for cls in classes_in(module):
        for name, file in local_modules(cls).items():
            beside = path.parent / name.replace(".", "/")
            for own in (beside.with_suffix(".py"), beside / "__init__.py"):
                if own.is_file() and own.resolve() != file.resolve():
                    raise UsageError(
                        f"{path} needs {own}, but {name} already means {file} in this process. "
                        "Rename one of the two, or evaluate the methods one at a time."
                    )
