"""A frozen backbone's features, computed once and kept on disk."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shortbench.data.features import FeatureInputs
from shortbench.data.inputs import Inputs
from shortbench.data.split import Split, with_content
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
    """The splits as the recipe's model takes them.

    An input's features are computed once, whichever datasets it is in.
    """
    if recipe.backbone is None or recipe.finetune:
        return splits
    folder = _folder(recipe, device)
    keys = {name: split.content.keys() for name, split in splits.items()}
    wanted = set[bytes]().union(*keys.values())
    with writing_to_cache():
        known = dict(_read(folder, wanted))
        if not wanted <= known.keys():
            with locked(folder / ".lock"):
                known.update(_read(folder, wanted - known.keys()))  # another process's work
                contents = [split.content for split in splits.values()]
                known.update(
                    _fill(folder, contents, wanted - known.keys(), recipe.backbone, device)
                )
    return {
        name: with_content(split, FeatureInputs(torch.stack([known[key] for key in keys[name]])))
        for name, split in splits.items()
    }


def _fill(
    folder: Path, contents: Sequence[Inputs], missing: set[bytes], name: str, device: torch.device
) -> Iterator[tuple[bytes, Tensor]]:
    """Computes the `missing` features, and saves them as it goes, so that it can be resumed."""
    if not missing:
        return
    with torch.random.fork_rng(devices=[]):  # a run's draws must not depend on the cache
        backbone = Backbone(name).to(device).eval()
    with progress(f"Computing features with {name}, once", len(missing)) as advance:
        for content in contents:
            rows = {key: row for row, key in enumerate(content.keys()) if key in missing}
            missing, keys = missing - rows.keys(), list(rows)
            for start in range(0, len(keys), _ROWS_IN_A_FILE):
                part = keys[start : start + _ROWS_IN_A_FILE]
                inputs = content.subset(np.array([rows[key] for key in part]))
                features = _compute(backbone, inputs.to(device))
                _write(folder, part, features)
                yield from zip(part, features, strict=True)
                advance(len(part))


@torch.no_grad()
def _compute(backbone: Backbone, inputs: Inputs) -> Tensor:
    batches = inputs.batches(None, 16)
    if backbone.size not in (None, inputs.shape[1:]):
        batches = (F.interpolate(x, backbone.size, mode="bilinear") for x in batches)
    return torch.cat([backbone(x) for x in batches]).cpu()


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
