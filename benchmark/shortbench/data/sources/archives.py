"""Folders in the cache that are downloaded or unpacked."""

import io
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError, UnreadableError
from shortbench.support.files import cache_folder, file_digest, locked, writing_to_cache
from shortbench.support.hub import OR_COPIES, raise_if_disk


def kept_folder(name: str) -> Path:
    return cache_folder() / "archives" / name


def downloaded(url: str, name: str, *, again: bool) -> Path:
    """Returns a folder that holds the file at `url`, or a ZIP archive's contents."""
    return _filled_once(kept_folder(name), lambda folder: _download(url, folder), again=again)


def unpacked(tar: Path) -> Path:
    def unpack(folder: Path) -> None:
        try:
            shutil.unpack_archive(tar, folder, "gztar", filter="data")
        except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
            raise_if_disk(error)
            raise UnreadableError(f"Cannot unpack {tar}: it is damaged ({error}).") from error

    return _filled_once(kept_folder(file_digest(tar)[:32]), unpack, again=False)


def _filled_once(folder: Path, fill: Callable[[Path], None], *, again: bool) -> Path:
    """The folder appears whole or not at all."""
    partial = folder.with_suffix(".partial")
    with writing_to_cache(), locked(folder.with_suffix(".lock")):
        try:
            if again or not folder.is_dir():
                partial.mkdir(exist_ok=True)
                fill(partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _download(url: str, folder: Path) -> None:
    from huggingface_hub.utils import http_backoff  # type: ignore[attr-defined]

    note(f"Downloading {url}")
    try:
        reply = http_backoff("GET", url, retry_on_exceptions=(), follow_redirects=True, timeout=60)
        content = reply.raise_for_status().content
        if url.endswith(".zip"):
            zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
        else:
            (folder / url.rpartition("/")[2]).write_bytes(content)
    except Exception as error:  # the client raises its HTTP library's errors, and zipfile its own
        raise_if_disk(error)
        cause = str(error).partition("\n")[0]
        raise ShortbenchError(f"Cannot download {url} ({cause}). Try again{OR_COPIES}") from error
