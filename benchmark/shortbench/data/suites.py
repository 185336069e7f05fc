"""Suites, which are several datasets with one score, and how they are found by name."""

import inspect
from types import SimpleNamespace
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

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

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"


SUITES = Registry[Suite]("suite", "shortbench.suites")


def register_suite(suite: Suite) -> Suite:
    """Gives `suite` its name. A package's entry point names the module that calls this."""
    caller = inspect.stack(0)[1].frame.f_globals["__name__"]
    origin = SimpleNamespace(__module__=caller, __qualname__=suite.name)
    SUITES.add(suite.name, suite, origin, suite.version)
    return suite


def find_suite(reference: str) -> Suite:
    return SUITES.find(reference)


def tasks_of(suite: Suite) -> list[DatasetSpec]:
    if is_registered(suite.name):
        raise UsageError(
            f"The suite {suite.name} has a dataset's name, and so its page. Rename it."
        )
    specs = [find_dataset(task).spec for task in suite.tasks]
    if len({spec.data_seeds if spec.data_seeds > 1 else spec.train_seeds for spec in specs}) > 1:
        raise UsageError(f"The tasks of {suite.id} must all ask for the same number of seeds.")
    if not all(spec.metric(spec.ranking_metric).higher_is_better for spec in specs):
        raise UsageError(f"The tasks of {suite.id} must all rank the highest score first.")
    return specs
