"""Encoders of texts, which `sentence-transformers` pools as each model expects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PINNED = {DEFAULT_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
"""The built-in datasets' encoder, and its commit on the Hub. It never changes."""
PINNED_FILES = (
    *("modules.json", "config_sentence_transformers.json", "sentence_bert_config.json"),
    *("1_Pooling/config.json", "tokenizer.json", "tokenizer_config.json", "config.json"),
    "model.safetensors",
)


class TextEncoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> Tensor:
        """A pair of texts whose vectors are u and v gets u, v, |u − v| and their product."""
        if isinstance(texts[0], str):
            return torch.from_numpy(self.model.encode(list(texts), show_progress_bar=False))
        u, v = (self.forward(side) for side in zip(*texts, strict=True))
        return torch.cat([u, v, (u - v).abs(), u * v], dim=1)


def pinned_folder(name: str) -> str:
    """Once the files are there, this needs no network. By name, the library would still ask the
    Hub for minutes about files that the model does not have."""
    from huggingface_hub import hf_hub_download

    paths = [hf_hub_download(name, file, revision=PINNED[name]) for file in PINNED_FILES]
    return str(Path(paths[0]).parent)


def load(place: str, options: dict[str, Any]) -> tuple[nn.Module, str]:
    """Returns the encoder, and as text what its weights do not cover."""
    from sentence_transformers import SentenceTransformer

    float32 = {"dtype": torch.float32}
    model = SentenceTransformer(place, device="cpu", model_kwargs=float32, **options)
    return TextEncoder(model), f"{model} {model.max_seq_length} {sorted(model.tokenizer.vocab)}"
