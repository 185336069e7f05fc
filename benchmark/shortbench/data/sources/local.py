"""Finding a collection in a folder of local copies."""

from collections.abc import Iterator
from pathlib import Path

from shortbench.data.sources.catalog import Collection
from shortbench.support.errors import UsageError

OR_COPIES = ", or name local copies: --sources DIR for one command, SHORTBENCH_SOURCES for all."


def find(root: Path, collection: Collection, split: str) -> list[Path]:
    """The files of one split, in the Hub's layout or else in torchvision's."""
    for folder in hub_folders(root, collection.repo, collection.revision):
        if shards := sorted((folder / collection.config).glob(f"{split}-*.parquet")):
            return shards
    names = _torchvision_names(collection, split)
    for folder in _torchvision_folders(root, collection):
        files = [_plain_or_gzipped(folder / name) for name in names]
        if all(file.is_file() for file in files):
            return files
    raise UsageError(
        f"{root} has no copy of the {split} split of {collection.repo}. Expected "
        f"{collection.repo}/{collection.hub_file(split)} or torchvision's "
        f"{Path(collection.torchvision_folders[0], names[0])}. Add it, or leave out --sources "
        "and SHORTBENCH_SOURCES to download from the Hub."
    )


def hub_folders(root: Path, repo: str, revision: str) -> Iterator[Path]:
    owner, name = repo.split("/")
    yield root / owner / name
    yield root / name  # a git clone
    yield root / f"datasets--{owner}--{name}" / "snapshots" / revision  # a Hub cache


def _torchvision_folders(root: Path, collection: Collection) -> Iterator[Path]:
    """Many people give each dataset a root of its own, so look one level down as well."""
    for parent in (root, *sorted(root.glob("*/"))):
        for folder in collection.torchvision_folders:
            yield parent / folder


def _torchvision_names(collection: Collection, split: str) -> list[str]:
    match collection.torchvision_format:
        case "idx":
            prefix = "train" if split == "train" else "t10k"
            return [f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"]
        case "cifar":
            return [f"data_batch_{i}" for i in range(1, 6)] if split == "train" else ["test_batch"]
        case "mat":
            return [f"{split}_32x32.mat"]


def _plain_or_gzipped(file: Path) -> Path:
    return file if file.is_file() else file.with_name(f"{file.name}.gz")
