"""The splits that a user has given: each example's role."""

from collections.abc import Mapping, Sequence

import numpy as np

from shortbench.data.conventions import ROLES, groups_in
from shortbench.data.own.columns import Column
from shortbench.data.sources.images import Integers
from shortbench.data.splitting.pool import UNIT, Pool
from shortbench.support.console import warn
from shortbench.support.errors import UsageError, unknown
from shortbench.support.records import Names, Record
from shortbench.support.spreadsheets import plain_value

IGNORED = -1
ID_VAL = -2
"""The role `val`, for rows that their owner says are in distribution."""


class SplitValues(Record):
    """For each role, the values of the split column that have it."""

    train: Names = ("train", "training")
    val: Names = ("val", "valid", "validation", "dev")
    id_val: Names = ("id_val",)
    ood_val: Names = ("ood_val",)
    test: Names = ("test", "testing", "eval", "evaluation")
    ignore: Names = ()


def roles_in(column: Column, splits: SplitValues, advice: str) -> Integers:
    """Returns the position of each row's role in `ROLES`, or `IGNORED` or `ID_VAL`."""
    found = column.as_written()
    present = [name.casefold() for name in found.names]
    usual, given = dict[str, int](), dict[str, int]()
    for key, names in splits:
        position = ROLES.index(key) if key in ROLES else ID_VAL if key == "id_val" else IGNORED
        for name in (plain_value(name).casefold() for name in names):
            if key not in splits.model_fields_set:
                usual[name] = position
            elif name not in present:
                raise unknown(f"value in splits.{key}:", name, found.names)
            elif given.setdefault(name, position) != position:
                raise UsageError(f"[splits] names {name!r} twice.")
    roles = usual | given
    for code, name in enumerate(present):
        if name not in roles:
            raise UsageError(
                f"{column.first(found, code)} has {found.names[code]!r}, which is none of "
                f"{', '.join(ROLES)}. {advice}"
            )
    positions = [roles[name] for name in present]
    if ID_VAL in positions and (val := ROLES.index("val")) in positions:
        code = positions.index(val)
        raise UsageError(
            f"{column.first(found, code)} has {found.names[code]!r}, and other rows are id_val. "
            "Make it ood_val if its rows are shifted, and otherwise id_val."
        )
    return np.array(positions, dtype=np.int64)[found.codes]


def final_roles(pool: Pool, attributes: Mapping[str, Sequence[str]]) -> Integers:
    """Keeps an example that is in two splits in the later one, and holds out a missing `val`."""
    given = pool.columns["role"]
    role = np.full_like(given, IGNORED)
    for number in range(len(ROLES)):
        rows, later = np.flatnonzero(given == number), np.flatnonzero(given > number)
        role[pool.unseen_in(rows, later)] = number
    if len(dropped := np.flatnonzero(role == IGNORED)):
        warn(
            f"Examples that have a copy in a held-out split are left out: {len(dropped):,}, such "
            f"as {called(pool, dropped[0])}."
        )
    training, tests = (role == ROLES.index(name) for name in ("train", "test"))
    if (
        UNIT not in pool.columns
        and (seen := np.isin(pool.equals[tests], pool.equals[training])).any()
    ):
        first = called(pool, np.flatnonzero(tests)[seen][0])
        warn(
            f"Test rows that equal a training row: {seen.sum():,} of {len(seen):,}, such as "
            f"{first}. They are kept, as they may be different examples. If they are copies, drop "
            "them."
        )
    if ROLES.index("val") not in role and training.any():
        strata = pool.columns["label"] * len(role) + groups_in(pool, attributes)
        _, val = pool.hold_out(np.flatnonzero(training), strata)
        role[val] = ROLES.index("val")
    return role


def check_roles(name: str, classes: Sequence[str], labels: Integers, role: Integers) -> None:
    if lacking := [split for split in ("train", "test") if ROLES.index(split) not in role]:
        raise UsageError(f"There are no {lacking[0]} examples in {name}.")
    if len(untaught := np.setdiff1d(labels, labels[role == ROLES.index("train")])):
        raise UsageError(
            f"In {name}, no training example has the label {classes[untaught[0]]!r}. "
            "Is it misspelt?"
        )


def check_units_apart(units: Column, role: Integers) -> None:
    """Refuses splits that divide a unit."""
    found = units.as_written()
    first = np.unique(found.codes, return_index=True)[1][found.codes]
    if len(strays := np.flatnonzero(role != role[first])):
        row = int(strays[0])
        raise UsageError(
            f"{units.place(row)} has {found.names[found.codes[row]]!r}, a unit that is both in "
            f"{ROLES[role[first[row]]]} and in {ROLES[role[row]]}. Give all its rows one split, or "
            "give a `strength` to draw the splits."
        )


def called(pool: Pool, row: int) -> str:
    names = pool.content.file_names()
    return names[row] if names else f"row {row}"
