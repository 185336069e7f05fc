"""A photograph's file as the pixels that a model sees."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from shortbench.sources.images import Pixels
from shortbench.support.errors import UnreadableError

SIDE = 224
_BATCHES_AHEAD = 2


def decode_photo(file: Path) -> Pixels:
    """[3, 224, 224]: upright, in RGB, with its shorter side scaled to 224 and its centre kept."""
    try:
        with Image.open(file) as image:
            image.draft(None, (2 * SIDE, 2 * SIDE))  # a large JPEG decodes faster at a fraction
            upright = _in_rgb(ImageOps.exif_transpose(image))
    except Exception as error:  # each decoder has its own ways to reject damaged bytes
        known = not isinstance(error, UnidentifiedImageError)
        reason = str(error).rstrip(".") if known else "it is not in a known image format"
        raise UnreadableError(f"Cannot read the image {file}: {reason}.") from error
    square = ImageOps.fit(upright, (SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(square).transpose(2, 0, 1)


def decode_ahead(batches: Iterable[Sequence[Path]], threads: int) -> Iterator[Pixels]:
    """Each batch as [N, 3, 224, 224]. Threads decode the next ones while the caller uses it."""
    pool = ThreadPoolExecutor(threads, "decoding")
    started: deque[Iterator[Pixels]] = deque()
    try:
        for files in batches:
            started.append(pool.map(decode_photo, files))
            if len(started) > _BATCHES_AHEAD:
                yield np.array(list(started.popleft()), dtype=np.uint8)
        for photos in started:
            yield np.array(list(photos), dtype=np.uint8)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255, not scale them
        values = np.asarray(image, dtype=np.float64)
        full = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray((values * 255 / full).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
