"""Finding a user's own images, in whichever layout they have them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shortbench.data.own_file import OwnDatasetFile
from shortbench.data.sources.listings import (
    Listing,
    files_under,
    from_folders,
    is_image,
    plain_path,
)
from shortbench.data.sources.metadata_files import (
    USUAL_NAMES,
    MetadataFile,
    from_metadata,
    with_split_from_folder,
)
from shortbench.data.sources.parquet import from_parquet
from shortbench.support import hub
from shortbench.support.cache import writing_to_cache
from shortbench.support.errors import UsageError, unknown


def own_listing(file: OwnDatasetFile, here: Path) -> tuple[Listing, Path]:
    """With the folder of the images. `here` is that of the TOML file."""
    if file.images.startswith(hub.PREFIX):
        with writing_to_cache():
            root = hub.download_all(file.images)
    else:
        root = here / Path(file.images).expanduser()
    if not root.is_dir():
        raise UsageError(f"There is no folder {root}, which `images` names.")
    listing = _listing(file, here, root)
    for column, names in file.names.items():
        if column not in (used := [file.columns.label, *file.columns.group]):
            raise unknown("label or group column under [names]", column, used)
        values = {item.values.get(column, "") for item in listing.items}
        for value in sorted(names.keys() - values):
            raise unknown(f"value of {column!r} under [names]:", value, filter(None, values))
    return replace(listing, names=listing.names | file.names), root


def _listing(file: OwnDatasetFile, here: Path, root: Path) -> Listing:
    named = file.columns
    columns = list(dict.fromkeys([named.label, *named.group, named.split]))

    def from_tables(tables: Sequence[MetadataFile]) -> Listing:
        image = named.image or "file_name"
        listing = from_metadata(tables, image, columns, optional=["split"])
        return with_split_from_folder(listing, named.split, root)

    if file.metadata:
        paths = (here / Path(own.file).expanduser() for own in file.metadata)
        given = zip(paths, file.metadata, strict=True)
        return from_tables([MetadataFile(p, root, file.encoding, own.header) for p, own in given])
    tables = [root / name for name in USUAL_NAMES if (root / name).is_file()][:1]
    present = tables or files_under(root)
    if tables := [path for path in present if path.name in USUAL_NAMES]:
        parts = [from_tables([MetadataFile(t, t.parent, file.encoding)]) for t in tables]
        _check_covered(present, tables)
        return Listing.joined(parts)
    if parquet := [path for path in present if path.suffix == ".parquet"]:
        return from_parquet(parquet, named.image or "image", columns)
    for column in (column for column in columns if column not in file.folders):
        raise unknown("column (there is no metadata.csv, so see `folders`)", column, file.folders)
    return from_folders(root, file.folders, filter(is_image, present))


def _check_covered(files: Sequence[Path], tables: Sequence[Path]) -> None:
    folders = {table.parent for table in tables}
    for file in files:
        if is_image(file) and folders.isdisjoint(file.parents):
            raise UsageError(
                f"There is a {tables[0]}, but no metadata file in a folder above {file}. Add one, "
                "or remove them all to take the labels from the folders' names."
            )


def names_of(listing: Listing, files: Sequence[Path], root: Path) -> list[str] | None:
    """Each image's path from `root`. None where a table has images without names of their own."""

    def from_root(file: Path) -> str:
        return str(file.relative_to(root) if file.is_relative_to(root) else file)

    pairs = zip(listing.items, files, strict=True)
    names = [plain_path(from_root(file) if i.name is None else i.name) for i, file in pairs]
    return names if all(names) else None
