"""A user's own images, from the TOML file that describes them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shortbench.data.dataset import Dataset
from shortbench.data.own_file import OwnDatasetFile
from shortbench.data.photo_protocol import group_metrics, recipes
from shortbench.data.photo_split import PhotoSplit, hold_out, unseen_in
from shortbench.data.sources import listings
from shortbench.data.sources.deep_images import in_8_bits, warn_of_lost_contrast
from shortbench.data.sources.images import Integers
from shortbench.data.sources.listings import Listing
from shortbench.data.sources.own_layouts import names_of, own_listing
from shortbench.data.sources.photos import Photos
from shortbench.data.spec import DatasetSpec, Metric, Role, Selection, accuracy
from shortbench.data.split import Split
from shortbench.support.console import warn
from shortbench.support.errors import UsageError, unknown
from shortbench.support.toml_files import read_toml

_ROLES: tuple[Role, ...] = ("train", "val", "ood_val", "test")
_MOST_GROUP_METRICS = 50
_MISSING = re.compile(r"nan|n/?a|null|-?inf|#.*[!?]|#n/a", re.IGNORECASE)
"""What pandas, R and spreadsheets write for a missing value."""


@dataclass(frozen=True)
class OwnDataset:
    spec: DatasetSpec
    photos: Photos
    rows: Mapping[str, Integers]

    def build(self, sources: Any, parameters: Any, seed: int) -> dict[str, Split]:
        groups = {"group": self.photos.columns["group"]} if self.spec.groups else {}
        return {
            name: PhotoSplit(self.photos, rows, {k: v[rows] for k, v in groups.items()})
            for name, rows in self.rows.items()
        }


def read_own_dataset(path: Path, taken: Collection[str]) -> OwnDataset:
    file = read_toml(OwnDatasetFile, path)
    if file.name in taken:
        raise UsageError(f"{path}: there is already a dataset named {file.name}. Choose another.")
    if "finetune" in file.recipe | file.finetuning:
        raise UsageError(f"{path}: leave out `finetune`, and ask with --set recipe.finetune=true.")
    everything, root = own_listing(file, path.parent)
    roles = _roles(file, everything.column(file.columns.split), path)
    listing = everything.only(row for row, role in enumerate(roles) if role is not None)
    files = listing.files()
    classes, labels = _numbered(listing, [file.columns.label], path)
    groups, memberships = _numbered(listing, file.columns.group, path)
    columns = {"label": labels, "group": memberships, "role": [r for r in roles if r is not None]}
    names = names_of(listing, files, root)
    photos = Photos.of(in_8_bits(files, file.white) if file.white else files, columns, names)
    photos = photos.in_content_order()
    warn_of_lost_contrast(photos.files)
    _warn_of_contradictions(photos)
    rows = _rows(photos)
    if len(classes) < 2:
        raise UsageError(f"{path}: the column {file.columns.label!r} needs two classes or more.")
    if untaught := set(labels) - set(photos.columns["label"][rows["train"]].tolist()):
        raise UsageError(
            f"{path}: no training image has the label {classes[min(untaught)]!r}. Is it misspelt?"
        )
    tested = np.unique(photos.columns["group"][rows["test"]]).tolist()
    spec = _spec(file, classes, groups if file.columns.group else (), tested, "ood_val" in rows)
    built = Dataset(spec, spec.parameters, 0, OwnDataset(spec, photos, rows).build({}, {}, 0), True)
    return OwnDataset(spec.model_copy(update={"fingerprints": (built.fingerprint,)}), photos, rows)


def _roles(file: OwnDatasetFile, values: Sequence[str], path: Path) -> list[int | None]:
    """For each row its role's position, or None. What the file says overrides the defaults."""
    given = file.splits.model_fields_set
    meaning: dict[str, int | None] = {}
    for key, names in sorted(file.splits, key=lambda item: item[0] in given):
        for name in (listings.plain_value(name).casefold() for name in names):
            if key in given and name not in {value.casefold() for value in values}:
                raise unknown(f"value of {file.columns.split!r} in splits.{key}:", name, {*values})
            meaning[name] = next((n for n, role in enumerate(_ROLES) if role == key), None)
    named = [name.casefold() for key, names in file.splits if key in given for name in names]
    for name in (name for name in named if named.count(name) > 1):
        raise UsageError(f"{path}: [splits] names {name!r} twice.")
    for value in sorted({value for value in values if value.casefold() not in meaning}):
        raise UsageError(
            f"{path}: the split {value!r} has no role. Under [splits], list it as one of "
            f"{', '.join(_ROLES)} or ignore."
        )
    roles = [meaning[value.casefold()] for value in values]
    for role in (role for role in ("train", "test") if _ROLES.index(role) not in roles):
        raise UsageError(f"{path}: there are no {role} images. Name their split in splits.{role}.")
    return roles


