"""Commands about a dataset's images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shortbench.cli import options as o

if TYPE_CHECKING:
    from shortbench.datasets.dataset import Dataset


def download(dataset: o.DatasetArgument, sources: o.Sources = None) -> None:
    """Fetch and decode a dataset's sources, so that it works offline."""
    from shortbench.datasets.registry import find_dataset
    from shortbench.sources.cache import cache_folder
    from shortbench.sources.loading import load_sources

    spec = find_dataset(dataset).spec
    loaded = load_sources(spec.sources, sources)
    for name, images in loaded.images.items():
        print(f"{spec.sources[name]}: {len(images.labels):,} images")
    mark = "" if loaded.canonical else ", with non-canonical images"
    print(f"{spec.id} is ready{mark}. The cache is in {cache_folder()}")


def preview(
    dataset: o.DatasetArgument,
    settings: o.Settings = None,
    data_seed: o.DataSeed = 0,
    sources: o.Sources = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="FILE", help="A .png or .pdf; DATASET.png if left out."),
    ] = None,
) -> None:
    """Draw examples from each split."""
    from shortbench.reports.pictures import check_picture_path, save_picture
    from shortbench.reports.preview import preview

    path = out or Path(f"{dataset}.png")
    check_picture_path(path)
    save_picture(preview(_build(dataset, settings, data_seed, sources)), path)
    print(path)


def _build(name: str, settings: list[str] | None, seed: int, sources: Path | None) -> "Dataset":
    from shortbench.datasets.dataset import build_dataset
    from shortbench.schemas.base import parse_settings, split_settings

    changes = split_settings(parse_settings(settings or []), ("dataset",))["dataset"]
    return build_dataset(name, seed, sources, changes)
