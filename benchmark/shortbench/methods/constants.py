"""The values outside its fields that a method's code may depend on."""

import sys
from argparse import Namespace
from collections.abc import Mapping, Set
from dataclasses import is_dataclass
from enum import Enum
from pathlib import PurePath
from types import ModuleType, SimpleNamespace, UnionType
from typing import Any

from pydantic import BaseModel

_TYPING = ("typing", "collections.abc")
"""Where annotations come from, whose types change their names between versions of Python."""


def constants_of(cls: type, globals_read: Set[str]) -> str:
    """Class variables, and the globals that its file's functions read: a script may set them."""
    names = globals_read - {"__file__", "__name__", "__doc__"}
    values = {k: v for k, v in vars(sys.modules[cls.__module__]).items() if k in names}
    values |= {f"cls.{k}": getattr(cls, k, None) for k in getattr(cls, "__class_vars__", ())}
    return "\n".join(f"{name}={_text(value)}" for name, value in sorted(values.items()))


def _text(value: Any, depth: int = 0) -> str:
    """Data in full, and the same in every process. Anything else by its type alone."""
    if value is None or isinstance(value, str | bytes | int | float | PurePath | Enum | range):
        return repr(value)
    kind = isinstance(value, type | ModuleType | UnionType) or type(value).__module__ in _TYPING
    if kind or depth > 8:
        return ""
    if hasattr(type(value), "tolist"):
        return repr(value.tolist())
    if is_dataclass(value) or isinstance(value, Namespace | SimpleNamespace | BaseModel):
        names = getattr(value, "__dict__", getattr(value, "__slots__", ()))
        value = {name: getattr(value, name) for name in names}
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple | Set):
        parts = [_text(item, depth + 1) for item in value]
        return f"[{','.join(sorted(parts) if isinstance(value, Set) else parts)}]"
    return type(value).__name__
