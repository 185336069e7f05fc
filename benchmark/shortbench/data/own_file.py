"""The TOML file that describes a user's own images."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PositiveFloat, PositiveInt

from shortbench.data.spec import Name
from shortbench.support.formats import Stored
from shortbench.support.records import Names, Record
from shortbench.support.spreadsheets import UTF_8


class Columns(Record):
    image: str | None = None
    """Left out: `file_name` in a CSV file, and `image` in Parquet files."""
    label: str = "label"
    group: Names = ()
    """A group is a combination of these columns' values."""
    split: str = "split"


class SplitValues(Record):
    """For each role, the values of the split column that have it."""

    train: Names = ("train", "training")
    val: Names = ("val", "valid", "validation", "dev")
    ood_val: Names = ("ood_val",)
    test: Names = ("test", "testing", "eval", "evaluation")
    ignore: Names = ()


class Metadata(Record):
    file: str
    header: Names = ()
    """The names of its columns, if it has none of its own."""


def _as_tables(value: Any) -> Any:
    entries = value if isinstance(value, list) else [value]
    return [{"file": entry} if isinstance(entry, str) else entry for entry in entries]


def _known_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except LookupError:
        raise ValueError("use one of Python's names, such as cp1250 or shift_jis") from None
    return name


class OwnDatasetFile(Stored):
    format_version: Literal[1] = 1
    name: Name
    version: PositiveInt = 1
    description: str = "Your own images"
    images: str
    """A folder, from the TOML file's own, or hf://owner/name[@revision]."""
    metadata: Annotated[tuple[Metadata, ...], BeforeValidator(_as_tables)] = ()
    """A table, or several that are joined on the image's column. Left out: the metadata files in
    `images`, or else Parquet files, or else `folders`."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = UTF_8
    """Of those tables."""
    white: PositiveFloat | None = None
    """The value of white in grey images of more than 8 bits."""
    folders: Names = ("split", "label")
    """The columns that the folders above an image give."""
    columns: Columns = Columns()
    splits: SplitValues = SplitValues()
    names: dict[str, dict[str, str]] = {}
    """For a column, what its values stand for."""
    recipe: dict[str, Any] = {}
    """Changes to the recipe for frozen features."""
    finetuning: dict[str, Any] = {}
    """Changes to the recipe for fine-tuning."""
