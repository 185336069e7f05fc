"""Images that ship with scikit-learn, and so need no download."""

from collections.abc import Callable

import numpy as np

from shortbench.data.sources.images import Integers, Pixels


def _digits() -> tuple[Pixels, Integers]:
    """Returns 1,797 digits of 8×8 pixels, with values from 0 to 16."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return digits.images[:, None].astype(np.uint8), digits.target


def _photo_patches() -> tuple[Pixels, Integers]:
    """Returns the two sample photographs in 32×32 tiles: those against which a black digit shows,
    and that have enough texture to be told apart. All have the label 0."""
    from sklearn.datasets import load_sample_images

    tiles = np.stack(
        [
            photo[top : top + 32, left : left + 32].transpose(2, 0, 1)
            for photo in load_sample_images().images
            for top in range(0, photo.shape[0] - 31, 32)
            for left in range(0, photo.shape[1] - 31, 32)
        ]
    )
    bright = tiles.mean(axis=(1, 2, 3)) > 80
    textured = tiles.std(axis=(2, 3)).mean(axis=1) > 5
    patches = tiles[bright & textured]
    return patches, np.zeros(len(patches), dtype=np.int64)


EMBEDDED: dict[str, Callable[[], tuple[Pixels, Integers]]] = {
    "sklearn_digits": _digits,
    "sklearn_photos": _photo_patches,
}
