"""The public collections of small images, as the Hub has them and as torchvision does."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from shortbench.data.sources.images import Integers, Pixels
from shortbench.data.sources.parquet import pixels_of, read_parquet
from shortbench.support import hub
from shortbench.support.errors import UnreadableError, UsageError


@dataclass(frozen=True)
class Collection:
    repo: str
    revision: str
    config: str
    image_column: str
    shape: tuple[int, int, int]
    torchvision_folders: Sequence[str]
    torchvision_files: Mapping[str, Sequence[str]]
    """For each split."""
    read_torchvision: Callable[[Sequence[Path]], tuple[Pixels, Integers]]

    def hub_file(self, split: str) -> str:
        return f"{self.config}/{split}-00000-of-00001.parquet"

    def find(self, root: Path, split: str) -> list[Path]:
        """Returns the files of one split in a folder of local copies."""
        for folder in hub.local_copies(root, self.repo, self.revision):
            if shards := sorted((folder / self.config).glob(f"{split}-*.parquet")):
                return shards
        names = self.torchvision_files.get(split, [split])
        for parent in (root, *sorted(root.glob("*/"))):  # many give each dataset its own root
            for subfolder in self.torchvision_folders:
                files = [_plain_or_gzipped(parent / subfolder / name) for name in names]
                if all(file.is_file() for file in files):
                    return files
        raise UsageError(
            f"{root} has no copy of the {split} split of {self.repo}. Expected "
            f"{self.repo}/{self.hub_file(split)} or torchvision's "
            f"{Path(self.torchvision_folders[0], names[0])}. Add it, or leave out --sources "
            "and SHORTBENCH_SOURCES to download from the Hub."
        )

    def read(self, files: Sequence[Path]) -> tuple[Pixels, Integers]:
        """Returns their images [N, C, H, W] and labels."""
        reader = self._read_parquet if files[0].suffix == ".parquet" else self.read_torchvision
        try:
            pixels, labels = reader(files)
            if pixels.shape != (len(labels), *self.shape):
                raise ValueError(f"{len(labels)} labels for images of shape {pixels.shape}")
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # each decoder has its own ways to reject damaged bytes
            raise UnreadableError(
                f"Cannot read {', '.join(map(str, files))}: it is damaged or holds something else "
                f"({str(error).strip().rstrip('.')}). Replace it, or in a clone run `git lfs pull`."
            ) from error
        return pixels, labels.astype(np.int64)

    def _read_parquet(self, files: Sequence[Path]) -> tuple[Pixels, Integers]:
        pixels, labels = [], []
        for rows in map(read_parquet, files):
            if missing := {self.image_column, "label"} - set(rows.column_names):
                raise ValueError(f"no column {min(missing)!r}, only {rows.column_names}")
            mode = "L" if self.shape[0] == 1 else "RGB"
            pixels.append(pixels_of(rows, self.image_column, self.repo, mode))
            labels.append(rows.data["label"].to_numpy())
        return np.concatenate(pixels), np.concatenate(labels)


def _plain_or_gzipped(file: Path) -> Path:
    return file if file.is_file() else file.with_name(f"{file.name}.gz")


def _read_idx(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    from torchvision.datasets.mnist import read_image_file, read_label_file
    from torchvision.datasets.utils import extract_archive

    with TemporaryDirectory() as folder:
        images, labels = (
            extract_archive(file, folder) if file.suffix == ".gz" else file for file in files
        )
        return read_image_file(images)[:, None].numpy(), read_label_file(labels).numpy()


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10 comes pickled. Unlike torchvision's reader, this takes any copy and runs no code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype"), ("_codecs", "encode")):
            return super().find_class(module, name)
        if module.startswith("numpy.") and name == "_reconstruct":
            return np.empty(0).__reduce__()[0]  # it moved between NumPy 1 and 2
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which CIFAR-10 does not")


def _read_cifar(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    batches = []
    for path in files:
        with path.open("rb") as file:
            batches.append(_ArraysOnly(file, encoding="latin1").load())
    pixels = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
    return pixels, np.concatenate([batch["labels"] for batch in batches])


def _read_svhn(files: Sequence[Path]) -> tuple[Pixels, Integers]:
    from scipy.io import loadmat

    content = loadmat(files[0])
    return content["X"].transpose(3, 2, 0, 1), content["y"].ravel() % 10  # digit 0 is stored as 10


_IDX_FILES = {
    "train": ["train-images-idx3-ubyte", "train-labels-idx1-ubyte"],
    "test": ["t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"],
}

COLLECTIONS = {
    "mnist": Collection(
        repo="ylecun/mnist",
        revision="77f3279092a1c1579b2250db8eafed0ad422088c",
        config="mnist",
        image_column="image",
        shape=(1, 28, 28),
        torchvision_files=_IDX_FILES,
        read_torchvision=_read_idx,
        torchvision_folders=("MNIST/raw", "MNIST", "mnist"),
    ),
    "cifar10": Collection(
        repo="uoft-cs/cifar10",
        revision="0b2714987fa478483af9968de7c934580d0bb9a2",
        config="plain_text",
        image_column="img",
        shape=(3, 32, 32),
        torchvision_files={
            "train": [f"data_batch_{number}" for number in range(1, 6)],
            "test": ["test_batch"],
        },
        read_torchvision=_read_cifar,
        torchvision_folders=("cifar-10-batches-py",),
    ),
    "fashion_mnist": Collection(
        repo="zalando-datasets/fashion_mnist",
        revision="531be5e2ccc9dba0c201ad3ae567a4f3d16ecdd2",
        config="fashion_mnist",
        image_column="image",
        shape=(1, 28, 28),
        torchvision_files=_IDX_FILES,
        read_torchvision=_read_idx,
        torchvision_folders=("FashionMNIST/raw", "FashionMNIST", "fashion_mnist"),
    ),
    "svhn": Collection(
        repo="ufldl-stanford/svhn",
        revision="f9e1717d73324ebbc1ece84267ccd80d0aca0690",
        config="cropped_digits",
        image_column="image",
        shape=(3, 32, 32),
        torchvision_files={split: [f"{split}_32x32.mat"] for split in ("train", "test", "extra")},
        read_torchvision=_read_svhn,
        torchvision_folders=(".",),
    ),
}
