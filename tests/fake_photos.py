"""Made-up photographs, in each layout that the real ones come in."""

import io
import itertools
import re
import tarfile
import zlib

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from fakes import write
from shortbench.data.sources.albums import ALBUMS, BAR_CLASSES, PACS_CLASSES, PACS_DOMAINS

BACKBONE = "test_resnet.r160_in1k"
"""Tiny. The fixture `offline_backbones` makes its weights up."""


def photo(label, *identity):
    """Noise around a colour that depends on the label."""
    random = np.random.RandomState(zlib.crc32(repr((label, identity)).encode()))
    colour = [200 * (label >> bit & 1) for bit in range(3)]
    buffer = io.BytesIO()
    pixels = random.randint(50, size=(12, 16, 3)) + colour
    Image.fromarray(pixels.astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def write_parquet(path, rows):
    buffer = io.BytesIO()
    rows = [row | {"image": {"bytes": row["image"], "path": None}} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer)
    write(path, buffer.getvalue())


PACS = [
    {"image": photo(label, domain, n), "domain": domain, "label": label}
    for domain, label, n in itertools.product(PACS_DOMAINS, range(7), range(2))
]
BIRDS = {
    split: [
        {"image": photo(label, split, place, n), "label": label, "place": place}
        for label, place in itertools.product((0, 1), (0, 1))
        for n in range(2 + 3 * (split == "train" and label == place))
    ]
    for split in ("train", "validation", "test")
}


FACES = {
    f"{age}_{gender}_{n % 5}_2017{n:013}.jpg.chip.jpg": photo(int(age >= 40), age, gender, n)
    for age, gender in itertools.product((20, 29, 30, 40, 90), (0, 1))
    for n in range(6 + 2 * (gender == (age < 40)))
}
CELEBRITIES = [
    {"image": photo(blond, split, male, n), "Blond_Hair": blond, "Male": male, "split": split}
    for split, blond, male in itertools.product(range(3), (False, True), (False, True))
    for n in range(2 + (split == 0))
]


def write_celeba(root):
    attributes, partition = [str(len(CELEBRITIES)), "Bald Blond_Hair Male "], []
    for number, row in enumerate(CELEBRITIES, 1):
        write(root / f"img_align_celeba/{number:06}.jpg", row["image"])
        attributes.append(
            f"{number:06}.jpg -1 {2 * row['Blond_Hair'] - 1:2} {2 * row['Male'] - 1:2}"
        )
        partition.append(f"{number:06}.jpg {row['split']}")
    write(root / "list_attr_celeba.txt", "\r\n".join(attributes).encode())
    write(root / "list_eval_partition.txt", "\n".join(partition).encode())


def write_original_layouts(root):
    write_celeba(root / "celeba")
    for name, content in FACES.items():
        write(root / "UTKFace" / name, content)
    for split, count in (("train", 3), ("test", 1)):
        for (label, name), n in itertools.product(enumerate(BAR_CLASSES), range(count)):
            write(root / "BAR" / split / f"{name}_{n}.jpg", photo(label, split, n))
    for number, row in enumerate(PACS):  # file names repeat across classes
        folder = root / "PACS/kfold" / row["domain"] / PACS_CLASSES[row["label"]]
        write(folder / f"pic_{number % 2}.png", row["image"])
    birds, lines = root / "waterbird_complete95_forest2water2", []
    for split, rows in enumerate(BIRDS.values()):
        for row in rows:
            name = f"00{row['label']}.Bird/{len(lines)}.jpg"
            write(birds / name, row["image"])
            lines.append(
                f"{len(lines)},{name},{row['label']},{split},{row['place']},/o/ocean/1.jpg"
            )
    header = "img_id,img_filename,y,split,place,place_filename"
    write(birds / "metadata.csv", "\n".join([header, *lines]).encode())
    return root


def write_hub_layouts(root):
    write_parquet(root / "flwrlabs/pacs/data/train-00000-of-00001.parquet", PACS[::-1])
    for split, rows in BIRDS.items():
        write_parquet(root / f"grodino/waterbirds/data/{split}-00000-of-00001.parquet", rows[::-1])
    for file in ALBUMS["celeba"].hub_files:
        split, shard, shards = re.search(r"/(\w+)-(\d+)-of-(\d+)", file).groups()
        rows = [row for row in CELEBRITIES if ("train", "valid", "test")[row["split"]] == split]
        table = pyarrow.Table.from_pylist(
            [row | {"image": {"bytes": row["image"], "path": None}} for row in rows]
        )
        part = table.drop_columns("split").filter(np.arange(len(rows)) % int(shards) == int(shard))
        pyarrow.parquet.write_table(part, write(root / "flwrlabs/celeba" / file, b""))
    with tarfile.open(write(root / "py97/UTKFace-Cropped/UTKFace.tar.gz", b""), "w:gz") as archive:
        for name, content in FACES.items():
            member = tarfile.TarInfo(f"UTKFace/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return root
