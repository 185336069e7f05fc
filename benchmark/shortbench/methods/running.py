"""Each run gets the code that its key names, with nothing left in it by an earlier run."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from shortbench.methods.method import Method
from shortbench.methods.method_files import LATEST, Loaded, class_in, load_again
from shortbench.support.code import Code, code_behind
from shortbench.support.console import warn
from shortbench.support.errors import ShortbenchError
from shortbench.support.libraries import users_modules
from shortbench.support.scripts import private_imports
from shortbench.support.variables import variables_of
from shortbench.support.watching import ORIGINS, is_untouched, note_variables, watching


class EditedError(ShortbenchError):
    @classmethod
    def of(cls, path: Path) -> "EditedError":
        return cls(f"{path}, which the method reads, has changed during the command. Run it again.")


@contextmanager
def running(method: Method, code: Code | None, opened: dict[Path, str]) -> Iterator[Method]:
    """Yields a copy of the method, and adds the files that it reads meanwhile to `opened`."""
    if code is None:
        with _reporting_leftovers(type(method)):
            yield method.model_copy(deep=True)
        return
    loaded = clean_copy(code)
    cls = class_in(loaded.module, type(method).__name__)
    if cls is not type(method):
        method = cls.model_validate_json(method.model_dump_json(round_trip=True))
    packages = {name.partition(".")[0] for name in code.sources}
    beside: AbstractContextManager[None] = nullcontext()
    if code.run_by_path:
        beside = private_imports(code.run_by_path.parent, loaded.helpers, share=False)
    with beside, watching(code.sources, packages) as watch:
        try:
            yield method.model_copy(deep=True)
        finally:
            late = code_behind(watch.imported, packages, code.sources)
            _mark_if_spoilt(loaded, watch.imported)
    files = late.files() | watch.opened
    keyed = code.files()
    opened |= {path: digest for path, digest in files.items() if path not in keyed}


def clean_copy(code: Code) -> Loaded:
    """Loading takes time, so a copy serves until a run leaves something in it."""
    loaded = LATEST.get(code.module)
    if loaded and loaded.code == code and loaded.is_clean():
        return loaded
    loaded = load_again(code, code.sources)
    if edited := code.opened.items() - loaded.code.opened.items():
        raise EditedError.of(min(edited)[0])
    return loaded


def _mark_if_spoilt(loaded: Loaded, imported: list[str]) -> None:
    """A module that `fit` imported is dropped, so that the next run is seen to import it too."""
    for name in imported:
        sys.modules.pop(name, None)
    for part in loaded.parts:
        if imported or not is_untouched(part):
            ORIGINS[part].spoilt, ORIGINS[part].variables = True, None
    note_variables()


@contextmanager
def _reporting_leftovers(cls: type[Method]) -> Iterator[None]:
    """A script cannot be run again, and may want what `fit` leaves in its variables."""
    modules = {cls.__module__, "__main__", *users_modules()}
    before = variables_of(cls, modules)
    yield
    after = variables_of(cls, modules)
    if changed := sorted({name for name, _ in before.items() ^ after.items()}):
        warn(
            f"A run of {cls.__name__} changed {', '.join(changed)}, so its runs may not be "
            "independent. Keep what `fit` needs in local variables, or put the method in a file "
            "and name that file: each run then starts clean."
        )
