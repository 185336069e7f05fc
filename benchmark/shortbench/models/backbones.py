"""timm's architectures and pretrained weights."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shortbench.models.layers import channels_last
from shortbench.support.errors import ShortbenchError, UsageError, did_you_mean


class Backbone(nn.Module):
    """Images in [0, 1] to pooled features. A name with a tag, `resnet18.a1_in1k`, is pretrained."""

    def __init__(self, name: str) -> None:
        import timm

        super().__init__()
        self.network = timm.create_model(name, num_classes=0)
        config = timm.get_pretrained_cfg(name)
        assert config is not None
        pretrained = "." in name
        if pretrained and not next(self.network.parameters()).is_meta:
            self.network.load_state_dict(pretrained_weights(name))
        mean, std = (config.mean, config.std) if pretrained else ((0.0,), (1.0,))
        self.mean = nn.Buffer(torch.tensor(mean)[:, None, None], persistent=False)
        self.std = nn.Buffer(torch.tensor(std)[:, None, None], persistent=False)
        self.size = config.input_size[1:]
        self._resizes = config.fixed_input_size
        with torch.no_grad():
            self.feature_dim: int = self.eval()(torch.zeros(1, 3, *self.size)).shape[1]
        self.train()

    def forward(self, x: Tensor) -> Tensor:
        if self._resizes and x.shape[2:] != self.size:
            x = F.interpolate(x, self.size, mode="bilinear", antialias=True)
        x = (x.expand(-1, 3, -1, -1) - self.mean) / self.std
        features: Tensor = self.network(channels_last(x))
        return features


def check_timm_name(name: str, setting: str, others: tuple[str, ...] = ()) -> None:
    import timm

    known = [*others, *timm.list_models(), *timm.list_pretrained()]
    if name not in known:
        raise UsageError(
            f"Unknown model {name!r} for {setting}.{did_you_mean(name, known)} Choices: "
            f"{', '.join([*others, 'the names in timm'])}, such as resnet18.a1_in1k."
        )


@lru_cache(maxsize=1)
def pretrained_weights(name: str) -> dict[str, Tensor]:
    import timm

    try:
        # Whether the weights come from here or from the cache must not change a run's draws.
        with torch.random.fork_rng(devices=[]):
            return timm.create_model(name, pretrained=True, num_classes=0).state_dict()
    except Exception as error:  # timm passes on whatever the Hub's client raises
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise ShortbenchError(
            f"Cannot get the weights of {name} from the Hugging Face Hub ({cause}). Check the "
            "connection, or copy them into the Hub's cache (HF_HOME) from a machine that has one."
        ) from error


def has_weights(name: str) -> bool:
    """Whether they are in the Hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(f"timm/{name}", "model.safetensors"), str)
