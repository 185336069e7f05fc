"""The descriptions of methods and datasets that `list` and `info` print."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel
from tabulate import tabulate

from shortbench.data.changes import recipe_changes
from shortbench.data.registry import DATASETS
from shortbench.data.spec import DatasetSpec
from shortbench.data.suites import SUITES
from shortbench.methods.method import Method
from shortbench.methods.method_code import CODES
from shortbench.methods.registry import METHODS, name_of
from shortbench.methods.space import Dimension, method_space, recipe_space
from shortbench.support.errors import ShortbenchError


def list_methods() -> str:
    return _listing(METHODS.names(), lambda name: _summary(METHODS.get(name)))


def list_datasets() -> str:
    return _listing(DATASETS.names(), lambda name: DATASETS.get(name).spec.description)


def list_suites() -> str:
    def describe(name: str) -> str:
        suite = SUITES.get(name)
        return f"{suite.description}: {', '.join(suite.datasets)}".removeprefix(": ")

    return _listing(SUITES.names(), describe)


def list_studies(descriptions: Mapping[str, str]) -> str:
    return _plain(list(descriptions.items()))


def describe_method(cls: type[Method]) -> str:
    defaults = {
        name: "(required)" if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in cls.model_fields.items()
    }
    declared: Any = getattr(cls, "uses", ())
    if isinstance(declared, str):
        uses = declared
    elif isinstance(declared, Iterable):
        uses = ", ".join(sorted(declared)) or "no side information"
    else:
        uses = "depends on its hyperparameters"
    file = next(iter(CODES[cls].files())) if cls in CODES else inspect.getfile(cls)
    return _sections(
        f"{name_of(cls)}: {_doc(cls)}",
        f"Uses: {uses}\nDefined in: {file}",
        _block("Hyperparameters", _settings("method", cls, defaults)),
        _space(method_space(cls)),
    )


def describe_dataset(spec: DatasetSpec) -> str:
    metrics = [
        (m.name, m.description + (" (ranked)" if m.name == spec.ranking_metric else ""))
        for m in spec.metrics
    ]
    recipe = {key: value for key, value in spec.recipe if key != "rate_for_loss"}
    return _sections(
        f"{spec.id}: {spec.description}",
        _block("Parameters", _settings("dataset", type(spec.parameters), dict(spec.parameters))),
        _block("Recipe", _settings("recipe", type(spec.recipe), recipe)),
        _finetuning(spec),
        _space(recipe_space(spec, spec.recipe)),
        _block("Splits and their roles", list(spec.splits.items())),
        _block("Metrics", metrics),
        f"Sources: {', '.join(map(str, spec.sources.values())) or 'none'}\n"
        "Default seeds of `compare` and `submit`: "
        f"--data-seeds {spec.data_seeds} --train-seeds {spec.train_seeds}",
        spec.terms and f"Terms: {spec.terms}",
        spec.citation and f"Cite: {spec.citation}",
    )


def _space(space: Sequence[Dimension]) -> str:
    return _block("Ranges for the search", [(each.key, str(each)) for each in space])


def _finetuning(spec: DatasetSpec) -> str:
    changes = recipe_changes(spec.recipe, spec.finetuning) if spec.finetuning else {}
    listed = ", ".join(f"{key}={value}" for key, value in changes.items() if key != "finetune")
    return listed and f"With recipe.finetune=true: {listed}"


def _listing(names: Iterable[str], describe: Callable[[str], str]) -> str:
    rows = []
    for name in names:
        try:
            rows.append((name, describe(name)))
        except ShortbenchError as error:
            rows.append((name, f"(unusable) {error}"))
    return _plain(rows)


def _summary(cls: type[Method]) -> str:
    """Returns the first paragraph of its docstring, on one line."""
    return " ".join(_doc(cls).partition("\n\n")[0].split())


def _doc(cls: type[Method]) -> str:
    return inspect.cleandoc(cls.__doc__ or "")


def _settings(section: str, cls: type[BaseModel], values: Mapping[str, Any]) -> list[list[str]]:
    return [
        [f"{section}.{name}={value}", cls.model_fields[name].description or ""]
        for name, value in values.items()
    ]


def _block(title: str, rows: Sequence[Sequence[str]]) -> str:
    lines = _plain(rows).splitlines() or ["none"]
    return "\n  ".join([f"{title}:", *lines])


def _plain(rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def _sections(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
