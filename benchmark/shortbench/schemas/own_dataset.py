"""The TOML file that describes a user's own images."""

from typing import Any, Literal

from pydantic import PositiveInt

from shortbench.schemas.base import Names, Record
from shortbench.schemas.formats import Stored
from shortbench.schemas.spec import Name


class Columns(Record):
    image: str | None = None
    """Left out: `file_name` in a CSV file, and `image` in Parquet files."""
    label: str = "label"
    group: Names = ()
    """A group is a combination of these columns' values."""
    split: str = "split"


class SplitValues(Record):
    """For each role, the values of the split column that have it."""

    train: Names = ("train",)
    val: Names = ("val", "valid", "validation")
    ood_val: Names = ("ood_val",)
    test: Names = ("test",)
    ignore: Names = ()


class OwnDatasetFile(Stored):
    format_version: Literal[1] = 1
    name: Name
    version: PositiveInt = 1
    description: str = "Your own images"
    images: str
    """A folder, from the TOML file's own, or hf://owner/name[@revision]."""
    metadata: str | None = None
    """A CSV file. Left out: metadata.csv in `images`, or else Parquet files, or else `folders`."""
    folders: Names = ("split", "label")
    """The columns that the folders above an image give."""
    columns: Columns = Columns()
    splits: SplitValues = SplitValues()
    recipe: dict[str, Any] = {}
    """Changes to the recipe for frozen features."""
    finetuning: dict[str, Any] = {}
    """Changes to the recipe for fine-tuning."""
