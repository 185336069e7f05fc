"""Loading the module that defines a method, and loading it anew once it is edited or spoilt."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from shortbench.methods.method import Method
from shortbench.support.code import Code, code_behind
from shortbench.support.errors import UsageError
from shortbench.support.libraries import file_of, is_users
from shortbench.support.scripts import first_on_path, module_name, private_imports, run_file
from shortbench.support.watching import (
    ORIGINS,
    Origin,
    Source,
    import_watched,
    is_untouched,
    note_variables,
)


@dataclass(frozen=True)
class Loaded:
    """One copy of a method's code in memory."""

    module: ModuleType
    code: Code
    parts: list[ModuleType]
    """The modules of that code which have been imported."""
    helpers: dict[str, ModuleType]
    """Those of them that lie beside a method's file, and are this copy's alone."""
    moved_to: Path | None = None
    """The working folder that the file changed to, if it did."""

    def is_untouched(self) -> bool:
        """Returns whether no script can have changed it."""
        imported = [
            sys.modules[name]
            for name, source in self.code.sources.items()
            if file_of(sys.modules.get(name)) == str(source.file)
        ]
        return all(map(is_untouched, {*self.parts, *imported}))

    def is_clean(self) -> bool:
        return self.is_untouched() and not any(ORIGINS[part].spoilt for part in self.parts)


LATEST: dict[str, Loaded] = {}
"""By module name."""

CODES: WeakKeyDictionary[type[Method], Code] = WeakKeyDictionary()
"""The code that each class was made from."""


def load_file(path: Path) -> ModuleType:
    """Runs a method's file, unless the copy from an earlier call is still good."""
    loaded = LATEST.get(module_name(path))
    if not (loaded and loaded.is_untouched()):
        loaded = _run(path, {}, share=True)
    if not loaded.code.is_current():
        _forget(loaded.code)
        loaded = _run(path, {}, share=True)
    return loaded.module


def up_to_date(cls: type[Method]) -> type[Method]:
    """Returns the class as its files now define it, unless it is a script's."""
    if code_of(cls) is None or CODES[cls].is_current():
        return cls
    return class_in(load_again(CODES[cls], {}).module, cls.__name__)


def code_of(cls: type[Method]) -> Code | None:
    """Returns None where the class may not be what its files say: a script has defined it, or has
    imported or changed a part of it."""
    module = None if cls.__module__ == "__main__" else sys.modules.get(cls.__module__)
    if cls not in CODES and module and vars(module).get(cls.__name__) is cls:
        _adopt(module, {}, {})
    return CODES[cls] if cls in CODES and LATEST[cls.__module__].is_untouched() else None


def load_again(code: Code, pinned: Mapping[str, Source]) -> Loaded:
    """Makes a new copy, of the `pinned` sources and otherwise of the files."""
    _forget(code)
    if code.run_by_path:
        return _run(code.run_by_path, pinned, share=False)
    return _adopt(import_watched(code.module, pinned), pinned, {})


def working_folder(cls: type[Method]) -> Path:
    """Returns where `fit` runs: in the folder that its file changed to, if it did."""
    loaded = LATEST.get(cls.__module__)
    return loaded.moved_to if loaded and loaded.moved_to else Path.cwd()


def is_baseline(module: str) -> bool:
    return module.partition(".")[0] == "shortbench_baselines"


def classes_in(module: ModuleType) -> list[type[Method]]:
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return [c for c in classes if issubclass(c, Method) and c.__module__ == module.__name__]


def class_in(module: ModuleType, name: str) -> type[Method]:
    for cls in classes_in(module):
        if cls.__name__ == name:
            return cls
    raise UsageError(f"{file_of(module)} no longer defines {name}.")


def _forget(code: Code) -> None:
    """What a script has imported stays, since the script holds it."""
    for name in code.sources:
        if name in sys.modules and sys.modules[name] in ORIGINS:
            del sys.modules[name]


def _run(path: Path, pinned: Mapping[str, Source], *, share: bool) -> Loaded:
    folder, helpers = path.resolve().parent, dict[str, ModuleType]()
    with private_imports(folder, helpers, share=share):
        module, ended_in = run_file(path, pinned)
        with first_on_path(folder):
            return _adopt(module, pinned, helpers, None if ended_in == Path.cwd() else ended_in)


def _adopt(
    module: ModuleType,
    pinned: Mapping[str, Source],
    helpers: dict[str, ModuleType],
    moved_to: Path | None = None,
) -> Loaded:
    classes = classes_in(module)
    bases = [base.__module__ for cls in classes for base in cls.__mro__ if issubclass(base, Method)]
    names = [module.__name__, *(name for name in bases if name != Method.__module__)]
    code = code_behind(names, {name.partition(".")[0] for name in names}, pinned)
    parts = {name: sys.modules[name] for name in code.sources if name in sys.modules}
    for name, part in parts.items():
        # Whoever imported them, a library and the baselines are taken to be what their files say.
        if is_baseline(name) or not is_users(file_of(part)):
            ORIGINS.setdefault(part, Origin(code.sources[name]))
    note_variables()
    if parts.keys() >= set(names):
        CODES.update({cls: code for cls in classes if vars(module).get(cls.__name__) is cls})
    LATEST[module.__name__] = Loaded(module, code, list(parts.values()), helpers, moved_to)
    return LATEST[module.__name__]
