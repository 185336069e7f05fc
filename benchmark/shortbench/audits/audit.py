"""`sb.audit`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shortbench.audits.arrays import as_array, read_split
from shortbench.audits.findings import Audit, Rate, judge
from shortbench.audits.shortcut import find_shortcut
from shortbench.data.dataset import Dataset, refuse_folds, refuse_without_images, truth_of
from shortbench.data.registry import get_dataset
from shortbench.data.sources.images import Integers
from shortbench.data.split import Split, in_order
from shortbench.data.transformed import Transform
from shortbench.methods.prediction import evaluating
from shortbench.reports.pictures.examples import Example
from shortbench.scoring.intervals import between_rates, of_rate
from shortbench.support.console import progress
from shortbench.support.errors import UsageError

_MOST_DRAWN = 30


def audit(
    model: Callable[[Tensor], Any] | Mapping[str, Any],
    data: Dataset | str | Path,
    *,
    splits: Sequence[str] = (),
    transform: Transform | None = None,
    shortcut: str | None = None,
) -> Audit:
    """Says whether a trained model relies on a dataset's shortcut, and where it fails.

    Args:
        model: A torch module, which runs on its own device, or any function from a batch (images
            in [0, 1], features, or a list of texts) to labels, logits or probabilities. Or its
            predictions, as for `sb.score`.
        data: From `sb.get_dataset`, or what that takes.
        splits: Left out: the test splits that have examples on both sides of the shortcut.
        transform: Applied to each image, as by `data.split`.
        shortcut: The metadata column that holds it. Left out: the one that says most about the
            training labels.
    """
    data = data if isinstance(data, Dataset) else get_dataset(str(data))
    refuse_folds(data.spec, "training split to learn the shortcut from")
    if not (callable(model) or isinstance(model, Mapping)):
        raise UsageError(f"The model is a {type(model).__name__}, which cannot be called.")
    spec, truth = data.spec, truth_of(data)
    found = find_shortcut(spec, truth, shortcut)
    sides = {k: found.side_of(c) if found else 0 * c["label"] for k, c in truth.items()}
    names = [splits] if isinstance(splits, str) else list(splits)
    names = names or _usual_splits(data, model if isinstance(model, Mapping) else None, sides)
    by_split = {name: _labels(model, data, name, transform) for name in names}
    predicted = np.concatenate([by_split[name] for name in names])

    def joined(column: str) -> Integers:
        return np.concatenate([truth[name][column] for name in names])

    labels, side = joined("label"), np.concatenate([sides[name] for name in names])
    hits, group = predicted == labels, joined("group") if spec.groups else labels
    titles = spec.groups or spec.classes
    rates = {int(k): _rate(hits[group == k]) for k in np.unique(group)}
    worst = min(rates, key=lambda k: rates[k].mean)
    agreeing, contradicting = _by_side(hits, labels, side)
    gap = between_rates(agreeing, contradicting) if agreeing and contradicting else None
    counts = (agreeing.count, contradicting.count) if agreeing and contradicting else (0, 0)
    relies, verdict = judge(gap, counts if found else None)
    accuracy = _rate(hits)
    if relies is False and (accuracy.low or 0) <= np.bincount(labels).max() / len(labels):
        verdict += " But it does no better than one that always gives the commonest class."
    places = [(name, row) for name in names for row in range(len(truth[name]["label"]))]

    def errors() -> list[Example]:
        refuse_without_images(spec, "a picture of errors")
        return [
            Example(
                data.split(places[i][0]).inputs(places[i][1]),
                f"{spec.classes[labels[i]]}\n→ {spec.classes[predicted[i]]}",
            )
            for i in np.flatnonzero((group == worst) & ~hits)[:_MOST_DRAWN]
        ]

    result = Audit(
        dataset=spec.id,
        splits=names,
        accuracy=accuracy,
        groups={titles[k]: rate for k, rate in rates.items()},
        worst_group=titles[worst],
        shortcut=found.column if found else None,
        agreeing=agreeing,
        contradicting=contradicting,
        gap=gap,
        bfr=_bfr(data, by_split),
        relies_on_shortcut=relies,
        verdict=verdict,
    )
    result._errors = errors
    return result


def _usual_splits(
    data: Dataset, predictions: Mapping[str, Any] | None, sides: Mapping[str, Integers]
) -> list[str]:
    names = data.spec.splits_for("test")
    if predictions is not None:
        names = [name for name in names if name in predictions] or list(predictions)
    if not names:
        raise UsageError("There are no predictions to audit.")
    return [name for name in names if name in sides and {1, -1} <= {*sides[name]}] or names


def _labels(model: Any, data: Dataset, name: str, transform: Transform | None) -> Integers:
    split = data.split(name, transform)
    if isinstance(model, Mapping) and name not in model:
        raise UsageError(f"There are no predictions for {name}.")
    outputs = model[name] if isinstance(model, Mapping) else _outputs(model, split)
    return np.asarray(read_split(data, name, outputs).mean(0).argmax(-1))


def _outputs(model: Callable[[Tensor], Any], split: Split) -> NDArray[Any]:
    tensors = chain(model.parameters(), model.buffers()) if isinstance(model, nn.Module) else ()
    like = next((t for t in tensors if t.is_floating_point()), torch.zeros(()))
    parts = []
    with torch.no_grad(), evaluating(model), progress("Predicting", len(split)) as advance:
        for x in in_order(split):
            given = model(x.to(like) if isinstance(x, Tensor) else x)
            parts.append(np.atleast_1d(as_array(getattr(given, "logits", given))))
            advance(len(x))
    return np.concatenate(parts)


def _rate(hits: NDArray[np.bool_]) -> Rate:
    return Rate(**dict(of_rate(float(hits.mean()), len(hits))), count=len(hits))


def _by_side(
    hits: NDArray[np.bool_], labels: Integers, side: Integers
) -> tuple[Rate, Rate] | tuple[None, None]:
    """A class that is merely hard must not look like a shortcut, so both sides give each class the
    same weight: that of Mantel and Haenszel."""
    classes = labels.max() + 1
    sizes, right = (
        np.array([np.bincount(labels[rows & (side == s)], minlength=classes) for s in (1, -1)])
        for rows in (np.True_, hits)
    )
    both = sizes.all(0)
    if not both.any():
        return None, None
    sizes, right = sizes[:, both], right[:, both]
    weights = sizes.prod(0) / sizes.sum(0)

    def rate(counts: Integers, correct: Integers) -> Rate:
        mean = float(np.average(correct / counts, weights=weights))
        effective = weights.sum() ** 2 / (weights**2 / counts).sum()
        return Rate(**dict(of_rate(mean, effective)), count=int(counts.sum()))

    return rate(sizes[0], right[0]), rate(sizes[1], right[1])


def _bfr(data: Dataset, predicted: Mapping[str, Integers]) -> Rate | None:
    for metric in data.spec.metrics:
        (name, *others), plain = metric.splits, not (metric.where or metric.of_members)
        if metric.name.endswith("bfr") and plain and not others and name in predicted:
            return _rate(predicted[name] == data.split(name).metadata[metric.target].numpy())
    return None
