"""Predictions as a program holds them: tensors, arrays, lists, or dicts by file name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from shortbench.audits.file_names import FileNames
from shortbench.data.dataset import Dataset
from shortbench.support.errors import UsageError


def read_split(dataset: Dataset, name: str, predictions: Any) -> NDArray[np.float32]:
    """Returns probabilities [members, N, classes]."""
    split = dataset.split(name)
    try:
        if isinstance(predictions, Mapping):
            predictions = _in_order(predictions, split.content.file_names())
        return as_probabilities(
            as_array(predictions), len(split), dataset.spec.classes, logits=True
        )
    except ValueError as error:
        raise UsageError(f"The predictions for {name}: {error}") from None


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, Tensor):
        detached = values.detach().cpu()
        return (detached.float() if detached.is_floating_point() else detached).numpy()
    if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
        values = list(map(as_array, values))
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError("their rows differ in length. If they are batches, join them.") from None


def as_probabilities(
    array: NDArray[Any], rows: int, classes: Sequence[str], *, logits: bool = False
) -> NDArray[np.float32]:
    """Returns [members, rows, classes], or raises ValueError. With `logits`, one model may give any
    scores."""
    count = len(classes)
    if array.shape in ((rows,), (rows, 1)):
        named = array.dtype.kind in "OU"
        known = np.isin(array, classes if named else range(count)).ravel()
        if not known.all():
            wanted = f"one of {', '.join(classes)}" if named else f"a class from 0 to {count - 1}"
            raise ValueError(
                f"row {known.argmin()} has {array.flat[known.argmin()]}, not {wanted}."
            )
        return one_hot([*map(classes.index, array.ravel())] if named else array.ravel(), count)
    if array.shape[-2:] != (rows, count) or array.ndim > 3 or not array.size:
        raise ValueError(
            f"the shape is {list(array.shape)}. Expected labels [{rows}], or probabilities "
            f"[{rows}, {count}] or [members, {rows}, {count}]."
        )
    values = array.reshape(-1, rows, count).astype(np.float32)
    if not (logits and len(values) == 1 and np.isfinite(values.max(-1)).all()):
        check_probabilities(values, "row {}".format)
    return values


def one_hot(labels: Any, classes: int) -> NDArray[np.float32]:
    values = np.zeros((1, len(labels), classes), np.float32)
    values[0, np.arange(len(labels)), np.asarray(labels, np.int64)] = 1
    return values


def check_probabilities(values: NDArray[Any], place: Callable[[int], str]) -> None:
    sound = (values >= 0).all(-1) & (np.abs(values.sum(-1) - 1) <= 0.05)  # they may be rounded
    if not sound.all():
        raise ValueError(
            f"{place(np.argwhere(~sound)[0][1])} does not hold probabilities: numbers from 0 to 1 "
            "that sum to 1. For logits, apply a softmax."
        )


def _in_order(predictions: Mapping[Any, Any], names: Sequence[str] | None) -> list[Any]:
    if names is None:
        raise ValueError("only your own images have file names. Give one for each row, in order.")
    known, found = FileNames(names), dict[str, Any]()
    for key, value in predictions.items():
        if (name := known.find(str(key))) in found:
            raise ValueError(f"two of their keys name {name}.")
        if name is not None:
            found[name] = value
    if missing := [name for name in names if name not in found]:
        raise ValueError(f"{len(missing):,} images have none, such as {missing[0]}.")
    return [found[name] for name in names]
