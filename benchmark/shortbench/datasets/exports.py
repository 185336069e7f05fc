"""Opening an exported dataset, from a folder or from the Hub."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from shortbench.datasets.dataset import Dataset
from shortbench.datasets.photo_split import PhotoSplit
from shortbench.datasets.split import Split
from shortbench.schemas.export import MANIFEST, Manifest, split_file
from shortbench.schemas.formats import read_record
from shortbench.schemas.spec import DatasetSpec, Parameters
from shortbench.sources import hub
from shortbench.sources.cache import cached, writing_to_cache
from shortbench.sources.images import Images
from shortbench.sources.listings import from_parquet
from shortbench.sources.photos import Photos
from shortbench.support.errors import ShortbenchError, UsageError
from shortbench.support.files import file_digest
from shortbench.support.progress import progress


@dataclass(frozen=True)
class Export:
    """A dataset whose parameters and data seed are fixed."""

    folder: Path
    manifest: Manifest

    @property
    def spec(self) -> DatasetSpec:
        return self.manifest.spec

    def parameters(self, changes: Mapping[str, Any]) -> Parameters:
        if changes:
            raise UsageError(
                f"An export is already built, so dataset.{min(changes)} cannot change."
            )
        return self.manifest.parameters

    def seeds(self, count: int | None) -> list[int]:
        if count not in (None, 1):
            raise UsageError("An export holds one data seed. For intervals, use --train-seeds.")
        return [self.manifest.data_seed]

    def build(self, parameters: Parameters, seed: int, sources: str | Path | None) -> Dataset:
        if seed != self.manifest.data_seed:
            raise UsageError(f"This export holds data seed {self.manifest.data_seed}, not {seed}.")
        read = _read_photos if self.manifest.photos else _read
        splits = {name: read(self.folder / split_file(name)) for name in self.spec.splits}
        dataset = Dataset(self.spec, parameters, seed, splits, self.manifest.canonical)
        if dataset.fingerprint != self.manifest.fingerprint:
            raise UsageError(
                f"The data in {self.folder} does not have the fingerprint that its {MANIFEST} "
                "states: it was changed or damaged. Delete it, and export or download it again."
            )
        return dataset


def open_export(reference: str) -> Export:
    """A folder, or `hf://owner/name` with an optional `@revision`."""
    folder = (
        _download(reference) if reference.startswith(hub.PREFIX) else Path(reference).expanduser()
    )
    if not (folder / MANIFEST).is_file():
        raise UsageError(
            f"{reference} is not an exported dataset: there is no {folder / MANIFEST}. "
            f"For a Hub repository, write {hub.PREFIX}owner/name."
        )
    return Export(folder, read_record(Manifest, folder / MANIFEST))


def _download(reference: str) -> Path:
    repo, revision = hub.parse_reference(reference)
    with writing_to_cache():
        folder = hub.download(repo, MANIFEST, revision, advice=".").parent
        commit = folder.name  # so that every file comes from the one that the manifest did
        for split in read_record(Manifest, folder / MANIFEST).spec.splits:
            hub.download(repo, split_file(split), commit, advice=".")
    return folder


def _read_photos(file: Path) -> Split:
    listing = from_parquet([file], "image", None)
    columns = {k: list(map(int, v)) for k, v in listing.columns.items() if k != "id"}
    photos = Photos.of(listing.files, columns)
    metadata = {name: column for name, column in photos.columns.items() if name != "label"}
    return PhotoSplit(photos, np.arange(len(listing.files)), metadata)


def _read(file: Path) -> Split:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    def decode() -> Images:
        pictures = []
        with progress(f"Decoding {file.name}", len(table)) as advance:
            for cell in table["image"].to_pylist():
                pictures.append(np.atleast_3d(np.asarray(Image.open(io.BytesIO(cell["bytes"])))))
                advance(1)
        pixels = np.ascontiguousarray(np.stack(pictures).transpose(0, 3, 1, 2))
        return Images(pixels, table["label"].to_numpy().astype(np.int64))

    name = f"export-{file_digest(file)[:32]}"
    try:
        table = ParquetFile(file).read()
        images = cached(name, decode)
        columns = [c for c in table.column_names if c not in ("id", "image", "label")]
        return Split(images.pixels, images.labels, {c: np.array(table[c]) for c in columns})
    except (ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise ShortbenchError(
            f"{file} is damaged ({error}). Delete it, and export or download it again."
        ) from error
