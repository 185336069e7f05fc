"""The specs of the shortcut worlds, in all their versions."""

from collections.abc import Mapping

from shortbench.data.conventions import group_names
from shortbench.data.registry import register_dataset
from shortbench.data.sources.images import Images
from shortbench.data.spec import DatasetSpec, Metric, Selection, Source, accuracy
from shortbench.data.split import Split
from shortbench.datasets.world_building import (
    CLASSES,
    WorldParameters,
    digits_on_photos,
    mnist_on_cifar,
)
from shortbench.models.recipe import Recipe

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

_OWNERS = (*(f"background of {owner}" for owner in range(CLASSES)), "unseen background")
"""The last is the value -1, which only the split `unseen_background` has."""

MNIST_CIFAR_PARTIAL_3 = MNIST_CIFAR_PARTIAL_2.model_copy(
    update={
        "version": 3,
        "attributes": {"background_class": _OWNERS},
        "groups": group_names(MNIST_CIFAR.classes, {"background_class": _OWNERS}),
        "metrics": (
            *MNIST_CIFAR.metrics,
            _WORST_GROUP.model_copy(update={"groups": tuple(range(CLASSES * len(_OWNERS)))}),
        ),
        "recipe": _STABLE.replace(learning_rate=0.02, batch_size=128, epochs=6),
        "ranges": {"learning_rate": (0.005, 0.1)},
        "fingerprints": (
            *("7440442c69c6", "74b70fa57c1f", "e7180c24c4dc", "c2fd836b0a67", "5736c044b67b"),
            *("8f465d7e4dfb", "eb50e41fc0ee", "91a8a0f9a8f2", "fd30c190034b", "b99e463cc499"),
        ),
        "mends": "Its rate is far under ERM's best, so that any method gains by taking larger "
        "steps, and its groups do not say whose background a digit is on.",
    }
)

DIGITS_PHOTOS_2 = DIGITS_PHOTOS.model_copy(
    update=_VERSION_2 | {"recipe": _STABLE.replace(batch_size=128, epochs=12)}
)


@register_dataset(MNIST_CIFAR)
def build_mnist_cifar(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    return mnist_on_cifar(sources, parameters, seed, train_per_class=None)


@register_dataset(MNIST_CIFAR_SMALL)
@register_dataset(MNIST_CIFAR_SMALL_2)
@register_dataset(MNIST_CIFAR_PARTIAL)
@register_dataset(MNIST_CIFAR_PARTIAL_2)
def build_mnist_cifar_small(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    return mnist_on_cifar(sources, parameters, seed, train_per_class=1000)


@register_dataset(MNIST_CIFAR_PARTIAL_3)
def build_with_background_groups(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    splits = build_mnist_cifar_small(sources, parameters, seed)
    for split in splits.values():
        owner = split.metadata["background_class"] % len(_OWNERS)
        split.metadata["group"] = len(_OWNERS) * split.labels + owner
    return splits


@register_dataset(DIGITS_PHOTOS)
@register_dataset(DIGITS_PHOTOS_2)
def build_digits_photos(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    return digits_on_photos(sources, parameters, seed)
