"""Importing a new copy of a user's code, which shares nothing with any other."""

import linecache
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from types import ModuleType
from typing import Any

from shortbench.support.code import Code, Source
from shortbench.support.libraries import file_of, is_users


@contextmanager
def new_copy(code: Code) -> Iterator[ModuleType]:
    """Yields the first module, made from the bytes that `code` holds, whatever its files hold now.

    Inside the block, every module of the user's is imported anew, and afterwards it is forgotten.
    """
    earlier = _take_out(code)
    with ExitStack() as stack:
        stack.callback(sys.modules.update, earlier)
        stack.callback(_take_out, code)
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


def _take_out(code: Code) -> dict[str, ModuleType]:
    """A compiled module stays, since it cannot be loaded twice."""
    packages = {name.partition(".")[0] for name in code.sources}
    return {
        name: sys.modules.pop(name)
        for name, module in sys.modules.copy().items()
        if name != "__main__"
        and (is_users(file_of(module)) or name.partition(".")[0] in packages)
        and (file_of(module).endswith(".py") or not file_of(module))
    }


class _Finder:
    def __init__(self, code: Code) -> None:
        self._sources = code.sources

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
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
        exec(compile(self._content, self.path, "exec", dont_inherit=True), vars(module))
