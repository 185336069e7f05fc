"""Suites, which are several datasets with one score, and how they are found by name."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from shortbench.data.registry import find_dataset, is_registered
from shortbench.data.spec import DatasetSpec, Name
from shortbench.support.defaults import DEFAULT_SUITE
from shortbench.support.errors import UsageError
from shortbench.support.plugins import Registry
from shortbench.support.records import Record


def _versioned(tasks: tuple[str, ...]) -> tuple[str, ...]:
    if not all(task.partition("@")[2].isdecimal() for task in tasks):
        raise ValueError("each task names its version, as in waterbirds@2")
    if len(set(tasks)) < len(tasks):
        raise ValueError("a task is named twice")
    return tasks


class GroupSizes(Record):
    """The examples in each group of a dataset, in its first data seed."""

    train: tuple[NonNegativeInt, ...]
    test: tuple[NonNegativeInt, ...]


class Suite(Record):
    """A versioned list of datasets with one score.

    Its score is the mean of its tasks' ranking metrics. Other tasks make a new version.
    """

    name: Name
    version: PositiveInt
    description: str = ""
    tasks: Annotated[tuple[str, ...], Field(min_length=1), AfterValidator(_versioned)]
    """Each as `dataset@version`. All ask for the same number of data seeds, or of training seeds
    where they have one data seed."""
    real: tuple[str, ...] = ()
    """The tasks whose data is real, and not made. Their mean is reported too."""
    controls: Annotated[tuple[str, ...], AfterValidator(_versioned)] = ()
    """Datasets with no shortcut. What a method loses on them is reported beside its score."""
    imbalanced: bool = False
    """Whether its classes differ in size. A verdict is then given against `class_balanced` too."""
    group_sizes: dict[str, GroupSizes] = {}
    """By task. With those of all tasks, a verdict says how much mean accuracy a method loses."""
    mends: str = ""
    """What was wrong with the version before this one. That version's page quotes it."""

    @property
    def id(self) -> str:
        """Its name and version, as in `real@1`."""
        return f"{self.name}@{self.version}"

    @property
    def datasets(self) -> tuple[str, ...]:
        """The datasets of its score, and then its controls."""
        return self.tasks + self.controls

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for field in ("real", "group_sizes"):
            if strays := set(getattr(self, field)) - set(self.tasks):
                raise ValueError(f"{min(strays)} is in `{field}`, but not in `tasks`")
        if both := set(self.controls) & set(self.tasks):
            raise ValueError(f"{min(both)} is both in `tasks` and in `controls`")
        return self


SEEDS = 10
"""For a benchmark on a dataset that is not a task of its suite."""

SUITES = Registry[Suite]("suite", "shortbench.suites")


def register_suite(suite: Suite) -> Suite:
    """Registers a suite by its name. A package's entry point names the module that calls this."""
    caller = sys._getframe(1).f_globals["__name__"]
    origin = SimpleNamespace(__module__=caller, __qualname__=suite.name)
    SUITES.add(suite.name, suite, origin, suite.version)
    return suite


def find_suite(reference: str) -> Suite:
    return SUITES.find(reference)


def suite_for(datasets: Sequence[object]) -> Suite:
    """Returns the default suite, unless only the real suite has all of these datasets."""

    def has_all(suite: Suite) -> bool:
        names = {name for each in suite.datasets for name in (each, each.partition("@")[0])}
        return all(dataset in names for dataset in datasets)

    default = find_suite(DEFAULT_SUITE)
    return next(filter(has_all, [default, find_suite("real")]), default)


def seeds_of(spec: DatasetSpec) -> int:
    """Returns how many seeds a dataset has as a task of a suite."""
    return spec.data_seeds if spec.data_seeds > 1 else spec.train_seeds


def tasks_of(suite: Suite) -> list[DatasetSpec]:
    return datasets_of(suite)[: len(suite.tasks)]


def tasks_by_kind(specs: Sequence[DatasetSpec]) -> dict[str, list[str]]:
    """Returns their ids by kind of input, if they are of more than two kinds."""
    kinds: dict[str, list[str]] = {}
    for spec in specs:
        kinds.setdefault(spec.inputs, []).append(spec.id)
    return kinds if len(kinds) > 2 else {}


def controls_of(suite: Suite) -> list[DatasetSpec]:
    return datasets_of(suite)[len(suite.tasks) :]


def datasets_of(suite: Suite) -> list[DatasetSpec]:
    """Returns its tasks, and then its controls."""
    if is_registered(suite.name):
        raise UsageError(
            f"The suite {suite.name} has a dataset's name, and so its page. Rename it."
        )
    specs = [find_dataset(task).spec for task in suite.datasets]
    if len(set(map(seeds_of, specs))) > 1:
        raise UsageError(f"The tasks of {suite.id} must all ask for the same number of seeds.")
    if not all(spec.metric(spec.ranking_metric).higher_is_better for spec in specs):
        raise UsageError(f"The tasks of {suite.id} must all rank the highest score first.")
    return specs
