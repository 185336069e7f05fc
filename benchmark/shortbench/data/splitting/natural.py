"""Drawing splits in which the groups keep the shares that they have in the pool."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from shortbench.data.sampling import stream
from shortbench.data.sources.images import Integers
from shortbench.data.spec import Parameters
from shortbench.data.splitting.pool import VALIDATION_SHARE, Pool
from shortbench.data.splitting.units import deal
from shortbench.support.console import counted
from shortbench.support.errors import UsageError

SIDES = ("train", "test", "ood_val", "val")
"""In the order in which a small group's units go to them."""
_TEST_SHARE = 8 / 11
"""Of the held-out examples. The rest are for shifted validation."""


class NaturalParameters(Parameters):
    held_out: float = Field(default=0.35, gt=0, lt=1)
    """The fraction of each group that is held out: 8/11 of it for test, 3/11 for ood_val."""
    test_per_group: PositiveInt | None = None
    """The maximum number of test examples from each group."""
    ood_val_per_group: PositiveInt | None = None
    """The maximum number of ood_val examples from each group."""
    train_size: PositiveInt | None = None
    """The maximum size of train and val together. val gets a tenth."""


class BalancedParameters(NaturalParameters):
    """The natural draw's test and ood_val, with equally large groups in train and in val."""


def draw_natural(
    pool: Pool, groups: Integers, names: Sequence[str], parameters: NaturalParameters, seed: int
) -> dict[str, Integers]:
    """Returns the rows of each split. `groups` has each example's position in `names`.

    Whole units are dealt. Rows over a limit are then dropped at random, and never moved.
    """
    rows = pool.distinct_rows(pool.content_order)
    sizes = np.bincount(groups[rows], minlength=len(names))
    held_out, limits = parameters.held_out, _limits(parameters, sizes)
    if parameters.test_per_group and parameters.ood_val_per_group:
        enough = parameters.test_per_group + parameters.ood_val_per_group
        held_out = min(held_out, enough / sizes[sizes > 0].min())
    shares = {"test": held_out * _TEST_SHARE, "ood_val": held_out * (1 - _TEST_SHARE)}
    shares |= {"train": (1 - held_out) * (1 - VALIDATION_SHARE)}
    shares |= {"val": (1 - held_out) * VALIDATION_SHARE}
    wanted = np.array([shares[side] for side in SIDES])
    sides = deal(pool.units[rows], groups[rows], wanted, stream(seed, "units"))

    drawn = {}
    for number, side in enumerate(SIDES):
        shuffled = stream(seed, side).permutation(rows[sides == number])
        of_rows = groups[shuffled]
        if isinstance(parameters, BalancedParameters) and side in ("train", "val"):
            limits[side] = _equally_large(of_rows, limits[side])
        drawn[side] = shuffled[
            pd.Series(of_rows).groupby(of_rows).cumcount() < limits[side][of_rows]
        ]
        lacking = np.setdiff1d(np.flatnonzero(sizes), of_rows)
        if len(lacking) and (side != "val" or not len(shuffled)):
            raise too_few_units(pool, rows[groups[rows] == lacking[0]], names[lacking[0]], side)
    return drawn


def _equally_large(groups: Integers, most: Integers) -> Integers:
    """Lowers each group's limit to the size of the smallest group among these rows."""
    return most.clip(max=int(np.unique(groups, return_counts=True)[1].min(initial=len(groups))))


def _limits(parameters: NaturalParameters, sizes: Integers) -> dict[str, Integers]:
    """Returns the most rows that each split keeps of each group."""
    limits = dict.fromkeys(SIDES, sizes)
    for side in ("test", "ood_val"):
        if most := getattr(parameters, f"{side}_per_group"):
            limits[side] = np.full_like(sizes, most)
    if parameters.train_size:
        sizes = sizes.clip(max=1) if isinstance(parameters, BalancedParameters) else sizes
        for side, share in (("train", 1 - VALIDATION_SHARE), ("val", VALIDATION_SHARE)):
            limits[side] = (
                (share * parameters.train_size * sizes // sizes.sum()).astype(int).clip(1)
            )
    return limits


def too_few_units(pool: Pool, rows: Integers, group: str, side: str) -> UsageError:
    """Returns the error for a group with these rows, of which a split has got none."""
    units = len(np.unique(pool.units[rows]))
    cause = counted(len(rows), "distinct example")
    if units < len(rows):
        cause = f"{counted(len(rows), 'example')} in {counted(units, 'unit')}"
        cause += " (equal rows are one unit, unless you give `units`)"
    return UsageError(
        f"The group {group!r} is too small to draw from: it has {cause}, and none is left for "
        f"{side}. Merge it with another, drop its rows, or name fewer attributes in `group_by`."
    )
