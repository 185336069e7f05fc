"""The base of every record, and the reading of one from a file."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from shortbench.support.errors import UsageError


class Record(BaseModel):
    """Frozen, and strict about unknown fields."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        protected_namespaces=(),
    )


R = TypeVar("R", bound=BaseModel)


def _listed(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in items]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
"""In a file that a user types: one name, or a list of them."""


def read_record(cls: type[R], path: Path) -> R:
    try:
        return cls.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        problems = {".".join(map(str, e["loc"])): e for e in error.errors()}
    if version := problems.get("format_version"):
        raise UsageError(
            f"{path} has format version {version['input']!r}, which this release does not know. "
            "Upgrade shortbench."
        )
    place, problem = next(iter(problems.items()))
    if problem["type"] == "json_invalid":
        raise UsageError(f"{path} is cut short or damaged. {problem['msg']}.")
    raise UsageError(f"{path} does not fit its schema at {place or 'the top'}: {problem['msg']}.")
