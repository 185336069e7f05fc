"""timm's architectures: fresh, with its pretrained weights, or with a user's checkpoint."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.models.backbones.checkpoints import load_checkpoint
from shortbench.models.backbones.weights import from_hub
from shortbench.models.layers import channels_last
from shortbench.support.errors import UsageError, did_you_mean
from shortbench.support.remembering import remembered

PINNED = {
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "mobilenetv3_small_100.lamb_in1k": "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
}
"""The built-in datasets' backbones, and their commits on the Hub. They never change."""

_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".tar")


class Preparation(nn.Module):
    def __init__(self, config: Any, size: tuple[int, ...], *, pretrained: bool) -> None:
        super().__init__()
        mean, std = (config.mean, config.std) if pretrained else ((0.0,), (1.0,))
        self.mean = nn.Buffer(torch.tensor(mean)[:, None, None], persistent=False)
        self.std = nn.Buffer(torch.tensor(std)[:, None, None], persistent=False)
        self.size, self._resizes = size, config.fixed_input_size

    def forward(self, x: Tensor) -> Tensor:
        if self._resizes and x.shape[2:] != self.size:
            x = F.interpolate(x, self.size, mode="bilinear", antialias=True)
        return channels_last((x - self.mean) / self.std)


def create(name: str) -> tuple[nn.Module, Preparation]:
    """`resnet18` is fresh, `resnet18.a1_in1k` is pretrained, and `resnet18:FILE` has that file's
    weights."""
    import timm

    model, options = _as_trained(name)
    network, config = timm.create_model(model, **options), _config(name)
    pretrained = "." in name or names_a_checkpoint(name)
    if pretrained and not next(network.parameters()).is_meta:
        network.load_state_dict(weights(name))
    size = (options["img_size"],) * 2 if "img_size" in options else tuple(config.input_size[1:])
    return network, Preparation(config, size, pretrained=pretrained)


def names_a_checkpoint(name: str) -> bool:
    return bool(re.match(r"[\w.]{2,}:(?!//)", name)) or name.endswith(_CHECKPOINTS)


def check_name(name: str, setting: str, others: tuple[str, ...] = ()) -> None:
    if name in others or name in PINNED:  # the import takes seconds
        return
    import timm

    if timm.is_model(name) and ("." not in name or timm.is_model_pretrained(name)):
        return
    known = [*others, *timm.list_models(), *timm.list_pretrained()]
    raise UsageError(
        f"Unknown model {name!r} for {setting}.{did_you_mean(name, known)} Choices: "
        f"{', '.join([*others, 'the names in timm'])}, such as resnet18.a1_in1k."
    )


def check_backbone(name: str) -> None:
    model, _, file = name.partition(":")
    if name.endswith(_CHECKPOINTS) and not file:
        raise UsageError(
            f"Say which of timm's architectures the file is for, as in resnet50:{name}."
        )
    check_name(model, "recipe.backbone")
    if file and not Path(file).expanduser().is_file():
        raise UsageError(f"There is no file {file}, which recipe.backbone names.")
    if not file and "." not in model:
        raise UsageError("recipe.backbone needs its weights' tag, as in resnet18.a1_in1k.")


def repository(name: str) -> tuple[str, str] | None:
    """Returns the repository and the revision, if its weights come from the Hub."""
    if name in PINNED:  # importing timm takes seconds
        return f"timm/{name}", PINNED[name]
    repo = None if names_a_checkpoint(name) else _config(name).hf_hub_id
    return (repo, "main") if repo else None


def weights(name: str) -> dict[str, Tensor]:
    # Whether the weights come from here or from a cache must not change a run's draws.
    with torch.random.fork_rng(devices=[]):
        return checkpoint(name) if names_a_checkpoint(name) else _published(name)


@lru_cache(maxsize=1)
def _published(name: str) -> dict[str, Tensor]:
    import timm

    model, options = _as_trained(name)
    repo, revision = repository(name) or (name, "main")
    if name in PINNED:
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{repo}@{revision}"}
    return from_hub(
        repo, revision, lambda: timm.create_model(model, pretrained=True, **options).state_dict()
    )


@remembered(1)
def checkpoint(name: str) -> dict[str, Tensor]:
    """Returns the file's weights, without its classifier."""
    import timm

    (model, options), file = _as_trained(name), Path(name.partition(":")[2]).expanduser()
    network, heads = timm.create_model(model, **options), _config(name).classifier or ()
    load_checkpoint(network, file, model, [heads] if isinstance(heads, str) else heads)
    return network.state_dict()


def _config(name: str) -> Any:
    import timm

    return timm.get_pretrained_cfg(_as_trained(name)[0])


def _as_trained(name: str) -> tuple[str, dict[str, Any]]:
    """Returns the model and the options with which timm computes what the weights' authors did."""
    import timm

    model, options = name.partition(":")[0], dict[str, Any](num_classes=0)
    notes = str(getattr(timm.get_pretrained_cfg(model), "notes", ""))
    if "." in model and "QuickGELU" in notes and "quickgelu" not in model:
        model = model.replace("_clip_", "_clip_quickgelu_")
    if "dinov2" in model:  # it takes any size, and its authors evaluate it at this one
        options["img_size"] = 224
    return model, options
