"""Suites, which are several datasets with one score, and how they are found by name."""

import inspect
from types import SimpleNamespace
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from shortbench.data.registry import find_dataset, is_registered
from shortbench.data.spec import DatasetSpec, Name
from shortbench.support.errors import UsageError
from shortbench.support.plugins import Registry
from shortbench.support.records import Record


def _versioned(tasks: tuple[str, ...]) -> tuple[str, ...]:
    if not all(task.partition("@")[2].isdecimal() for task in tasks):
        raise ValueError("each task names its version, as in waterbirds@2")
    if len(set(tasks)) < len(tasks):
        raise ValueError("a task is named twice")
    return tasks


class Suite(Record):
    """Its score is the mean of its tasks' ranking metrics. Other tasks make a new version."""

    name: Name
    version: PositiveInt
    description: str = ""
    tasks: Annotated[tuple[str, ...], Field(min_length=1), AfterValidator(_versioned)]
    """Each as `dataset@version`. All ask for the same number of data seeds, or of training seeds
    where they have one data seed."""
    real: tuple[str, ...] = ()
    """The tasks whose data is real, and not made. Their mean is reported too."""
    mends: str = ""
    """What was wrong with the version before this one. That version's page quotes it."""

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"

    @model_validator(mode="after")
    def _real_ones_are_tasks(self) -> Self:
        if strays := set(self.real) - set(self.tasks):
            raise ValueError(f"{min(strays)} is in `real`, but not in `tasks`")
        return self


SEEDS = 10
"""For a benchmark on a dataset that is not a task of its suite."""

SUITES = Registry[Suite]("suite", "shortbench.suites")


def register_suite(suite: Suite) -> Suite:
    """Gives `suite` its name. A package's entry point names the module that calls this."""
    caller = inspect.stack(0)[1].frame.f_globals["__name__"]
    origin = SimpleNamespace(__module__=caller, __qualname__=suite.name)
    SUITES.add(suite.name, suite, origin, suite.version)
    return suite


def find_suite(reference: str) -> Suite:
    return SUITES.find(reference)


def seeds_of(spec: DatasetSpec) -> int:
    """Returns how many seeds a dataset has as a task of a suite."""
    return spec.data_seeds if spec.data_seeds > 1 else spec.train_seeds


def tasks_of(suite: Suite) -> list[DatasetSpec]:
    if is_registered(suite.name):
        raise UsageError(
            f"The suite {suite.name} has a dataset's name, and so its page. Rename it."
        )
    specs = [find_dataset(task).spec for task in suite.tasks]
    if len(set(map(seeds_of, specs))) > 1:
        raise UsageError(f"The tasks of {suite.id} must all ask for the same number of seeds.")
    if not all(spec.metric(spec.ranking_metric).higher_is_better for spec in specs):
        raise UsageError(f"The tasks of {suite.id} must all rank the highest score first.")
    return specs
