"""`sb.audit`: testing on which attributes a model's accuracy depends."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from shortbench.audits.findings import Audit, Gap, Rate
from shortbench.audits.gaps import attributes_of, examples_needed, find_gaps
from shortbench.audits.own_runs import data_for
from shortbench.audits.predictions import Reader
from shortbench.audits.verdicts import largest_possible, verdict_on
from shortbench.data.dataset import Dataset, refuse_folds, truth_of
from shortbench.data.preparing.transformed import Transform
from shortbench.data.sources.images import Integers
from shortbench.scoring.intervals import Estimate, of_rate
from shortbench.support.errors import UsageError


def audit(
    model: Any,
    data: Dataset | str | Path | None = None,
    *,
    splits: Sequence[str] = (),
    transform: Transform | None = None,
    classes: Sequence[str] | None = None,
    order: str | None = None,
    shortcut: str | None = None,
    threshold: float | None = None,
) -> Audit:
    """Says on which attributes a trained model's accuracy depends, and where it fails.

    Args:
        model: A model, its predictions or a run. It, `transform`, `classes`, `order` and
            `threshold` are as for `sb.score`.
        data: As for `sb.score`. Left out: the data of a run, or of its saved model.
        splits: Left out: the test splits in which some class has two values of an attribute.
        shortcut: The one attribute or metadata column to judge. Left out: every attribute.
    """
    data = data_for(model, data)
    refuse_folds(data.spec, "training split to learn the shortcut from")
    spec, (labels, attributes) = data.spec, attributes_of(data, shortcut)
    names = [splits] if isinstance(splits, str) else list(dict.fromkeys(splits))
    if not names:
        tests = spec.splits_for("test")
        if isinstance(model, Mapping) and model:
            tests = [name for name in tests if name in model] or list(model)
        names = [k for k in tests if tests[1:] and _varies(labels, attributes, k)] or tests
    probabilities = Reader(data, transform, classes, order, threshold).read(model, names)
    if lacking := [name for name in names if name not in probabilities]:
        raise UsageError(f"There are no predictions for {lacking[0]}.")
    predicted = {name: probabilities[name].mean(0).argmax(-1) for name in names}

    examples = _examples(data, predicted)
    by_group = examples.hit.groupby(examples.group, observed=True)
    groups = {name: _rate(hits.mean(), len(hits)) for name, hits in by_group}
    accuracy, gaps, needed = _rate(examples.hit.mean(), len(examples)), [], None
    if len(attributes.columns):
        crossed = [name for name in attributes if name not in spec.other_attributes]
        judged = find_gaps(labels, attributes, examples.hit, crossed)
        gaps = [_gap(row) for row in judged.to_dict("records")]
        needed = None if judged.found.any() or judged.clear.all() else examples_needed(judged)
    relies, verdict = verdict_on(gaps, list(attributes), needed)
    if relies is False and (accuracy.low or 0) <= examples.label.value_counts(normalize=True).max():
        verdict += " But it does no better than one that always gives the commonest class."
    leading = next((gap.attribute for gap in gaps if gap.attribute in attributes), None)
    pooled = next((gap for gap in gaps if (gap.attribute, gap.label) == (leading, None)), None)
    result = Audit(
        dataset=spec.id,
        splits=names,
        accuracy=accuracy,
        groups=groups,
        worst_group=min(groups, key=lambda name: groups[name].mean),
        gaps=gaps,
        shortcut=leading,
        agreeing=pooled.others if pooled else None,
        contradicting=pooled.accuracy if pooled else None,
        gap=pooled.gap if pooled else None,
        ruled_out=largest_possible([gap for gap in gaps if gap.label is None]),
        bfr=_bfr(data, predicted),
        relies_on_shortcut=relies,
        examples_needed=needed,
        verdict=verdict,
    )
    result._data, result._examples = data, examples
    return result


def _varies(labels: pd.Series, attributes: pd.DataFrame, split: str) -> bool:
    """Says whether some class has two values of an attribute in that split."""
    if split not in labels.index:
        return False
    values = attributes.loc[split].groupby(labels[split], observed=True).nunique()
    return bool(values.gt(1).any(axis=None))


def _examples(data: Dataset, predicted: Mapping[str, Integers]) -> pd.DataFrame:
    """Returns each audited example's label, prediction and group, indexed by split and row."""
    spec, truth, parts = data.spec, truth_of(data), {}
    for name, answers in predicted.items():
        labels = truth[name]["label"]
        groups = truth[name]["group"] if spec.groups else labels
        parts[name] = pd.DataFrame(
            {
                "label": pd.Categorical.from_codes(labels, spec.classes),
                "predicted": pd.Categorical.from_codes(answers, spec.classes),
                "hit": labels == answers,
                "group": pd.Categorical.from_codes(groups, spec.groups or spec.classes),
            }
        )
    return pd.concat(parts)


def _rate(mean: float, count: int, effective: float = 0) -> Rate:
    return Rate(**dict(of_rate(mean, effective or count)), count=count)


def _gap(row: dict[str, Any]) -> Gap:
    accuracy, others = (
        _rate(row[f"{side}rate"], count, row[f"{side}effective"])
        if (count := row[f"{side}count"])
        else None
        for side in ("", "other_")
    )
    label, value = (None if pd.isna(row[key]) else row[key] for key in ("label", "value"))
    return Gap(
        attribute=row["attribute"],
        label=label,
        value=value,
        condition=None if label is None else row["condition"],
        accuracy=accuracy,
        others=others,
        gap=Estimate(mean=row["gap"], low=row["low"], high=row["high"]),
        is_shortcut=row["found"] if row["found"] or row["clear"] else None,
    )


def _bfr(data: Dataset, predicted: Mapping[str, Integers]) -> Rate | None:
    for metric in data.spec.metrics:
        (name, *others), plain = metric.splits, not (metric.where or metric.of_members)
        if metric.name.endswith("bfr") and plain and not others and name in predicted:
            follows = predicted[name] == data.split(name).metadata[metric.target].numpy()
            return _rate(follows.mean(), len(follows))
    return None