def _numbered(
    listing: Listing, columns: Sequence[str], path: Path
) -> tuple[tuple[str, ...], list[int]]:
    """The combinations of the columns' values in their natural order, and each row's number."""
    for column in columns:
        spellings: dict[str, str] = {}
        for value in dict.fromkeys(listing.column(column)):
            if (other := spellings.setdefault(listings.likeness(value), value)) != value:
                raise UsageError(f"{path}: {column!r} has both {other!r} and {value!r}. Use one.")
            if _MISSING.fullmatch(value):
                warn(f"{path}: {column!r} has {value!r}, which counts as a value like any other.")
    keys = [tuple(item.values[column] for column in columns) for item in listing.items]
    ordered = sorted(set(keys), key=lambda key: [v.zfill(20) if v.isdecimal() else v for v in key])
    named = [listing.names.get(column, {}) for column in columns]
    names = (", ".join(n.get(v, v) for n, v in zip(named, key, strict=True)) for key in ordered)
    numbers = {key: number for number, key in enumerate(ordered)}
    return tuple(names), [numbers[key] for key in keys]


def _warn_of_contradictions(photos: Photos) -> None:
    """In content order, copies of a file are neighbours."""
    same = (photos.digests[1:] == photos.digests[:-1]).all(axis=1)
    if len(rows := np.flatnonzero(same & (np.diff(photos.columns["label"]) != 0))):
        warn(
            f"Copies of one image have different labels: {len(rows)}, such as "
            f"{photos.files[rows[0]]} and {photos.files[rows[0] + 1]}."
        )


def _rows(photos: Photos) -> dict[str, Integers]:
    """A file that is in two splits stays in the later one."""
    role = photos.columns["role"]
    rows: dict[str, Integers] = {
        name: unseen_in(photos, np.flatnonzero(role == number), np.flatnonzero(role > number))
        for number, name in enumerate(_ROLES)
    }
    if dropped := sorted(set(range(len(role))).difference(*(r.tolist() for r in rows.values()))):
        warn(
            f"Images that have a copy in a held-out split are left out: {len(dropped)}, such as "
            f"{photos.files[dropped[0]]}."
        )
    if not len(rows["val"]):
        strata = photos.columns["label"] * len(role) + photos.columns["group"]
        rows["train"], rows["val"] = hold_out(photos, rows["train"], strata)
    return {name: own for name, own in rows.items() if len(own) or name != "ood_val"}


def _spec(
    file: OwnDatasetFile,
    classes: tuple[str, ...],
    groups: tuple[str, ...],
    tested: Sequence[int],
    shifted: bool,
) -> DatasetSpec:
    def metrics(split: str, prefix: str, words: str) -> list[Metric]:
        worst = Metric(
            name=f"{prefix}worst_group_accuracy",
            description=f"Worst-group {words}",
            splits=(split,),
            groups=tuple(range(len(groups))),
        )
        return [*([worst] if groups else []), accuracy(split, words.capitalize())]

    tests = metrics("test", "", "test accuracy")
    if groups and len(tested) <= _MOST_GROUP_METRICS:
        tests += group_metrics("test", groups, tested, headline=False)
    judges = metrics("ood_val", "ood_val_", "shifted validation accuracy") if shifted else []
    splits: dict[str, Role] = {role: role for role in _ROLES if shifted or role != "ood_val"}
    usual = recipes("resnet50.a1_in1k", epochs=30)
    frozen = usual["recipe"].replace(**file.recipe)
    return DatasetSpec(
        name=file.name,
        version=file.version,
        description=file.description,
        classes=classes,
        splits=splits,
        groups=groups,
        metrics=(*tests, *metrics("val", "val_", "validation accuracy"), *judges),
        ranking_metric=tests[0].name,
        selections=tuple(
            Selection(splits=(*splits,)[1:], validation_metric=m.name, test_metric=tests[0].name)
            for m in judges[:1]
        ),
        recipe=frozen,
        finetuning=usual["finetuning"].replace(**{"backbone": frozen.backbone, **file.finetuning}),
        data_seeds=1,
        train_seeds=5,
        fixed=True,
    )
