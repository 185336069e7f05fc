"""Tiles from several image collections, each of which predicts the label, some more simply than
others (Teney et al., 2022, appendix E)."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.random import RandomState

from shortbench.data.registry import register_dataset
from shortbench.data.sampling import integers, stream
from shortbench.data.sources.images import Images, Integers, Pixels
from shortbench.data.spec import DatasetSpec, Metric, Parameters, Role, Selection, Source
from shortbench.data.split import Split
from shortbench.models.recipe import Recipe
from shortbench.support.errors import UsageError

SIZES = {"train": 51_200, "val": 2_048, "test": 10_240}

TITLES = {"mnist": "MNIST", "svhn": "SVHN", "fashion": "Fashion-MNIST", "cifar": "CIFAR-10"}

LAYOUT = ("mnist", "cifar", "fashion", "svhn")
"""Down the left column, then down the right."""

Pools = dict[str, list[Pixels]]
"""For `train`, `val` and `test`: a block's tiles [n, side, side] of label 0, and of label 1."""


def _pinned(collection: str, classes: tuple[int, int], train: str, test: str) -> list[Source]:
    return [
        Source(collection=collection, split="train", classes=classes, fingerprint=train),
        Source(collection=collection, split="test", classes=classes, fingerprint=test),
    ]


SOURCES = {
    "mnist": _pinned(
        "mnist",
        (0, 1),
        "9b31030be120faa8fe0e4d214e463cf6e794893472e34c12625aeae58d702f11",
        "6e64d8b25225af4e1eefc6526cf09deadf74a0bca60a7ca0084d25cbb9331245",
    ),
    "cifar": _pinned(
        "cifar10",
        (1, 9),  # automobile, truck
        "50486936a30df64109b496ca625e29ab25435589fdfcd5034734d736e01be203",
        "9f0c230c1bc2783d55cf15a4a9af89282208513cab570b9e142e424fb4b9dc78",
    ),
    "fashion": _pinned(
        "fashion_mnist",
        (2, 4),  # pullover, coat
        "3042acb5e3c6bf32d9ff1ca9dd26611b07d1fff6278c54ba3630c831f3f9e25d",
        "99d4de9d180a666dfe132f2799c95a106ce32bf4faffee63ca8008050af8be83",
    ),
    "svhn": [
        Source(collection="svhn", split="train", classes=(0, 1), counts=(4_948, 13_861)),
        Source(collection="svhn", split="test", classes=(0, 1), counts=(1_744, 5_099)),
    ],
}


class CollageParameters(Parameters):
    order: Literal["ordered", "shuffled"] = "ordered"
    """ordered, or shuffled: the blocks change places from one collage to the next."""
    downsample: Literal[1, 2, 4, 8, 16, 32] = 4
    """Keep every n-th pixel. (Interpolation would blur the hard blocks away.)"""
    only_block: Literal["mnist", "svhn", "fashion", "cifar"] | None = None
    """Train on collages in which this block alone predicts the label: its upper bound."""


class TwoBlockParameters(CollageParameters):
    only_block: Literal["mnist", "cifar"] | None = None
    """Train on collages in which this block alone predicts the label: its upper bound."""


def _spec(
    name: str,
    blocks: Sequence[str],
    parameters: CollageParameters,
    fingerprints: tuple[str, ...] = (),
) -> DatasetSpec:
    def metrics(prefix: str, words: str) -> list[Metric]:
        each = [
            Metric(
                name=f"{prefix}{block}_accuracy",
                description=f"{TITLES[block]} {words}",
                splits=(prefix + block,),
            )
            for block in blocks
        ]
        worst = Metric(
            name=f"{prefix}worst_block_accuracy",
            description=f"Worst-block {words}",
            splits=tuple(prefix + block for block in blocks),
        )
        return [*each, worst]

    splits: dict[str, Role] = {"train": "train", "val": "val"}
    splits |= dict.fromkeys((f"ood_val_{block}" for block in blocks), "ood_val")
    splits |= dict.fromkeys(("id", *blocks), "test")
    return DatasetSpec(
        name=name,
        version=1,
        description=f"Collages of {', '.join(TITLES[block] for block in blocks)}: "
        "in training, every block predicts the label",
        citation="Damien Teney, Ehsan Abbasnejad, Simon Lucey and Anton van den Hengel (2022). "
        "Evading the Simplicity Bias: Training a Diverse Set of Models Discovers Solutions with "
        "Superior OOD Generalization. CVPR.",
        sources={f"{b}_{source.split}": source for b in blocks for source in SOURCES[b]},
        parameters=parameters,
        classes=("0", "1"),
        splits=splits,
        metrics=(
            Metric(name="id_accuracy", description="ID accuracy", splits=("id",)),
            *metrics("", "accuracy"),
            Metric(name="val_accuracy", description="Validation accuracy", splits=("val",)),
            *metrics("ood_val_", "validation accuracy"),
        ),
        ranking_metric="worst_block_accuracy",
        id_metric="id_accuracy",
        selections=tuple(
            Selection(
                splits=(f"ood_val_{block}", block),
                validation_metric=f"ood_val_{block}_accuracy",
                test_metric=f"{block}_accuracy",
            )
            for block in blocks
        ),
        recipe=Recipe(
            model="mlp", loss="cross_entropy", optimizer="adam", learning_rate=0.001, epochs=65
        ),
        data_seeds=5,
        train_seeds=1,
        fingerprints=fingerprints,
    )


