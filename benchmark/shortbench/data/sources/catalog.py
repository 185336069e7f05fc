"""Where each public image collection lives, on the Hub and in torchvision's folders."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Collection:
    repo: str
    revision: str
    config: str
    image_column: str
    shape: tuple[int, int, int]
    torchvision_format: Literal["idx", "cifar", "mat"]
    torchvision_folders: tuple[str, ...]

    def hub_file(self, split: str) -> str:
        return f"{self.config}/{split}-00000-of-00001.parquet"


COLLECTIONS = {
    "mnist": Collection(
        repo="ylecun/mnist",
        revision="77f3279092a1c1579b2250db8eafed0ad422088c",
        config="mnist",
        image_column="image",
        shape=(1, 28, 28),
        torchvision_format="idx",
        torchvision_folders=("MNIST/raw", "MNIST", "mnist"),
    ),
    "cifar10": Collection(
        repo="uoft-cs/cifar10",
        revision="0b2714987fa478483af9968de7c934580d0bb9a2",
        config="plain_text",
        image_column="img",
        shape=(3, 32, 32),
        torchvision_format="cifar",
        torchvision_folders=("cifar-10-batches-py",),
    ),
    "fashion_mnist": Collection(
        repo="zalando-datasets/fashion_mnist",
        revision="531be5e2ccc9dba0c201ad3ae567a4f3d16ecdd2",
        config="fashion_mnist",
        image_column="image",
        shape=(1, 28, 28),
        torchvision_format="idx",
        torchvision_folders=("FashionMNIST/raw", "FashionMNIST", "fashion_mnist"),
    ),
    "svhn": Collection(
        repo="ufldl-stanford/svhn",
        revision="f9e1717d73324ebbc1ece84267ccd80d0aca0690",
        config="cropped_digits",
        image_column="image",
        shape=(3, 32, 32),
        torchvision_format="mat",
        torchvision_folders=(".",),
    ),
}
