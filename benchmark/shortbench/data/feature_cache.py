"""A frozen backbone's features, computed once and kept on disk."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shortbench.data.features import FeatureSplit
from shortbench.data.photo_split import PhotoSplit
from shortbench.data.sources.images import digest
from shortbench.data.split import Split, in_order
from shortbench.models.backbones.backbone import Backbone, fingerprint
from shortbench.models.recipe import Recipe
from shortbench.support.cache import cache_folder, writing_to_cache
from shortbench.support.console import warn
from shortbench.support.files import slug, write_atomically
from shortbench.support.locks import locked
from shortbench.support.progress import progress

_ROWS_IN_A_FILE = 256
_PREPARATION = 1
"""Counts the changes to how an image is prepared for a backbone."""


def as_inputs(
    splits: Mapping[str, Split], recipe: Recipe, device: torch.device
) -> Mapping[str, Split]:
    """The splits as the recipe's model takes them."""
    if recipe.backbone is None or recipe.finetune:
        return splits
    frozen = _frozen([*splits.values()], recipe.backbone, _folder(recipe, device), device)
    return dict(zip(splits, frozen, strict=True))


def _frozen(
    splits: Sequence[Split], backbone: str, folder: Path, device: torch.device
) -> list[Split]:
    """An image's features are computed once, whichever datasets it is in."""
    keys = [_keys(split) for split in splits]
    wanted = {key for own in keys for key in own}
    with writing_to_cache():
        known = dict(_read(folder, wanted))
        if not wanted <= known.keys():
            with locked(folder / ".lock"):
                known.update(_read(folder, wanted - known.keys()))  # another process's work
                _fill(folder, known, list(zip(splits, keys, strict=True)), backbone, device)
    return [
        FeatureSplit(torch.stack([known[key] for key in own]), split)
        for split, own in zip(splits, keys, strict=True)
    ]


def _fill(
    folder: Path,
    known: dict[bytes, Tensor],
    splits: Sequence[tuple[Split, list[bytes]]],
    backbone: str,
    device: torch.device,
) -> None:
    """Adds what `known` lacks, to it and to the folder."""
    missing = {key for _, keys in splits for key in keys} - known.keys()
    try:
        with progress(f"Computing features with {backbone}, once", len(missing)) as advance:
            for split, keys in splits:
                rows = list({key: row for row, key in enumerate(keys) if key not in known}.values())
                for start in range(0, len(rows), _ROWS_IN_A_FILE):
                    part = rows[start : start + _ROWS_IN_A_FILE]
                    features = _compute(backbone, split.subset(np.array(part)).to(device))
                    _write(folder, [keys[row] for row in part], features)
                    known.update(zip((keys[row] for row in part), features, strict=True))
                    advance(len(part))
    finally:
        _backbone.cache_clear()


def _keys(split: Split) -> list[bytes]:
    if isinstance(split, PhotoSplit):
        return [row.tobytes() for row in split._data.numpy()]
    return [bytes.fromhex(digest(image)) for image in split.images.numpy()]


@lru_cache(maxsize=1)
def _backbone(name: str, device: torch.device) -> Backbone:
    with torch.random.fork_rng(devices=[]):  # a run's draws must not depend on the cache
        return Backbone(name).to(device).eval()


def _compute(name: str, split: Split) -> Tensor:
    backbone = _backbone(name, split.device)
    small = backbone.size not in (None, split.input_shape[1:])
    with torch.no_grad():
        batches = (part for x in in_order(split) for part in x.split(16))
        sized = (F.interpolate(x, backbone.size, mode="bilinear") if small else x for x in batches)
        return torch.cat([backbone(x) for x in sized]).cpu()


def _checksum(keys: Tensor, features: Tensor) -> str:
    return hashlib.sha256(keys.numpy().tobytes() + features.numpy().tobytes()).hexdigest()[:32]


def _write(folder: Path, keys: Sequence[bytes], features: Tensor) -> None:
    rows = torch.tensor([list(key) for key in keys], dtype=torch.uint8)
    content = save({"keys": rows, "features": features.contiguous()})
    write_atomically(folder / f"{_checksum(rows, features)}.safetensors", content)


def _read(folder: Path, wanted: set[bytes]) -> Iterator[tuple[bytes, Tensor]]:
    for path in sorted(folder.glob("*.safetensors")):
        try:
            with safe_open(path, framework="pt") as file:
                rows = file.get_tensor("keys")
                keys = [row.tobytes() for row in rows.numpy()]
                if wanted.isdisjoint(keys):
                    continue
                features = file.get_tensor("features")
            if _checksum(rows, features) == path.stem:
                yield from zip(keys, features, strict=True)
                continue
        except SafetensorError:
            pass
        warn(f"The cache file {path} is damaged. Computing its features again.")
        path.unlink(missing_ok=True)


def may_be_cached(recipe: Recipe, device: torch.device, images: int) -> bool:
    """A guess that reads no image: whether the cache has room for that many features."""
    return len(list(_folder(recipe, device).glob("*.safetensors"))) * _ROWS_IN_A_FILE >= images


def _folder(recipe: Recipe, device: torch.device) -> Path:
    parts = slug(recipe.backbone or ""), fingerprint(recipe), device.type, str(_PREPARATION)
    return cache_folder() / "features" / "-".join(filter(None, parts))
