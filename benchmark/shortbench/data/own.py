"""A user's own images, from the TOML file that describes them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shortbench.data.dataset import Dataset
from shortbench.data.own_file import OwnDatasetFile
from shortbench.data.photo_protocol import group_metrics, recipes
from shortbench.data.photos import PhotoInputs
from shortbench.data.pool import Pool
from shortbench.data.sources.deep_images import in_8_bits, warn_of_lost_contrast
from shortbench.data.sources.images import Integers
from shortbench.data.sources.listings import Listing
from shortbench.data.sources.own_layouts import images_folder, list_images, names_of
from shortbench.data.spec import DatasetSpec, Metric, Role, Selection, accuracy
from shortbench.data.split import Split
from shortbench.support.console import warn
from shortbench.support.errors import UsageError, unknown
from shortbench.support.spreadsheets import likeness, plain_value
from shortbench.support.toml_files import read_toml

_ROLES: tuple[Role, ...] = ("train", "val", "ood_val", "test")
_MOST_GROUP_METRICS = 50
_MISSING = re.compile(r"nan|n/?a|null|-?inf|#.*[!?]|#n/a", re.IGNORECASE)
"""What pandas, R and spreadsheets write for a missing value."""


@dataclass(frozen=True)
class OwnDataset:
    spec: DatasetSpec
    pool: Pool
    rows: Mapping[str, Integers]

    def build(self, sources: Any, parameters: Any, seed: int) -> dict[str, Split]:
        groups = self.pool.columns["group"]
        return {
            name: self.pool.split(rows, {"group": groups[rows]} if self.spec.groups else {})
            for name, rows in self.rows.items()
        }


def read_own_dataset(path: Path, taken: Collection[str]) -> OwnDataset:
    file = read_toml(OwnDatasetFile, path)
    if file.name in taken:
        raise UsageError(f"{path}: there is already a dataset named {file.name}. Choose another.")
    if "finetune" in file.recipe | file.finetuning:
        raise UsageError(f"{path}: leave out `finetune`, and ask with --set recipe.finetune=true.")
    root = images_folder(file, path.parent)
    everything = list_images(file, path.parent, root)
    _check_names(file, everything)
    roles = _roles(file, everything.column(file.columns.split), path)
    listing = Listing(everything.rows[roles >= 0], everything.names | file.names)
    files = listing.files()
    classes, labels = _numbered(listing, [file.columns.label], path)
    groups, memberships = _numbered(listing, file.columns.group, path)
    names = names_of(listing, files, root)
    photos = PhotoInputs.of(in_8_bits(files, file.white) if file.white else files, names)
    warn_of_lost_contrast(list(photos.files))
    columns = {"label": labels, "group": memberships, "role": roles[roles >= 0]}
    pool = Pool(photos, columns).in_content_order()
    files_by_key = pd.Series(photos.files, photos.keys())
    _warn_of_contradictions(files_by_key, labels)
    rows = _rows(pool)
    if len(classes) < 2:
        raise UsageError(f"{path}: the column {file.columns.label!r} needs two classes or more.")
    if untaught := set(labels) - set(pool.columns["label"][rows["train"]]):
        raise UsageError(
            f"{path}: no training image has the label {classes[min(untaught)]!r}. Is it misspelt?"
        )
    tested = np.unique(pool.columns["group"][rows["test"]]).tolist()
    spec = _spec(file, classes, groups if file.columns.group else (), tested, "ood_val" in rows)
    built = Dataset(spec, spec.parameters, 0, OwnDataset(spec, pool, rows).build({}, {}, 0), True)
    return OwnDataset(spec.model_copy(update={"fingerprints": (built.fingerprint,)}), pool, rows)


def _check_names(file: OwnDatasetFile, listing: Listing) -> None:
    used = [file.columns.label, *file.columns.group]
    for column, names in file.names.items():
        if column not in used:
            raise unknown("label or group column under [names]", column, used)
        values = set(listing.rows[column].dropna()) - {""}
        if strays := names.keys() - values:
            raise unknown(f"value of {column!r} under [names]:", min(strays), values)


def _roles(file: OwnDatasetFile, values: pd.Series, path: Path) -> Integers:
    """For each row the position of its role, or −1 if it is ignored."""
    present = {value.casefold(): value for value in values.unique()}
    usual, given = dict[str, int](), dict[str, int]()
    for key, names in file.splits:
        position = _ROLES.index(key) if key in _ROLES else -1
        for name in (plain_value(name).casefold() for name in names):
            if key not in file.splits.model_fields_set:
                usual[name] = position
            elif name not in present:
                kind = f"value of {file.columns.split!r} in splits.{key}:"
                raise unknown(kind, name, present.values())
            elif given.setdefault(name, position) != position:
                raise UsageError(f"{path}: [splits] names {name!r} twice.")
    if strays := present.keys() - usual.keys() - given.keys():
        raise UsageError(
            f"{path}: the split {present[min(strays)]!r} has no role. Under [splits], list it as "
            f"one of {', '.join(_ROLES)} or ignore."
        )
    roles: Integers = values.map(str.casefold).map(usual | given).to_numpy(np.int64)
    for role in ("train", "test"):
        if _ROLES.index(role) not in roles:
            raise UsageError(f"{path}: there are no {role} images. Name them in splits.{role}.")
    return roles


def _numbered(
    listing: Listing, columns: Sequence[str], path: Path
) -> tuple[tuple[str, ...], Integers]:
    """The combinations of the columns' values in their natural order, and each row's number."""
    for column in columns:
        spellings: dict[str, str] = {}
        for value in listing.column(column).unique():
            if (other := spellings.setdefault(likeness(value), value)) != value:
                raise UsageError(f"{path}: {column!r} has both {other!r} and {value!r}. Use one.")
            if _MISSING.fullmatch(value):
                warn(f"{path}: {column!r} has {value!r}, which counts as a value like any other.")
    keys = [tuple(row) for row in listing.rows[list(columns)].to_numpy()]
    ordered = sorted(set(keys), key=lambda key: [v.zfill(20) if v.isdecimal() else v for v in key])
    named = [listing.names.get(column, {}) for column in columns]
    names = (", ".join(n.get(v, v) for n, v in zip(named, key, strict=True)) for key in ordered)
    numbers = {key: number for number, key in enumerate(ordered)}
    return tuple(names), np.array([numbers[key] for key in keys], dtype=np.int64)


def _warn_of_contradictions(files_by_key: pd.Series, labels: Integers) -> None:
    distinct = files_by_key[~pd.MultiIndex.from_arrays([files_by_key.index, labels]).duplicated()]
    if len(keys := distinct.index[distinct.index.duplicated()]):
        first, second = distinct[keys[0]].iloc[:2]
        warn(
            f"Copies of one image have different labels: {len(keys)}, such as {first} and {second}."
        )


def _rows(pool: Pool) -> dict[str, Integers]:
    """The rows of each split. A file that is in two splits stays in the later one."""
    role = pool.columns["role"]
    rows: dict[str, Integers] = {
        name: pool.unseen_in(np.flatnonzero(role == number), np.flatnonzero(role > number))
        for number, name in enumerate(_ROLES)
    }
    if len(dropped := np.setdiff1d(range(len(role)), np.concatenate(list(rows.values())))):
        names = pool.content.file_names()
        example = f", such as {names[dropped[0]]}" if names else ""
        warn(f"Images that have a copy in a held-out split are left out: {len(dropped)}{example}.")
    if not len(rows["val"]):
        strata = pool.columns["label"] * len(role) + pool.columns["group"]
        rows["train"], rows["val"] = pool.hold_out(rows["train"], strata)
    if not len(rows["ood_val"]):
        del rows["ood_val"]
    return rows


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
