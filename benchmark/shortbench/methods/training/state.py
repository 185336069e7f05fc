"""All that a call of `sb.train` can change: weights, optimisers, and what its functions hold."""

import dis
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    NoneType,
    SimpleNamespace,
)
from typing import Any

import torch
from torch import Tensor, nn

from shortbench.data.split import Split
from shortbench.methods.method import Method
from shortbench.methods.task import Task
from shortbench.methods.training.optimizer import RecipeOptimizer
from shortbench.models.recipe import Recipe

_PLAIN = (NoneType, bool, int, float, str, torch.device, torch.dtype)
_UNCHANGING = (
    *(Task, Split, Recipe, Path, range, frozenset),
    *(type, ModuleType, BuiltinFunctionType, torch.distributions.Distribution),
)
_WITH_ATTRIBUTES = (Method, SimpleNamespace, RecipeOptimizer, torch.optim.Optimizer)
_LIBRARIES = ("torch", "numpy", "timm", "transformers", "sentence_transformers", "shortbench")
_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"_parameters", "_buffers"}


class UnsavableError(Exception):
    """Its text names a value whose state cannot be saved, such as a generator."""


class State:
    """The objects that some roots lead to. A method that is run again makes the same objects in the
    same order, so their contents can be put back, without unpickling any code."""

    def __init__(self, roots: Iterable[object]) -> None:
        self._objects: list[Any] = []
        self._places: dict[int, int] = {}
        for root in roots:
            self._visit(root)

    def contents(self) -> list[Any]:
        """Returns what each object now holds, as `torch.load` reads it with `weights_only`."""
        return [self._content_of(each) for each in self._objects]

    def digest(self) -> str:
        sha = hashlib.sha256()
        for content in self.contents():
            is_tensor = isinstance(content, Tensor)
            sha.update(_bytes_of(content) if is_tensor else repr(content).encode())
        return sha.hexdigest()

    @torch.no_grad()
    def restore(self, contents: list[Any]) -> None:
        for each, content in zip(self._objects, contents, strict=True):
            if isinstance(each, Tensor):
                if not torch.equal(each, content):  # an expanded constant cannot be written
                    each.copy_(content)
            elif isinstance(each, CellType) and content is not None:
                each.cell_contents = self._unpacked(content)
            elif isinstance(each, nn.Module):
                vars(each).update(self._unpacked(content))
            elif isinstance(each, list):
                each[:] = self._unpacked(content)
            elif isinstance(each, dict):
                each.clear()
                each.update(self._unpacked(content))

    def _visit(self, value: object) -> None:
        if type(value) not in _PLAIN and id(value) not in self._places:
            self._places[id(value)] = len(self._objects)
            self._objects.append(value)
            for part in _parts_of(value):
                self._visit(part)

    def _content_of(self, each: object) -> Any:
        if isinstance(each, CellType):
            return next(map(self._packed, _parts_of(each)), None)
        if isinstance(each, nn.Module):
            return self._packed_items(_attributes_of(each))
        return each.detach() if isinstance(each, Tensor) else self._packed_items(each)

    def _packed(self, value: object) -> Any:
        if id(value) in self._places:
            return "known", self._places[id(value)]
        if type(value) in _PLAIN or isinstance(value, Tensor):
            return "plain", value
        if type(value) is tuple:
            return "tuple", [self._packed(item) for item in value]
        if packed := self._packed_items(value):
            return packed
        raise UnsavableError(f"a new {type(value).__name__}")

    def _packed_items(self, value: object) -> Any:
        if isinstance(value, dict):
            return "dict", [self._packed(item) for item in value.items()]
        return ("list", [self._packed(item) for item in value]) if isinstance(value, list) else None

    def _unpacked(self, packed: Any) -> Any:
        kind, value = packed
        if kind in ("known", "plain"):
            return self._objects[value] if kind == "known" else value
        return {"tuple": tuple, "list": list, "dict": dict}[kind](map(self._unpacked, value))


def _parts_of(value: Any) -> Iterator[object]:
    if isinstance(value, nn.Module):
        yield from (*value.children(), *_attributes_of(value).values())
    elif isinstance(value, CellType):
        with suppress(ValueError):  # its variable has no value yet
            yield value.cell_contents
    elif isinstance(value, dict):
        yield from (*value.keys(), *value.values())
    elif isinstance(value, list | tuple):
        yield from value
    elif isinstance(value, FunctionType):
        yield from _variables_of(value)
    elif isinstance(value, MethodType):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, (Tensor, *_UNCHANGING)):
        return
    elif isinstance(value, _WITH_ATTRIBUTES) or is_dataclass(value):
        yield from (vars(value), getattr(value, "__pydantic_private__", None))
    else:
        raise UnsavableError(f"a {type(value).__name__}")


def _attributes_of(module: nn.Module) -> dict[str, object]:
    """Of a library's module, it leaves out such things as its configuration and its tokenizer."""
    attributes = {k: v for k, v in vars(module).items() if k not in _OF_EVERY_MODULE}
    if not _is_a_librarys(type(module)):
        return attributes
    return {
        name: value
        for name, value in attributes.items()
        if name in ("_parameters", "_buffers") or type(value) in (*_PLAIN, Tensor)
    }


def _variables_of(function: FunctionType) -> Iterator[object]:
    yield from (function.__closure__, function.__defaults__)
    for step in () if _is_a_librarys(function) else _instructions(function.__code__):
        if step.opname == "STORE_GLOBAL":
            raise UnsavableError(f"the global variable {step.argval}")
        if step.opname == "LOAD_GLOBAL":
            yield function.__globals__.get(step.argval)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        yield from _instructions(inner) if isinstance(inner, CodeType) else ()


def _is_a_librarys(definition: type | FunctionType) -> bool:
    return str(definition.__module__).partition(".")[0] in _LIBRARIES


def _bytes_of(tensor: Tensor) -> Any:
    return tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data
