"""Loading pretrained weights from the Hub's cache, which may hold damaged ones."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import file_digest
from shortbench.support.hub import explain

T = TypeVar("T")

_FILE = "model.safetensors"


def from_hub(repo: str, revision: str, load: Callable[[], T]) -> T:
    """Returns what `load` gives. Weights that are not the Hub's bytes are fetched once more."""
    from huggingface_hub import hf_hub_download

    try:
        try:
            loaded = load()
            if not _is_damaged(repo, revision):
                return loaded
        except Exception:
            if not _is_damaged(repo, revision):
                raise
        note(f"The cached weights of {repo} are damaged. Fetching them again.")
        hf_hub_download(repo, _FILE, revision=revision, force_download=True)
        if _is_damaged(repo, revision):
            raise ShortbenchError(
                f"The weights of {repo} arrived damaged twice, perhaps through a proxy or a mirror."
            )
        return load()
    except ShortbenchError:
        raise
    except Exception as error:  # the libraries pass on whatever the Hub's client raises
        raise _failure(repo, revision, error) from error


def is_cached(repo: str, revision: str) -> bool:
    return _cached(repo, revision) is not None


def _failure(repo: str, revision: str, error: Exception) -> ShortbenchError:
    if _is_damaged(repo, revision):
        cause = explain(error, started=False)
        return ShortbenchError(f"{_cached(repo, revision)} is damaged, and {cause}.")
    if is_cached(repo, revision) or (isinstance(error, ValueError) and not error.__cause__):
        return UsageError(f"Cannot load {repo}: {str(error).strip().splitlines()[0]}")
    return ShortbenchError(
        f"Cannot get the weights of {repo}: {explain(error, started=False)}. With no network, copy "
        "the Hub's cache (HF_HOME) from a machine that has them."
    )


def _cached(repo: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    kept = try_to_load_from_cache(repo, _FILE, revision=revision)
    return Path(kept) if isinstance(kept, str) else None


def _is_damaged(repo: str, revision: str) -> bool:
    """The cache links each file to one that is named by its SHA-256."""
    file = _cached(repo, revision)
    stated = file.readlink().name if file and file.is_symlink() else ""
    return bool(file and re.fullmatch("[0-9a-f]{64}", stated) and file_digest(file) != stated)
