"""The recipes for fine-tuning, each with its source. docs/finetuning.md has the departures."""

from shortbench.models.backbones.from_sentence_transformers import DEFAULT_ENCODER
from shortbench.models.recipe import Recipe

_CLASSIC_RESNET = "resnet50.tv_in1k"
"""torchvision's first weights, for which the papers chose their rates. timm's newer ones are
several times as large, and those rates barely move them."""

PHOTOS = Recipe(
    model="linear",
    backbone=_CLASSIC_RESNET,
    finetune=True,
    loss="cross_entropy",
    optimizer="adam",
    learning_rate=4e-5,
    batch_size=32,
    epochs=20,
    augment=True,
    choose_epoch=True,
)
"""Teney et al. (2022), appendix E, after Gulrajani and Lopez-Paz (2021)."""

WATERBIRDS = PHOTOS.replace(
    crop="stretched",
    optimizer="sgd",
    learning_rate=1e-3,
    weight_decay=1e-4,
    batch_size=128,
    epochs=300,
    augment=False,
)
CELEBA = WATERBIRDS.replace(crop="square", learning_rate=1e-4, epochs=50)
"""Both are from Sagawa et al. (2020)."""
SGD_RANGES = {"learning_rate": (1e-5, 3e-3), "weight_decay": (1e-5, 1.0)}
"""They reach the low rates and strong decays that Group DRO's and JTT's authors chose."""

CIVILCOMMENTS = Recipe(
    model="linear",
    backbone="google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594",
    finetune=True,
    input_size=300,
    loss="cross_entropy",
    optimizer="adamw",
    learning_rate=1e-5,
    schedule="linear",
    weight_decay=0.01,
    clip=1.0,
    batch_size=16,
    epochs=5,
    choose_epoch=True,
)
"""Koh et al. (2021), in the WILDS package."""

TEXTS = CIVILCOMMENTS.replace(
    backbone=DEFAULT_ENCODER, input_size=None, learning_rate=5e-5, batch_size=32, epochs=3
)
"""For a small encoder, from the values that Devlin et al. (2019) recommend, appendix A.3."""

SMALL_PHOTOS = PHOTOS.replace(
    backbone="mobilenetv3_small_100.lamb_in1k",
    input_size=64,
    learning_rate=1e-3,
    schedule="cosine",
    batch_size=64,
    epochs=3,
    augment=False,
)
"""One that a CPU can run. On `utkface`'s validation data, its rate beat 0.003."""
