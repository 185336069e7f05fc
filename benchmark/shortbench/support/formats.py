"""Stored files: the one reader of every format version, and the writer of the newest."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ValidationError

from shortbench.support.errors import UsageError
from shortbench.support.files import json_digest
from shortbench.support.records import Record

Json = dict[str, Any]


def unchanged(content: Json) -> Json:
    """This is the step to a version whose new fields have defaults."""
    return content


class Stored(Record):
    """The content of a file. A new field makes a new `format_version`, with a step to reach it."""

    upgrades: ClassVar[Mapping[int, Callable[[Json], Json]]] = {}
    """For each version after the first, the step to it from the one before."""
    sealed_since: ClassVar[int | None] = None
    """The first version that carries a checksum of its own content."""

    format_version: int


S = TypeVar("S", bound=Stored)


class NewerFormatError(UsageError):
    """A later release wrote the file. It is not damaged, and must not be replaced."""


def to_json(record: Stored, indent: int | None = None) -> bytes:
    content = record.model_dump(mode="json")
    if record.sealed_since is not None:
        content["checksum"] = json_digest(content)
    return f"{json.dumps(content, indent=indent, ensure_ascii=False)}\n".encode()


def read_record(cls: type[S], path: Path) -> S:
    try:
        return cls.model_validate(upgraded(cls, json.loads(path.read_bytes()), path))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the top"
        raise UsageError(f"{path} does not fit its schema at {place}: {problem['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is cut short or damaged. {error}.") from None


def upgraded(cls: type[Stored], content: Any, path: Path, *, sealed: bool = True) -> Any:
    """Returns `content`, of any version so far, as the newest would hold it. Inside another record
    it is not `sealed` by itself."""
    if not isinstance(content, dict):
        return content
    version, newest = content.get("format_version", 1), len(cls.upgrades) + 1
    if type(version) is not int or version < 1:
        raise UsageError(f"{path} has the format version {version!r}. Versions count from 1.")
    if version > newest:
        raise NewerFormatError(
            f"{path} has format version {version}, which is newer than this release knows "
            f"({newest}). Upgrade shortbench."
        )
    if (
        sealed
        and cls.sealed_since is not None
        and ("checksum" in content or version >= cls.sealed_since)
    ):
        stated = content.pop("checksum", None)
        if stated != json_digest(content):
            raise UsageError(f"{path} is damaged: its checksum does not match its content.")
    try:
        for step in range(version + 1, newest + 1):
            content = cls.upgrades[step](content)
    except (KeyError, TypeError) as error:
        raise UsageError(f"{path} does not fit its schema: {error!r}.") from None
    return content | {"format_version": newest}
