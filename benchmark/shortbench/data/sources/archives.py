"""Downloading a ZIP archive into the cache."""

import io
import shutil
import zipfile
from pathlib import Path

from shortbench.support.cache import cache_folder, writing_to_cache
from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError
from shortbench.support.hub import OR_COPIES, raise_if_disk
from shortbench.support.locks import locked


def unpacked_archive(url: str, name: str, *, again: bool = False) -> Path:
    """The folder of its contents, which appears whole or not at all."""
    folder = cache_folder() / "archives" / name
    partial = folder.with_suffix(".partial")
    with writing_to_cache(), locked(folder.with_suffix(".lock")):
        try:
            if again or not folder.is_dir():
                _unpack(url, partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _unpack(url: str, folder: Path) -> None:
    from huggingface_hub.utils import http_backoff  # type: ignore[attr-defined]

    note(f"Downloading {url}")
    try:
        response = http_backoff(
            "GET", url, retry_on_exceptions=(), follow_redirects=True, timeout=60
        )
        zipfile.ZipFile(io.BytesIO(response.raise_for_status().content)).extractall(folder)
    except Exception as error:  # the client raises its HTTP library's errors, and zipfile its own
        raise_if_disk(error)
        cause = str(error).partition("\n")[0]
        raise ShortbenchError(f"Cannot download {url} ({cause}). Try again{OR_COPIES}") from error
