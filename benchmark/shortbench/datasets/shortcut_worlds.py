"""Digits on backgrounds that give their class away (Hidayat, 2026, section 3 and appendix A)."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import RandomState
from numpy.typing import NDArray
from pydantic import Field

from shortbench.datasets.registry import register_dataset
from shortbench.datasets.sampling import integers, stream
from shortbench.datasets.split import Split
from shortbench.schemas.recipe import Recipe
from shortbench.schemas.spec import DatasetSpec, Metric, Parameters, Selection, Source, accuracy
from shortbench.sources.images import Images, Integers, Pixels
from shortbench.support.errors import UsageError

CLASSES = 10

Masks = NDArray[np.bool_]
"""[classes, digits a class, 1, 32, 32]"""


class WorldParameters(Parameters):
    backgrounds_per_class: int = Field(default=8, ge=1)
    """N: the more backgrounds a class owns, the harder the shortcut is to learn."""
    spurious_strength: float = Field(default=1.0, ge=0, le=1)
    """The share of training digits that get a background of their own class."""
    input_mode: Literal["composite", "digit_only"] = "composite"
    """composite, or the control digit_only: white digits on black."""


_SHUFFLE_ACCURACY = accuracy("seen_shuffle", "OOD accuracy, shuffled backgrounds")
_BFR = Metric(
    name="bfr",
    description="Background-follow rate (BFR)",
    splits=("seen_shuffle",),
    target="background_class",
    higher_is_better=False,
)


def _variant(metric: Metric, name: str, description: str, **changes: object) -> Metric:
    return metric.model_copy(update={"name": name, "description": description, **changes})


MNIST_CIFAR = DatasetSpec(
    name="mnist_cifar",
    version=1,
    description="MNIST digits on CIFAR-10 backgrounds, of which each class owns a few",
    citation="Jaouad Hidayat (2026). When Do Deep Ensembles Improve Robustness to Spurious "
    "Correlations? Bachelor's thesis, TU Delft.",
    sources={
        "train_digits": Source(
            collection="mnist",
            split="train",
            classes=tuple(range(10)),
            fingerprint="09d0b7bf77c03d4b3920f5034d458bd9f99e8611d09e7d5c3145af3d15aa1f43",
        ),
        "test_digits": Source(
            collection="mnist",
            split="test",
            classes=tuple(range(10)),
            fingerprint="9130a7b33b8bf0d1e60f30a0c68d9a2a38e0fef61d305eb7591fa0496a0813cd",
        ),
        "backgrounds": Source(
            collection="cifar10",
            split="test",
            classes=tuple(range(10)),
            fingerprint="11ac1e9a89ac3121c175d5d69d81c9b7f5016b43ecb40335afbb214fb3c2d6d5",
        ),
    },
    parameters=WorldParameters(),
    classes=tuple("0123456789"),
    splits={
        "train": "train",
        "val": "val",
        "ood_val": "ood_val",
        "id": "test",
        "seen_shuffle": "test",
        "unseen_background": "test",
    },
    groups=tuple(f"{y} on {whose} background" for y in range(10) for whose in ("own", "other")),
    metrics=(
        accuracy("id", "ID accuracy"),
        _SHUFFLE_ACCURACY,
        accuracy("unseen_background", "OOD accuracy, unseen backgrounds"),
        _BFR,
        _variant(
            _SHUFFLE_ACCURACY,
            "conflict_accuracy",
            "Accuracy in conflict",
            where="conflict",
            headline=False,
        ),
        _variant(_BFR, "conflict_bfr", "BFR in conflict", where="conflict", headline=False),
        _variant(_BFR, "member_bfr", "Members' mean BFR", of_members=True),
        accuracy("val", "Validation accuracy"),
        accuracy("ood_val", "Validation accuracy, shuffled backgrounds"),
        _variant(_BFR, "ood_val_bfr", "Validation BFR", splits=("ood_val",)),
    ),
    ranking_metric="seen_shuffle_accuracy",
    id_metric="id_accuracy",
    selections=(
        Selection(
            splits=("val", "ood_val", "id", "seen_shuffle", "unseen_background"),
            validation_metric="ood_val_accuracy",
            test_metric="seen_shuffle_accuracy",
        ),
    ),
    recipe=Recipe(
        model="lenet",
        loss="mse",
        optimizer="sgd",
        learning_rate=1.0,
        rate_for_loss={"mse": 1.0, "cross_entropy": 0.1},  # at 1.0 cross-entropy stays at chance
        epochs=30,
    ),
    data_seeds=5,
    train_seeds=4,
    fingerprints=("b78b49808683", "8d9656d817a7", "1cbd98200f7b", "f00b8257bb24", "a4ea0d62a124"),
)

MNIST_CIFAR_SMALL = MNIST_CIFAR.model_copy(
    update={
        "name": "mnist_cifar_small",
        "description": "mnist_cifar with 1,000 training digits a class and 10 epochs",
        "recipe": MNIST_CIFAR.recipe.replace(epochs=10),
        "train_seeds": 2,
        "fingerprints": (
            "747eb9dc31c5",
            "211c4afcc481",
            "bcfb59d176d2",
            "c66a4c5aebb3",
            "96514e564f91",
        ),
    }
)

MNIST_CIFAR_PARTIAL = MNIST_CIFAR_SMALL.model_copy(
    update={
        "name": "mnist_cifar_partial",
        "description": "mnist_cifar_small with 5% of its digits on another class's background",
        "parameters": WorldParameters(spurious_strength=0.95),
        "fingerprints": (
            "855e65d4f46c",
            "a938fe474333",
            "29b725a73e53",
            "0946fef8478e",
            "8f3745cc89f9",
        ),
    }
)

DIGITS_PHOTOS = MNIST_CIFAR.model_copy(
    update={
        "name": "digits_photos",
        "description": "A small world of scikit-learn's digits and photographs: no download",
        # Not pinned, since JPEG decoders differ.
        "sources": {
            "digits": Source(collection="sklearn_digits", split="all", classes=tuple(range(10))),
            "backgrounds": Source(collection="sklearn_photos", split="all", classes=(0,)),
        },
        "parameters": WorldParameters(backgrounds_per_class=4),
        "recipe": MNIST_CIFAR.recipe.replace(epochs=12),
        "data_seeds": 3,
        "train_seeds": 1,
        "fingerprints": (),
    }
)


_STABLE = Recipe(
    model="lenet",
    loss="cross_entropy",
    optimizer="adam",
    learning_rate=0.003,
    schedule="cosine",
    epochs=10,
)
_VERSION_2 = {
    "version": 2,
    "recipe": _STABLE,
    "data_seeds": 10,
    "train_seeds": 1,
    "ceiling": {"spurious_strength": 1 / CLASSES},
    "mends": "Its recipe, SGD at a constant rate of 1.0, is chaotic and kills some runs, and it "
    "has too few data seeds. So its intervals are too wide to rank most methods.",
}

MNIST_CIFAR_SMALL_2 = MNIST_CIFAR_SMALL.model_copy(
    update=_VERSION_2
    | {
        "fingerprints": (
            *("747eb9dc31c5", "211c4afcc481", "bcfb59d176d2", "c66a4c5aebb3", "96514e564f91"),
            *("4030b5617fc1", "024116af48d4", "f4b69da79494", "8e17053b2201", "ffd3269fe8fc"),
        )
    }
)

_WORST_GROUP = Metric(
    name="worst_group_accuracy",
    description="Worst-group accuracy, shuffled backgrounds",
    splits=("seen_shuffle",),
    groups=tuple(range(2 * CLASSES)),
)

MNIST_CIFAR_PARTIAL_2 = MNIST_CIFAR_PARTIAL.model_copy(
    update={
        **_VERSION_2,
        "description": "mnist_cifar_small with 2 backgrounds a class, and 2% of its digits on "
        "another class's",
        "parameters": WorldParameters(backgrounds_per_class=2, spurious_strength=0.98),
        "metrics": (*MNIST_CIFAR.metrics, _WORST_GROUP),
        "fingerprints": (
            *("3226001e280c", "5ce48c1e4a4c", "d8d27d334869", "d8c3a0e8439e", "2c20206327c5"),
            *("079571a8d3ee", "4a3afcf98050", "c81017d1aac9", "156179c247da", "82368c23ec4f"),
        ),
        "mends": f"{_VERSION_2['mends']} Its shortcut is also so weak that ERM nearly ignores it.",
    }
)

DIGITS_PHOTOS_2 = DIGITS_PHOTOS.model_copy(
    update=_VERSION_2 | {"recipe": _STABLE.replace(batch_size=128, epochs=12)}
)


@register_dataset(MNIST_CIFAR)
def build_mnist_cifar(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    return _mnist_world(sources, parameters, seed, train_per_class=None)


@register_dataset(MNIST_CIFAR_SMALL)
@register_dataset(MNIST_CIFAR_SMALL_2)
@register_dataset(MNIST_CIFAR_PARTIAL)
@register_dataset(MNIST_CIFAR_PARTIAL_2)
def build_mnist_cifar_small(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    return _mnist_world(sources, parameters, seed, train_per_class=1000)


@register_dataset(DIGITS_PHOTOS)
@register_dataset(DIGITS_PHOTOS_2)
def build_digits_photos(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    digits = _balanced(sources["digits"], stream(seed, "digits"))
    test, val, train = np.split(digits, [35, 50], axis=1)
    shifts = stream(seed, "shifts")
    masks = [_enlarged(part, 3, shifts) for part in (train, val, test)]
    return _World(sources["backgrounds"].pixels, 40, parameters, seed).splits(*masks)


def _mnist_world(
    sources: Mapping[str, Images],
    parameters: WorldParameters,
    seed: int,
    train_per_class: int | None,
) -> dict[str, Split]:
    digits, test = (_balanced(sources[k], stream(seed, k)) for k in ("train_digits", "test_digits"))
    if digits.shape[1] <= 200:
        raise UsageError("This copy of MNIST is too small: validation takes 200 digits a class.")
    val, train = digits[:, :200], digits[:, 200:][:, :train_per_class]
    masks = [np.pad(part > 0, [(0, 0)] * 3 + [(2, 2)] * 2) for part in (train, val, test)]
    return _World(sources["backgrounds"].pixels, 1000, parameters, seed).splits(*masks)


def _balanced(digits: Images, random: RandomState) -> Pixels:
    """[classes, n, 1, H, W], with n random digits of each class: all that the rarest has."""
    rows = [random.permutation(digits.rows_of(label)) for label in range(CLASSES)]
    rarest = min(map(len, rows))
    return np.stack([digits.pixels[of_class[:rarest]] for of_class in rows])


def _enlarged(digits: Pixels, copies: int, random: RandomState) -> Masks:
    """Masks of 8×8 digits at three times the size, each at `copies` random places."""
    blocks = digits.repeat(copies, axis=1).repeat(3, axis=-2).repeat(3, axis=-1)
    padded = np.pad(blocks.astype(np.int64), [(0, 0)] * 3 + [(7, 7)] * 2)
    # A 3×3 box filter over 3×3 blocks is bilinear interpolation, in exact arithmetic.
    ink = sliding_window_view(padded, (3, 3), axis=(-2, -1)).sum(axis=(-2, -1)) > 9 * 7
    masks = np.empty((*blocks.shape[:3], 32, 32), dtype=np.bool_)
    for index in np.ndindex(blocks.shape[:2]):
        top, left = integers(random, 5, 2)
        masks[index] = ink[index][:, top : top + 32, left : left + 32]
    return masks


class _World:
    """Backgrounds dealt out to the classes, and a pool that training never sees."""

    def __init__(self, photos: Pixels, unseen: int, parameters: WorldParameters, seed: int) -> None:
        per_class, most = parameters.backgrounds_per_class, max(len(photos) - unseen, 0) // CLASSES
        if per_class > most:
            raise UsageError(
                f"dataset.backgrounds_per_class can be at most {most} here, not {per_class}: "
                f"there are {len(photos):,} backgrounds, and {unseen:,} of them stay unseen."
            )
        order = stream(seed, "backgrounds").permutation(len(photos))
        self._photos, self._parameters, self._seed = photos, parameters, seed
        self._unseen = order[:unseen]
        # Dealt in rounds, so that a class keeps its backgrounds when N grows.
        self._owned = order[unseen:][: CLASSES * per_class].reshape(per_class, CLASSES).T

    def splits(self, train: Masks, val: Masks, test: Masks) -> dict[str, Split]:
        return {
            "train": self._split("train", train, "correlated"),
            "val": self._split("val", val, "correlated"),
            "ood_val": self._split("ood_val", val, "shuffled"),
            "id": self._split("id", test, "correlated"),
            "seen_shuffle": self._split("seen_shuffle", test, "shuffled"),
            "unseen_background": self._split("unseen_background", test, "unseen"),
        }

    def _split(
        self, name: str, masks: Masks, pairing: Literal["correlated", "shuffled", "unseen"]
    ) -> Split:
        random = stream(self._seed, name)
        labels = np.arange(CLASSES).repeat(masks.shape[1])
        count = len(labels)
        if pairing == "unseen":
            owner = np.full(count, -1)
            background = self._unseen[integers(random, len(self._unseen), count)]
        else:
            owner = (labels + self._offsets(pairing, masks.shape[1], random)) % CLASSES
            background = self._owned[owner, integers(random, self._owned.shape[1], count)]

        order = random.permutation(count)  # a row's position must say nothing of its label
        labels, owner, background = labels[order], owner[order], background[order]
        ink = masks.reshape(count, 1, 32, 32)[order]
        if self._parameters.input_mode == "digit_only":
            images = ink.repeat(3, axis=1) * np.uint8(255)
        else:
            images = self._photos[background]
            images *= ~ink
        conflict = owner != labels
        metadata = {
            "background": background,
            "background_class": owner,
            "conflict": conflict,
            "group": 2 * labels + conflict,
        }
        return Split(images, labels, metadata)

    def _offsets(self, pairing: str, per_class: int, random: RandomState) -> Integers:
        """For digits in order of class: how many classes further on their background's owner is."""
        if pairing == "shuffled":  # each offset equally often, so that exactly a tenth agree
            return np.arange(CLASSES * per_class) % CLASSES
        offsets = 1 + integers(random, CLASSES - 1, CLASSES * per_class).reshape(CLASSES, -1)
        offsets[:, : round(self._parameters.spurious_strength * per_class)] = 0
        return offsets.ravel()
