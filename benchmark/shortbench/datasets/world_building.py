"""Digits on backgrounds that give their class away (Hidayat, 2026, section 3 and appendix A)."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from pydantic import Field

from shortbench.data.sampling import integers, stream
from shortbench.data.sources.images import Images, Integers, Pixels
from shortbench.data.spec import Parameters
from shortbench.data.split import Split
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


def digits_on_photos(
    sources: Mapping[str, Images], parameters: WorldParameters, seed: int
) -> dict[str, Split]:
    digits = _balanced(sources["digits"], stream(seed, "digits"))
    test, val, train = np.split(digits, [35, 50], axis=1)
    shifts = stream(seed, "shifts")
    masks = [_enlarged(part, 3, shifts) for part in (train, val, test)]
    return _World(sources["backgrounds"].pixels, 40, parameters, seed).splits(*masks)


def mnist_on_cifar(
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
    """Returns [classes, n, 1, H, W]: n random digits of each class, as many as the rarest has."""
    rows = [random.permutation(digits.rows_of(label)) for label in range(CLASSES)]
    rarest = min(map(len, rows))
    return np.stack([digits.pixels[of_class[:rarest]] for of_class in rows])


def _enlarged(digits: Pixels, copies: int, random: RandomState) -> Masks:
    """Masks of 8×8 digits at three times the size, each at `copies` random places."""
    blocks = digits.repeat(copies, axis=1).repeat(3, axis=-2).repeat(3, axis=-1)
    padded = np.pad(blocks.astype(np.int16), [(0, 0)] * 3 + [(7, 7)] * 2)
    # A 3×3 box filter over 3×3 blocks is bilinear interpolation, in exact arithmetic.
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    ink = across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :] > 9 * 7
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
        """Returns how many classes further on each digit's background is owned, in order of
        class."""
        if pairing == "shuffled":  # each offset equally often, so that exactly a tenth agree
            return np.arange(CLASSES * per_class) % CLASSES
        offsets = 1 + integers(random, CLASSES - 1, CLASSES * per_class).reshape(CLASSES, -1)
        offsets[:, : round(self._parameters.spurious_strength * per_class)] = 0
        return offsets.ravel()
