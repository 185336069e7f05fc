"""Building a dataset from a user's examples, for both `sb.make_dataset` and TOML files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shortbench.data.checks import OUR_COLUMNS, check_built, check_column_names
from shortbench.data.conventions import ROLES, group_names, grouped_spec, groups_in, splits_from
from shortbench.data.dataset import Dataset
from shortbench.data.kinds.base import RawInputs
from shortbench.data.own.columns import Bins, Column, combined
from shortbench.data.own.recipes import usual_fields, with_changes
from shortbench.data.own.roles import ID_VAL, called, check_roles, check_units_apart, final_roles
from shortbench.data.own.shifts import with_shifted_val_moved
from shortbench.data.sources.images import Integers
from shortbench.data.spec import DatasetSpec
from shortbench.data.split import Split
from shortbench.data.splitting.natural import NaturalParameters, draw_natural
from shortbench.data.splitting.planted import DrawParameters, Shortcut
from shortbench.data.splitting.pool import UNIT, Pool
from shortbench.support.console import counted, note, warn
from shortbench.support.errors import UsageError, unknown

_SEEDS = 5
COPY_RULE = 2
_MOST_GROUPS = 10_000
_FEWEST_TO_TEST = 10
_TAKEN_COLUMNS = (*OUR_COLUMNS, "group", "role", "fold", UNIT)


@dataclass(frozen=True)
class Examples:
    """A user's examples, as they were read. Row n is the same example in all fields."""

    inputs: RawInputs
    index: pd.Index
    labels: Column
    attributes: Mapping[str, Column]
    roles: Integers | None
    """Each row's position in `ROLES`, or `ID_VAL`, if the user has given the splits."""
    units: Column | None
    group: Mapping[str, Column] = field(default_factory=dict)
    """In place of attributes: the columns whose combinations are the groups."""


@dataclass(frozen=True)
class Options:
    """The arguments that `sb.make_dataset` and a TOML file have in common."""

    strength: float | str | None
    bins: Mapping[str, Bins]
    group_by: Sequence[str] | None
    recipe: Mapping[str, Any]
    finetuning: Mapping[str, Any] = field(default_factory=dict)
    in_content_order: bool = False
    """Whether to sort the examples, so that their files' names cannot show in the dataset."""


@dataclass(frozen=True)
class OwnDataset:
    spec: DatasetSpec
    pool: Pool
    """Unless the splits are drawn, its column `role` has a position in `ROLES`, or −1."""

    def build(self, sources: Any, parameters: Any, seed: int) -> dict[str, Split]:
        rows = _rows(
            self.pool, self.spec.classes, self.spec.attributes, self.spec.groups, parameters, seed
        )
        return splits_from(self.pool, self.spec, rows)

    def fingerprint(self, seed: int) -> str:
        splits = self.build({}, self.spec.parameters, seed)
        check_built(self.spec, splits)
        return Dataset(self.spec, self.spec.parameters, seed, splits, True).fingerprint


def assemble(examples: Examples, fields: dict[str, Any], options: Options) -> OwnDataset:
    """Checks the examples, and completes a spec that has `fields`."""
    name, kind = fields["name"], examples.inputs.kind
    val_is_settled = examples.roles is not None and ID_VAL in examples.roles
    if examples.roles is not None:
        roles = np.where(examples.roles == ID_VAL, ROLES.index("val"), examples.roles)
        examples = replace(examples, roles=roles)
    pool, named = checked_pool(name, examples, options)
    _report_copies(pool, drawn=examples.roles is None)
    classes, attributes = named["classes"], named["attributes"]
    groups = named.get("groups") or group_names(classes, attributes)

    if examples.roles is None:
        parameters = _draw_parameters(pool, classes, attributes, options.strength)
        named |= {"parameters": parameters, "data_seeds": _SEEDS, "train_seeds": 1}
    else:
        if groups and not val_is_settled:
            pool = with_shifted_val_moved(name, pool, groups_in(pool, attributes), groups)
        role = final_roles(pool, attributes)
        check_roles(name, classes, pool.columns["label"], role)
        pool, parameters = replace(pool, columns=pool.columns | {"role": role}), None
        named |= {"data_seeds": 1, "train_seeds": _SEEDS, "fixed": True}
    rows = _rows(pool, classes, attributes, groups, parameters, seed=0)
    tested, sizes = np.unique(groups_in(pool, attributes)[rows["test"]], return_counts=True)
    if parameters and groups and sizes.min() < _FEWEST_TO_TEST:
        warn(
            f"The group {groups[tested[sizes.argmin()]]!r} gets only {sizes.min()} of the test "
            "examples, so worst-group accuracy is very noisy. Merge rare values, or name fewer "
            "attributes in `group_by`."
        )
    if not isinstance(parameters, DrawParameters):
        named |= {"tested": tested.tolist(), "shifted": bool(len(rows["ood_val"]))}
    size = len(rows["train"])
    if isinstance(parameters, DrawParameters):
        size = parameters.train_per_class * len(classes)
    fields = {"description": f"Your own {kind}", "inputs": kind, "copy_rule": COPY_RULE} | fields
    fields = usual_fields(pool.content, size) | fields | named
    spec = grouped_spec(**with_changes(fields, options.recipe, options.finetuning))
    fingerprints = tuple(map(OwnDataset(spec, pool).fingerprint, range(spec.data_seeds)))
    return OwnDataset(spec.model_copy(update={"fingerprints": fingerprints}), pool)


