"""A suite: several tasks, and one score."""

from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from shortbench.schemas.base import Record
from shortbench.schemas.spec import Name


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
