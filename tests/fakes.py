"""Made-up image collections, in each layout that the real ones come in."""

import gzip
import io
import pickle
import struct
import zlib

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image
from scipy.io import savemat

from shortbench.data.sources.collections import COLLECTIONS
from shortbench.data.sources.embedded import EMBEDDED
from shortbench.data.sources.images import Images, in_content_order
from shortbench.data.sources.loading import load_sources
from shortbench.support.remembering import read_again

PER_CLASS = {("mnist", "train"): 210, ("cifar10", "test"): 115}


def load_afresh(sources, copies):
    """As a new command would."""
    read_again()
    return load_sources(sources, copies)


def images(name, split):
    """Noise that is different in every image: [N, C, H, W] and labels."""
    random = np.random.RandomState(zlib.crc32(f"{name} {split}".encode()))
    counts = [PER_CLASS.get((name, split), 20) + (label == 1) * 5 for label in range(10)]
    labels = random.permutation(np.repeat(np.arange(10), counts))
    pixels = random.randint(1, 256, (len(labels), *COLLECTIONS[name].shape)).astype(np.uint8)
    if name == "mnist":
        pixels *= random.random_sample(pixels.shape) < 0.3
    return pixels, labels


def parquet(name, pixels, labels):
    def png(image):
        buffer = io.BytesIO()
        Image.fromarray(image.transpose(1, 2, 0).squeeze()).save(buffer, "PNG", compress_level=0)
        return {"bytes": buffer.getvalue(), "path": None}

    table = {COLLECTIONS[name].image_column: [png(image) for image in pixels], "label": labels}
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(table), buffer)
    return buffer.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def hub_path(root, name, split):
    return root / COLLECTIONS[name].repo / COLLECTIONS[name].hub_file(split)


def write_hub_layout(root, reorder=lambda count: slice(None)):
    for name in COLLECTIONS:
        for split in ("train", "test"):
            pixels, labels = images(name, split)
            rows = reorder(len(labels))
            write(hub_path(root, name, split), parquet(name, pixels[rows], labels[rows]))
    return root


def write_torchvision_layout(root, zipped=False):
    def idx(path, array):
        header = struct.pack(f">3x B {array.ndim}I", array.ndim, *array.shape)
        content = b"\0\0\x08" + header[3:] + array.astype(np.uint8).tobytes()
        write(path.with_suffix(".gz"), gzip.compress(content)) if zipped else write(path, content)

    for split, prefix in (("train", "train"), ("test", "t10k")):
        for name, folder in (("mnist", "MNIST"), ("fashion_mnist", "FashionMNIST")):
            pixels, labels = images(name, split)
            idx(root / folder / "raw" / f"{prefix}-images-idx3-ubyte", pixels[:, 0])
            idx(root / folder / "raw" / f"{prefix}-labels-idx1-ubyte", labels)

        pixels, labels = images("cifar10", split)
        names = [f"data_batch_{i}" for i in range(1, 6)] if split == "train" else ["test_batch"]
        for file, rows in zip(names, np.array_split(range(len(labels)), len(names)), strict=True):
            batch = {"data": pixels[rows].reshape(len(rows), -1), "labels": labels[rows].tolist()}
            write(root / "cifar-10-batches-py" / file, pickle.dumps(batch, protocol=2))

        pixels, labels = images("svhn", split)
        content = {"X": pixels.transpose(2, 3, 1, 0), "y": np.where(labels, labels, 10)[:, None]}
        savemat(root / f"{split}_32x32.mat", content)
    return root


def trial_sources():
    """The sources of digits_photos: its own digits, and noise for photographs."""
    digits = in_content_order(*EMBEDDED["sklearn_digits"](), tuple(range(10)))
    pixels, labels = images("cifar10", "train")
    return {"digits": digits, "backgrounds": Images(pixels, labels)}
