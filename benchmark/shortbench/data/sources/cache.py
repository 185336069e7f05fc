"""Decoded images on disk, checked against their fingerprint at every read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from shortbench.data.sources.images import Images
from shortbench.support.console import warn
from shortbench.support.files import cache_folder, locked, write_atomically, writing_to_cache


def cached_path(name: str) -> Path:
    return cache_folder() / "arrays" / f"{name}.safetensors"


def cached(name: str, decode: Callable[[], Images]) -> Images:
    """Returns the images kept under `name`. `decode` makes any that are missing or damaged."""
    path = cached_path(name)
    if images := _read(path):
        return images
    with writing_to_cache(), locked(path.with_suffix(".lock")):
        if images := _read(path):  # another process got there first
            return images
        if path.exists():
            warn(f"The cache file {path} is damaged. Rebuilding it from its source.")
        images = decode()
        arrays: dict[str, Any] = {"pixels": images.pixels, "labels": images.labels}
        write_atomically(path, save(arrays, {"fingerprint": images.fingerprint}))
        return images


def _read(path: Path) -> Images | None:
    try:
        with safe_open(path, framework="numpy") as file:
            images = Images(file.get_tensor("pixels"), file.get_tensor("labels"))
            expected = (file.metadata() or {}).get("fingerprint")
    except (OSError, SafetensorError):
        return None
    return images if images.fingerprint == expected else None
