"""Writing a built dataset as a Hub repository: Parquet files, a card and a manifest."""

import io
import shlex
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet
from huggingface_hub import DatasetCardData
from PIL import Image

from shortbench.audits.prediction_files import example_id
from shortbench.data.changes import parameter_changes
from shortbench.data.dataset import Dataset, refuse_folds, truth_of
from shortbench.data.manifest import FILE_NAME, MANIFEST, FixedParameters, Manifest, split_file
from shortbench.data.photo_split import PhotoSplit, file_names
from shortbench.data.registry import is_registered
from shortbench.data.split import Split
from shortbench.results.tables import Table, Value, as_markdown, markdown_text
from shortbench.support.errors import UsageError
from shortbench.support.files import writing_to
from shortbench.support.formats import to_json
from shortbench.support.progress import progress
from shortbench.support.settings import setting_text


def check_destination(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder. Choose a new one.")


def export(dataset: Dataset, folder: Path) -> None:
    """The folder appears whole or not at all."""
    refuse_folds(dataset.spec, "export")
    manifest = Manifest(
        spec=dataset.spec,
        parameters=FixedParameters(**dataset.parameters.model_dump(mode="json")),
        data_seed=dataset.seed,
        canonical=dataset.canonical,
        fingerprint=dataset.fingerprint,
        photos=isinstance(dataset.split("val"), PhotoSplit),
    )
    partial = folder.resolve().with_name(f".export-{uuid.uuid4().hex}.partial")
    try:
        with writing_to(folder, "DIR"):
            (partial / "data").mkdir(parents=True)
            _write_splits(dataset, partial)
            (partial / "README.md").write_text(_card(dataset), encoding="utf-8")
            (partial / MANIFEST).write_bytes(to_json(manifest, indent=1))
            folder.mkdir(exist_ok=True)
            for item in sorted(partial.iterdir(), key=lambda item: item.name == MANIFEST):
                item.rename(folder / item.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_splits(dataset: Dataset, folder: Path) -> None:
    truth = truth_of(dataset)
    with progress("Exporting", sum(len(dataset.split(name)) for name in truth)) as advance:
        for name, columns in truth.items():
            features = {"id": datasets.Value("string"), "image": datasets.Image()}
            features |= {column: datasets.Value("int64") for column in columns}
            features["label"] = datasets.ClassLabel(names=list(dataset.spec.classes))
            names, images = file_names(dataset.split(name)), []
            for row, content in enumerate(_encoded(dataset.split(name))):
                images.append({"bytes": content, "path": names[row] if names else None})
                advance(1)
            ids = [example_id(name, row, dataset.fingerprint) for row in range(len(images))]
            cells = {"id": ids, "image": images, **columns}
            if names:
                features[FILE_NAME], cells[FILE_NAME] = datasets.Value("string"), names
            table = pyarrow.table(cells, schema=datasets.Features(features).arrow_schema)
            pyarrow.parquet.write_table(table, folder / split_file(name), row_group_size=1000)


def _encoded(split: Split) -> Iterator[bytes]:
    if isinstance(split, PhotoSplit):
        return (file.read_bytes() for file in split._paths(split._data))
    return (_png(split._picture(row)) for row in range(len(split)))


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _card(dataset: Dataset) -> str:
    spec = dataset.spec
    files = [{"split": name, "path": split_file(name)} for name in spec.splits]
    header = DatasetCardData(
        pretty_name=f"{spec.id}, data seed {dataset.seed}",
        task_categories=["image-classification"],
        tags=["shortbench"],
        configs=[{"config_name": "default", "data_files": files}],
    )
    splits: list[list[Value]] = [
        [k, role, len(dataset.split(k))] for k, role in spec.splits.items()
    ]
    changes = parameter_changes(spec, dataset.parameters.model_dump(mode="json"))
    settings = "".join(
        f" --set {shlex.quote(setting_text(f'dataset.{k}', v))}" for k, v in changes.items()
    )
    named = (
        f"{spec.id} --data-seed {dataset.seed}{settings}"
        if is_registered(spec.name)
        else "THIS_FOLDER"
    )
    sources = ", ".join(sorted({source.collection for source in spec.sources.values()}))
    return f"""---
{header.to_yaml()}
---

# {spec.id}, data seed {dataset.seed}

{markdown_text(spec.description)}. Built by shortbench\
{"" if dataset.canonical else " from images that are **not the pinned ones**"}, with the \
fingerprint `{dataset.fingerprint}`.

{as_markdown(Table(["Split", "Role", "Rows"], splits))}

Columns other than `id`, `image`, `file_name` and `label`, and the splits with the role `ood_val`,
are side information: say so if your method uses them. Divide pixels by 255.

## Scoring

Save a CSV with the columns `id` and `prediction` for every row of the test splits, or an NPY
array of their labels or probabilities in the order {", ".join(spec.splits_for("test"))}. Then:

```sh
shortbench score predictions.csv --dataset {named}
```

This folder, or its Hub repository as `hf://owner/name`, also works as `--dataset`.

## Credit

{f"The images derive from {sources}, whose terms of use apply. " if sources else ""}\
{markdown_text(spec.citation)}
"""
