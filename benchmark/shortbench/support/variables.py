"""Noticing that a global or a class variable has changed, within one process."""

import hashlib
import pickle
from collections.abc import Collection
from contextlib import suppress
from inspect import getgeneratorlocals, getgeneratorstate
from types import CodeType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np


def variables_of(start: ModuleType | type, modules: Collection[str]) -> dict[str, bytes]:
    """Returns a digest of each variable that code can reach from `start` inside those modules."""
    digests: dict[str, bytes] = {}
    pending: list[Any] = [start]
    seen: set[int] = set()
    while pending:
        holder = pending.pop()
        module = holder.__name__ if isinstance(holder, ModuleType) else holder.__module__
        if module in modules and id(holder) not in seen:
            seen.add(id(holder))
            for name, value in _held_by(holder).items():
                if isinstance(value, ModuleType):  # a package gains one with every import
                    pending.append(value)
                else:
                    digests[name] = digests.get(name, b"") + _digest(value, pending)
    return digests


def is_same(first: Any, second: Any) -> bool:
    """Unlike `==`, it takes arrays too."""
    return _digest(first, []) == _digest(second, [])


def _digest(value: Any, code_met: list[Any]) -> bytes:
    """Functions, classes and modules count by their identity, and are added to `code_met`."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, FunctionType | type | ModuleType):
                code_met.append(part)
                return id, (id(part),)
            if isinstance(part, np.memmap):  # it may be larger than memory
                return id, (id(part),)
            if isinstance(part, classmethod | staticmethod):
                return id, (part.__func__,)
            if isinstance(part, GeneratorType):
                return id, (getgeneratorstate(part), getgeneratorlocals(part))
            if hasattr(type(part), "cache_info"):
                return id, (part.__wrapped__, part.cache_info().currsize)
            return NotImplemented

    sha = hashlib.sha256()
    try:
        Pickler(SimpleNamespace(write=sha.update), protocol=5).dump(value)
    except Exception:  # an object can refuse to be pickled in any way
        parts = value if isinstance(value, list | set | dict) else getattr(value, "__dict__", {})
        held = parts.values() if isinstance(parts, dict) else parts
        sha.update(str([id(value), *map(id, held)]).encode())
    return sha.digest()


def _held_by(holder: Any) -> dict[str, Any]:
    if isinstance(holder, FunctionType):
        names = holder.__globals__.keys() & set(_names(holder.__code__))
        held = {name: holder.__globals__[name] for name in sorted(names)}
        for name, cell in zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                held[name] = cell.cell_contents
        held[f"the defaults of {holder.__qualname__}"] = holder.__defaults__, holder.__kwdefaults__
    else:
        held = dict(vars(holder))
        if isinstance(holder, type):
            held[f"the bases of {holder.__name__}"] = holder.__bases__
    return {k: v for k, v in held.items() if isinstance(v, FunctionType) or not k.startswith("__")}


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for function in inner for name in _names(function))]