TWO_BLOCKS = _spec(
    "collages_2block",
    ["mnist", "cifar"],
    TwoBlockParameters(),
    ("503b980c8046", "8a818a8a25ac", "742f859a1eb2", "9e597a3471f6", "8acb5cbf1800"),
)

TWO_BLOCKS_2 = TWO_BLOCKS.model_copy(
    update={
        "version": 2,
        "recipe": TWO_BLOCKS.recipe.replace(learning_rate=0.003, schedule="cosine", epochs=15),
        "data_seeds": 10,
        "fingerprints": (
            *("503b980c8046", "8a818a8a25ac", "742f859a1eb2", "9e597a3471f6", "8acb5cbf1800"),
            *("2226308ca3b1", "1e1efc3e2615", "64704042dc49", "af55d218a70c", "f1ecb120a0a8"),
        ),
        "ceiling": {"only_block": "cifar"},
        "ceiling_metric": "cifar_accuracy",
        "mends": "It has only 5 data seeds, and its 65 epochs make a search too costly.",
    }
)

TWO_BLOCKS_3 = TWO_BLOCKS_2.model_copy(
    update={
        "version": 3,
        "recipe": TWO_BLOCKS_2.recipe.replace(epochs=5),
        # ERM is best near 6e-5, where it has not yet settled on the digit alone.
        "ranges": {"learning_rate": (3e-6, 0.03)},
        "mends": "Its 15 epochs make a search in every seed too costly, and its range of rates "
        "stops short of ERM's best.",
    }
)


@register_dataset(_spec("collages", list(TITLES), CollageParameters()))
@register_dataset(TWO_BLOCKS)
@register_dataset(TWO_BLOCKS_2)
@register_dataset(TWO_BLOCKS_3)
def build_collages(
    sources: Mapping[str, Images], parameters: CollageParameters, seed: int
) -> dict[str, Split]:
    pools = {
        block: _pools(block, sources, parameters.downsample, stream(seed, block + " holdout"))
        for block in LAYOUT
        if f"{block}_train" in sources
    }

    def split(name: str, pool: str, predictive: str | None) -> tuple[str, Split]:
        tiles = {block: pools[block][pool] for block in pools}
        return name, _collages(tiles, SIZES[pool], predictive, parameters, stream(seed, name))

    return dict(
        [
            split("train", "train", parameters.only_block),
            split("val", "val", parameters.only_block),
            split("id", "test", parameters.only_block),
            *(split(f"ood_val_{block}", "val", block) for block in pools),
            *(split(block, "test", block) for block in pools),
        ]
    )


def _pools(block: str, sources: Mapping[str, Images], step: int, random: RandomState) -> Pools:
    """A tenth of each class's training images are held out for validation."""
    train, test = sources[f"{block}_train"], sources[f"{block}_test"]
    # An image that a source holds twice would otherwise land on both sides of a split.
    first_row = {train.pixels[row].tobytes(): row for row in reversed(range(len(train.labels)))}
    for image in test.pixels:
        first_row.pop(image.tobytes(), None)
    usable = list(first_row.values())

    pools: Pools = {"train": [], "val": [], "test": []}
    for label in SOURCES[block][0].classes:
        rows = random.permutation(np.intersect1d(train.rows_of(label), usable))
        if len(rows) < 10:
            raise UsageError(f"This copy of {TITLES[block]} has under 10 images of class {label}.")
        pools["val"].append(_tiles(train.pixels[rows[: len(rows) // 10]], step))
        pools["train"].append(_tiles(train.pixels[rows[len(rows) // 10 :]], step))
        pools["test"].append(_tiles(test.pixels[test.rows_of(label)], step))
    return pools


def _tiles(pixels: Pixels, step: int) -> Pixels:
    margin = (32 - pixels.shape[-1]) // 2
    padded = np.pad(pixels, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
    grey: Pixels = padded[..., ::step, ::step].mean(axis=1).round().astype(np.uint8)
    return grey


def _collages(
    tiles: Mapping[str, list[Pixels]],
    count: int,
    predictive: str | None,
    parameters: CollageParameters,
    random: RandomState,
) -> Split:
    """Only the `predictive` block follows the label; with None, all do."""
    labels = random.permutation(np.arange(count) % 2)
    classes = {
        block: labels if predictive in (None, block) else integers(random, 2, count)
        for block in tiles
    }
    blocks = np.stack([_draw(tiles[block], classes[block], random) for block in tiles], axis=1)
    if parameters.order == "shuffled":
        places = random.random_sample(blocks.shape[:2]).argsort(axis=1, kind="stable")
        blocks = np.take_along_axis(blocks, places[..., None, None], axis=1)
    side = blocks.shape[-1]
    columns = blocks.reshape(count, -1, 2 * side, side)
    images = columns.transpose(0, 2, 1, 3).reshape(count, 1, 2 * side, -1)
    return Split(images, labels, {f"{block}_class": classes[block] for block in tiles})


def _draw(tiles: Sequence[Pixels], classes: Integers, random: RandomState) -> Pixels:
    """Draws a tile of each given class, using every tile about equally often."""
    drawn = np.empty((len(classes), *tiles[0].shape[1:]), dtype=np.uint8)
    for label, pool in enumerate(tiles):
        wanted = classes == label
        rows = np.resize(random.permutation(len(pool)), wanted.sum())
        drawn[wanted] = pool[random.permutation(rows)]
    return drawn