def checked_pool(name: str, examples: Examples, options: Options) -> tuple[Pool, dict[str, Any]]:
    """Checks the examples. Returns their pool, and the fields of a spec that name its numbers."""
    columns, named = _numbered(name, examples, options)
    examples.inputs.check_without_labels(examples.labels.values)
    pool = Pool(examples.inputs, columns, COPY_RULE, examples.index)
    return pool.in_content_order() if options.in_content_order else pool, named


def _rows(
    pool: Pool,
    classes: Sequence[str],
    attributes: Mapping[str, Sequence[str]],
    groups: Sequence[str],
    parameters: object,
    seed: int,
) -> dict[str, Integers]:
    """Returns the rows of each split."""
    if isinstance(parameters, DrawParameters):
        return Shortcut(pool, classes, attributes).draw(parameters, seed)
    if isinstance(parameters, NaturalParameters):
        return draw_natural(pool, groups_in(pool, attributes), groups or classes, parameters, seed)
    return {name: np.flatnonzero(pool.columns["role"] == k) for k, name in enumerate(ROLES)}


def _draw_parameters(
    pool: Pool, classes: Sequence[str], attributes: Mapping[str, Sequence[str]], strength: object
) -> DrawParameters | NaturalParameters:
    if strength == "natural":
        return NaturalParameters()
    if not isinstance(strength, Real):
        raise UsageError(f'A strength is a share from 0 to 1, or "natural", and not {strength!r}.')
    return Shortcut(pool, classes, attributes).largest(float(strength))


def _numbered(
    name: str, examples: Examples, options: Options
) -> tuple[dict[str, Integers], dict[str, Any]]:
    """Checks the columns. Returns their numbers, and the fields of a spec that name those."""
    check_column_names(examples.attributes, _TAKEN_COLUMNS)
    for stray in {*options.bins, *(options.group_by or ())} - examples.attributes.keys():
        raise unknown("attribute in `bins` or `group_by`:", stray, examples.attributes)
    labels = examples.labels.numbered()
    if len(labels.names) < 2:
        raise UsageError(f"The labels of {name} need two classes or more.")
    found = {k: v.as_attribute(labels, options.bins.get(k)) for k, v in examples.attributes.items()}
    values = {key: each.names for key, each in found.items()}
    grouping = _grouping(name, len(labels.names), values, options.group_by)
    fields: dict[str, Any] = {
        "classes": labels.names,
        "attributes": {key: values[key] for key in grouping},
        "other_attributes": {key: names for key, names in values.items() if key not in grouping},
    }
    found["label"] = labels
    if examples.group:
        found["group"], parts = combined([column.numbered() for column in examples.group.values()])
        fields["groups"] = found["group"].names
        pairs = zip(examples.group.items(), parts, strict=True)
        fields["grouped_by"] = {k: part for (k, v), part in pairs if v is not examples.labels}
    columns = {key: each.codes for key, each in found.items()}
    if examples.units:
        fields["unit"] = str(examples.units.values.name or "unit")
        columns[UNIT] = examples.units.as_units().codes
    if examples.roles is not None:
        columns["role"] = examples.roles
        if examples.units:
            check_units_apart(examples.units, examples.roles)
    return columns, fields


def _grouping(
    name: str, classes: int, values: Mapping[str, Sequence[str]], group_by: Sequence[str] | None
) -> list[str]:
    """Returns the attributes that make the groups."""

    def are_too_many(keys: Sequence[str]) -> bool:
        return bool(keys) and classes * math.prod(len(values[k]) for k in keys) > _MOST_GROUPS

    keys = list(dict.fromkeys(values if group_by is None else group_by))
    if group_by is None and are_too_many(keys) and not are_too_many(keys[:1]):
        note(
            f"All attributes together would make over {_MOST_GROUPS:,} groups, so groups use only "
            f"{keys[0]}. Choose other attributes with `group_by`. An audit still tests them all."
        )
        return keys[:1]
    if are_too_many(keys):
        raise UsageError(
            f"The classes and attributes of {name} make over {_MOST_GROUPS:,} groups, which is the "
            "limit. Name fewer attributes in `group_by`, or give each a few values."
        )
    return keys


def _report_copies(pool: Pool, *, drawn: bool) -> None:
    labels, first = pool.columns["label"], np.unique(pool.copies, return_index=True)[1]
    originals = first[pool.copies]
    if len(rows := np.flatnonzero(labels != labels[originals])):
        warn(
            f"Copies of one input have different labels: {len(rows):,}, such as "
            f"{called(pool, originals[rows[0]])} and {called(pool, rows[0])}."
        )
    if not drawn:
        return
    if copies := len(labels) - len(first):
        note(f"Copies of an earlier input are left out of the draws: {copies:,}.")
    elif UNIT not in pool.columns and (equal := len(labels) - pool.equals.max() - 1):
        note(f"Found {counted(equal, 'duplicate row')}. Duplicates are kept in the same split.")
