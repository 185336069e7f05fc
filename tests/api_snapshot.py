"""The public API as a set of lines, one for each argument, field, member and flag."""

import dataclasses
import inspect
import typing
from pathlib import Path

import pydantic
import torch
import typer

import shortbench as sb
from shortbench.cli.app import app
from toy import make_task

LIBRARY_BASES = (pydantic.BaseModel, torch.nn.Module, Exception)


def own_members(cls):
    """Methods and properties, without those that come from a library's base class."""
    inherited = {name for base in LIBRARY_BASES if issubclass(cls, base) for name in dir(base)}
    return {name for name in dir(cls) if not name.startswith("_")} - inherited


def arguments(name, function):
    yield f"{name}()"
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        place = argument.kind.description
        if argument.kind is argument.POSITIONAL_OR_KEYWORD:
            place = f"position {position}"
        if argument.default is not argument.empty:
            yield f"{name}({argument.name}, {place}) = {argument.default}"
        else:
            yield f"{name}({argument.name}, {place})" + ("" if "variadic" in place else " required")


def records_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for part in typing.get_args(annotation):
        yield from records_in(part)


def fields(name, cls):
    """With those of the records inside it, which a program reaches without importing them."""
    if dataclasses.is_dataclass(cls):
        types = {field.name: field.type for field in dataclasses.fields(cls)}
        yield from (f"{name}.{key}" for key in types if not key.startswith("_"))
    elif issubclass(cls, pydantic.BaseModel):
        types = {key: field.annotation for key, field in cls.model_fields.items()}
        for key, field in cls.model_fields.items():
            if key == "format_version" or name not in sb.__all__:
                yield f"{name}.{key}"
            else:
                yield f"{name}.{key}" + (
                    " required" if field.is_required() else f" = {field.default}"
                )
    else:
        return
    for key, annotation in types.items():
        for record in set(records_in(annotation)):
            if record.__name__ not in sb.__all__:
                yield from fields(f"{name}.{key}", record)


def library():
    for name in sb.__all__:
        thing = getattr(sb, name)
        if not isinstance(thing, type):
            yield from arguments(name, thing)
            continue
        yield name
        yield from fields(name, thing)
        if not issubclass(thing, pydantic.BaseModel | Exception):
            yield from arguments(name, thing)
        for member in own_members(thing):
            if inspect.isfunction(getattr(thing, member)):
                yield from arguments(f"{name}.{member}", getattr(thing, member))
            else:
                yield f"{name}.{member}"
    task = make_task()
    model = task.new_model()
    for instance in (task, task.train, model, sb.Predictor(model), sb.get_dataset("toy")):
        names = (name for name in vars(instance) if not name.startswith("_"))
        yield from (f"{type(instance).__name__}.{name}" for name in names)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"shortbench {name}"
        positional = [p for p in command.params if p.param_type_name == "argument"]
        for parameter in command.params:
            words = parameter.opts
            if parameter in positional:
                words = [f"argument {positional.index(parameter)}"]
            default = parameter.default
            if isinstance(default, list) and len(default) == 1:  # a flag that may now be repeated
                (default,) = default
            rest = "required" if parameter.required else f"= {default}"
            yield from (f"shortbench {name}({word}) {rest}" for word in words)


def snapshot():
    return {*library(), *commands()}


if __name__ == "__main__":  # lists this release's additions
    own = Path(__file__).with_name("released") / sb.__version__ / "api.txt"
    earlier = (file for file in own.parents[1].glob("*/api.txt") if file != own)
    known = {line for file in earlier for line in file.read_text().splitlines()}
    own.parent.mkdir(exist_ok=True)
    own.write_text("".join(f"{line}\n" for line in sorted(snapshot() - known)))
