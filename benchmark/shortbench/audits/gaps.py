"""Whether, in some class, accuracy depends on the value of an attribute."""

import bisect

import numpy as np
import pandas as pd
from scipy.stats import beta, chi2_contingency

from shortbench.data.dataset import Dataset, truth_of
from shortbench.support.errors import unknown

RELIES_ABOVE = 0.05
CLEAR_WITHIN = 0.10
_RISK = 0.05


def attributes_of(data: Dataset, named: str | None) -> tuple[pd.Series, pd.DataFrame]:
    """Returns each example's class and its attributes, indexed by split and row."""
    spec = data.spec
    table = pd.concat({k: pd.DataFrame(v) for k, v in truth_of(data).items()}, join="inner")
    labels, numbers = table["label"].map(spec.classes.__getitem__), table.copy()
    table = table.drop(columns=["label", "fold"], errors="ignore")
    for name, values in {"group": spec.groups, **spec.attributes, **spec.grouped_by}.items():
        if values:
            table[name] = np.array(values, object)[
                numbers["group" if name in spec.grouped_by else name]
            ]
    if named is not None and named not in table:
        raise unknown("attribute", named, table)
    # A column that a metric reads, such as the owner of a background, is the dataset's own answer.
    targets = [name for name in table if any(metric.target == name for metric in spec.metrics)]
    others = [name for name in table if name != "group"]
    usual = [*spec.attributes, *spec.grouped_by] or targets or others or list(table)
    return labels, table[[named] if named else usual]


def find_gaps(labels: pd.Series, attributes: pd.DataFrame, hits: pd.Series) -> pd.DataFrame:
    """Returns a row for each comparison, the most telling first. `hits` has the audited examples.

    In each class, each value of an attribute is set against its other values, and so is each
    combination of several attributes. One more row for each attribute pools the classes.
    """
    hits = hits.reindex(labels.index)
    examples = pd.DataFrame({"label": labels, "count": hits.notna(), "right": hits.eq(True)})
    examples["trained"] = labels.index.get_level_values(0) == "train"
    parts = []
    for name in attributes:
        cells = _cells(examples, attributes[name])
        parts.append(pd.concat([_in_classes(cells), _pooled(cells)]).assign(attribute=name))
    if attributes.shape[1] > 1:
        first, *rest = (attributes[name].astype(str) for name in attributes)
        cells = _cells(examples, first.str.cat(rest, ", "))
        parts.append(_in_classes(cells).assign(attribute=", ".join(attributes)))
    gaps = _judged(pd.concat(parts, ignore_index=True), sum(map(len, parts)))
    least, most = np.maximum(gaps.low, -gaps.high), np.maximum(-gaps.low, gaps.high)
    alone = gaps.attribute.isin(attributes.columns)
    return gaps.iloc[np.lexsort([-least.where(gaps.found, most), ~alone, gaps.clear, ~gaps.found])]


def examples_needed(gaps: pd.DataFrame) -> int:
    """Returns a size of group that would settle every gap, if the accuracies stayed the same."""
    unsettled = gaps[~gaps.found & ~gaps.clear]

    def settles(size: int) -> bool:
        grown = unsettled[["effective", "other_effective"]].clip(lower=size)
        again = _judged(unsettled.assign(**grown), len(gaps))
        return bool((again.found | again.clear).all())

    sizes = [digits * 10**zeros for zeros in range(5) for digits in (10, 15, 20, 30, 50, 70)]
    return int(sizes[bisect.bisect(sizes, False, key=settles)])


def _cells(examples: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Counts each pair of a class and a value that training or the audited splits have."""
    cells = (
        examples.assign(value=values.astype(str)).groupby(["label", "value"], as_index=False).sum()
    )
    return cells[cells["count"] + cells.trained > 0]


def _in_classes(cells: pd.DataFrame) -> pd.DataFrame:
    classes = cells.groupby("label")
    count, right = (classes[name].transform("sum") for name in ("count", "right"))
    others, usual = count - cells["count"], (right / count).fillna(1)
    gaps = cells[["label", "value", "count"]].assign(
        rate=(cells.right / cells["count"]).fillna(usual),
        effective=cells["count"],
        other_rate=((right - cells.right) / others).fillna(usual),
        other_count=others,
        other_effective=others,
    )
    gaps = gaps.sort_values(["rate", "count"], kind="stable")
    # With two values, the second comparison is the first one over again.
    return gaps[~(gaps.label.duplicated() & (classes.label.transform("size") == 2))[gaps.index]]


def _pooled(cells: pd.DataFrame) -> pd.DataFrame:
    """Sets the examples that contradict what training taught against those that agree with it.

    A class that is merely hard must not look like a shortcut, so both sides give each class the
    same weight: that of Mantel and Haenszel.
    """
    if cells.value.is_unique:  # groups, of which each class's first is taken to have the same value
        cells = cells.assign(value=cells.groupby("label").cumcount())
    classes, values = (cells.groupby(name).trained for name in ("label", "value"))
    expected = classes.transform("mean")
    table = cells[cells.trained > 0].pivot(index="label", columns="value", values="trained")
    if chi2_contingency(table.fillna(0)).pvalue < 0.01:
        expected = classes.transform("sum") * values.transform("sum") / cells.trained.sum()
    rare, common = (
        cells[side & (cells["count"] > 0)].groupby("label")[["count", "right"]].sum()
        for side in (cells.trained < expected, cells.trained > expected)
    )
    rare, common = rare.align(common, join="inner")
    weights = rare["count"] * common["count"] / (rare["count"] + common["count"])
    row = {}
    for prefix, side in (("", rare), ("other_", common)) if len(weights) else ():
        row[f"{prefix}rate"] = np.average(side.right / side["count"], weights=weights)
        row[f"{prefix}count"] = side["count"].sum()
        row[f"{prefix}effective"] = weights.sum() ** 2 / (weights**2 / side["count"]).sum()
    return pd.DataFrame([row] if row else [])


def _judged(gaps: pd.DataFrame, comparisons: int) -> pd.DataFrame:
    """The intervals of all comparisons hold together, by Bonferroni's rule. Each joins two exact
    ones as Newcombe (1998) joins two of Wilson's, which are too narrow far out in the tails."""

    def below(rate: pd.Series, size: pd.Series) -> pd.Series:
        least = beta.ppf(_RISK / 2 / comparisons, rate * size, (1 - rate) * size + 1)
        return rate - np.nan_to_num(least)

    gap, own, other = gaps.other_rate - gaps.rate, gaps.effective, gaps.other_effective
    low = gap - np.hypot(below(gaps.other_rate, other), below(1 - gaps.rate, own))
    high = gap + np.hypot(below(1 - gaps.other_rate, other), below(gaps.rate, own))
    found = (low > RELIES_ABOVE) | (high < -RELIES_ABOVE)
    clear = ~found & (low > -CLEAR_WITHIN) & (high < CLEAR_WITHIN)
    return gaps.assign(gap=gap, low=low, high=high, found=found, clear=clear)
