"""From a spec's sources to their images."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shortbench.schemas.spec import Source
from shortbench.sources import formats, hub, local
from shortbench.sources.cache import cache_folder, cached
from shortbench.sources.catalog import COLLECTIONS
from shortbench.sources.embedded import EMBEDDED
from shortbench.sources.images import Images
from shortbench.support.console import note, warn
from shortbench.support.errors import ShortbenchError, UsageError, unknown
from shortbench.support.files import file_digest, writing_to


@dataclass(frozen=True)
class LoadedSources:
    images: dict[str, Images]
    canonical: bool


def load_sources(sources: Mapping[str, Source], copies: str | Path | None) -> LoadedSources:
    """Loads from the folder `copies`, else from SHORTBENCH_SOURCES, else from the Hub."""
    chosen = copies or os.environ.get("SHORTBENCH_SOURCES")
    root = Path(chosen).expanduser() if chosen else None
    if root is not None and not root.is_dir():
        setting = "--sources" if copies else "SHORTBENCH_SOURCES"
        raise UsageError(f"{setting} names {root}, which is not a folder.")
    images = {name: _load(source, root) for name, source in sources.items()}
    strays = [str(source) for name, source in sources.items() if not _pinned(images[name], source)]
    if strays:
        warn(
            f"The images of {' and '.join(strays)} are not the pinned ones. Results are marked "
            "non-canonical, and cannot be compared with those on the published data."
        )
    return LoadedSources(images, canonical=not strays)


def _pinned(images: Images, source: Source) -> bool:
    counts = tuple(len(images.rows_of(label)) for label in source.classes)
    return source.fingerprint in (None, images.fingerprint) and source.counts in (None, counts)


def _load(source: Source, root: Path | None) -> Images:
    if source.collection in EMBEDDED:
        return Images.in_content_order(*EMBEDDED[source.collection](), source.classes)
    if source.collection not in COLLECTIONS:
        raise unknown("image collection", source.collection, [*COLLECTIONS, *EMBEDDED])
    collection = COLLECTIONS[source.collection]
    if root is None:
        with writing_to(cache_folder(), "SHORTBENCH_CACHE"):
            return cached(_cache_name(source, [collection.revision]), lambda: _download(source))
    files = local.find(root, collection, source.split)
    name = _cache_name(source, map(file_digest, files))
    with writing_to(cache_folder(), "SHORTBENCH_CACHE"):
        return cached(name, lambda: _decode(source, files))


def _cache_name(source: Source, origin: Iterable[str]) -> str:
    key = hashlib.sha256(f"{source.classes}{list(origin)}".encode()).hexdigest()
    return f"{source.collection}-{source.split}-{key[:16]}"


def _decode(source: Source, files: list[Path]) -> Images:
    arrays = formats.read(files, COLLECTIONS[source.collection])
    images = Images.in_content_order(*arrays, source.classes)
    if absent := [label for label in source.classes if not len(images.rows_of(label))]:
        raise formats.UnreadableError(f"{files[0]} has no images with the labels {absent}.")
    return images


def _download(source: Source) -> Images:
    """The Hub's client keeps corrupt bytes of the right length, so a bad file is fetched twice."""
    collection = COLLECTIONS[source.collection]
    file = (collection.repo, collection.hub_file(source.split), collection.revision)
    fetch = partial(hub.download, *file, advice=", or give local copies with --sources DIR.")
    try:
        images = _decode(source, [fetch()])
        if _pinned(images, source):
            return images
        note(f"The download of {source} is not the pinned data. Fetching it again.")
    except formats.UnreadableError:
        note(f"The download of {source} is damaged. Fetching it again.")
    try:
        return _decode(source, [fetch(again=True)])
    except formats.UnreadableError as error:
        raise ShortbenchError(
            f"{source} arrived damaged twice, perhaps through a proxy or a mirror. {error} "
            "Try again later, or give local copies with --sources DIR."
        ) from error
