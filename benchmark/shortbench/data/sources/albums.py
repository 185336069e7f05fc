"""The public collections of photographs: in their original folders, or as on the Hub."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shortbench.data.manifest import split_file
from shortbench.data.photos import PhotoInputs
from shortbench.data.pool import Pool
from shortbench.data.sources import listings
from shortbench.data.sources.archives import unpacked_archive
from shortbench.data.sources.listings import PATH, Listing, Table
from shortbench.data.sources.parquet import from_parquet
from shortbench.support import hub
from shortbench.support.errors import UsageError

BAR_CLASSES = ("climbing", "diving", "fishing", "racing", "throwing", "pole vaulting")
PACS_CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
PACS_DOMAINS = ("art_painting", "cartoon", "photo", "sketch")


@dataclass(frozen=True)
class Album:
    title: str
    values: Mapping[str, Sequence[str]]
    """For each column, the names of its values. A copy may give their numbers instead."""
    original: str
    """A pattern that the original folder has a match for."""
    read_original: Callable[[Path], Listing]
    heading: str = ""
    """Text near the start of that file, where its name is a common one."""
    repo: str = ""
    revision: str = ""
    hub_splits: tuple[str, ...] = ()
    archive: str = ""
    """The address of the original folder, where the Hub has no copy."""

    @property
    def hub_files(self) -> list[str]:
        return [split_file(split) for split in self.hub_splits]

    def from_copy(self, root: Path) -> Pool:
        for folder in hub.local_copies(root, self.repo, self.revision) if self.repo else ():
            shards = [sorted(folder.glob(f"data/{split}-*.parquet")) for split in self.hub_splits]
            if all(shards):
                return self._from_parquet([file for files in shards for file in files])
        for folder in (root, *sorted(root.glob("*/")), *sorted(root.glob("*/*/"))):
            if any(map(self._marks_original, folder.glob(self.original))):
                return self._pool(self.read_original(folder), folder)
        on_hub = f", or {self.repo}/{self.hub_files[0]}" if self.repo else ""
        raise UsageError(
            f"{root} has no copy of {self.title}. Expected a folder with {self.original}{on_hub}. "
            "Add it, or leave out --sources and SHORTBENCH_SOURCES to download it."
        )

    def download(self, *, again: bool) -> Pool:
        if self.archive:
            return self.from_copy(unpacked_archive(self.archive, self.title, again=again))
        return self._from_parquet(
            [
                hub.download(self.repo, file, self.revision, advice=hub.OR_COPIES, again=again)
                for file in self.hub_files
            ]
        )

    def _marks_original(self, path: Path) -> bool:
        if not self.heading:
            return True
        with path.open("rb") as file:
            return self.heading.encode() in file.read(1000)

    def _from_parquet(self, files: Sequence[Path]) -> Pool:
        return self._pool(from_parquet(files, "image", [*self.values]), files[0].parent)

    def _pool(self, listing: Listing, place: Path) -> Pool:
        columns = {}
        for column, names in self.values.items():
            numbers = {spelt: n for n, name in enumerate(names) for spelt in (name, str(n))}
            if strays := set(listing.column(column)) - numbers.keys():
                raise UsageError(f"{self.title} has no {column} {min(strays)!r}, but {place} does.")
            columns[column] = listing.column(column).map(numbers).to_numpy(np.int64)
        return Pool(PhotoInputs.of(listing.files()), columns).in_content_order()


def _images_in(root: Path, folders: Sequence[str]) -> list[Path]:
    if missing := [name for name in folders if not (root / name).is_dir()]:
        raise UsageError(f"The copy in {root} lacks the folder {missing[0]}.")
    files = [file for name in folders for file in listings.files_under(root / name)]
    return list(filter(listings.is_image, files))


def _read_bar(root: Path) -> Listing:
    listing = listings.from_folders(root, ["split"], _images_in(root, ["train", "test"]))
    listing.rows["label"] = [Path(path).stem.rpartition("_")[0] for path in listing.rows[PATH]]
    return listing


def _read_pacs(root: Path) -> Listing:
    return listings.from_folders(root, ["domain", "label"], _images_in(root, PACS_DOMAINS))


def _read_waterbirds(root: Path) -> Listing:
    table = Table(root / "metadata.csv", root)
    listing = listings.from_tables([table], "img_filename", ["y", "place", "split"])
    listing.rows["label"] = listing.rows["y"]
    return listing


ALBUMS = {
    "bar": Album(
        title="BAR",
        values={"label": BAR_CLASSES, "split": ("train", "test")},
        original="train/climbing_*",
        read_original=_read_bar,
        archive="https://github.com/alinlab/BAR/archive/1364b0a77f64e3d885db3f9c0eb0b1d837cad549.zip",
    ),
    "pacs": Album(
        title="PACS",
        values={"label": PACS_CLASSES, "domain": PACS_DOMAINS},
        original="art_painting/dog",
        read_original=_read_pacs,
        repo="flwrlabs/pacs",
        revision="394113073258ead631f617d2e13bb377c0715c4b",
        hub_splits=("train",),
    ),
    "waterbirds": Album(
        title="Waterbirds",
        values={
            "label": ("landbird", "waterbird"),
            "place": ("land", "water"),
            "split": ("train", "validation", "test"),
        },
        original="metadata.csv",
        heading="img_filename",
        read_original=_read_waterbirds,
        repo="grodino/waterbirds",
        revision="e9856c710d0da2e4029d116cdd9d5fce7cc2bc80",
        hub_splits=("train", "validation", "test"),
    ),
}
