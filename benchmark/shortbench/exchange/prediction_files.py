"""Reading predictions that were made elsewhere, as class probabilities [M, N, classes] by split."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortbench.datasets.dataset import Dataset
from shortbench.scoring.ensembles import Probabilities
from shortbench.support.errors import UsageError
from shortbench.support.spreadsheets import Row, number, read_rows

SIZE_LIMIT_MB = 100

_PREDICTION_COLUMNS = (
    "prediction",
    "predictions",
    "predicted",
    "predicted_label",
    "pred",
    "y_pred",
)


def example_id(split: str, row: int, fingerprint: str) -> str:
    """With a bit of the fingerprint, so that predictions for other data are not scored."""
    return f"{split}-{row}-{fingerprint[:6]}"


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > SIZE_LIMIT_MB * 10**6:
        size = path.stat().st_size / 10**6
        raise UsageError(f"{path} has {size:,.0f} MB, and the limit is {SIZE_LIMIT_MB} MB.")


def read_predictions(path: Path, dataset: Dataset) -> Probabilities:
    """For every test split, and for each validation split that a CSV covers."""
    with path.open("rb") as file:
        is_array = file.read(6) == b"\x93NUMPY" or path.suffix.lower() == ".npy"
    try:
        return _from_array(path, dataset) if is_array else _from_table(read_rows(path), dataset)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _from_array(path: Path, dataset: Dataset) -> Probabilities:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"not a whole NPY array of numbers ({error})") from None
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise ValueError("not one array of numbers. Write it with numpy.save.")
    sizes = {name: len(dataset.split(name)) for name in dataset.spec.splits_for("test")}
    rows, classes = sum(sizes.values()), len(dataset.spec.classes)
    if array.shape in ((rows,), (rows, 1)):
        if (bad := np.flatnonzero(~np.isin(array, range(classes)))).size:
            raise ValueError(
                f"row {bad[0]} has {array.flat[bad[0]]}, not a class from 0 to {classes - 1}."
            )
        array = np.eye(classes)[array.ravel().astype(np.int64)]
    elif array.shape[-2:] != (rows, classes) or array.ndim > 3 or not array.size:
        order = ", ".join(f"{name} ({size:,})" for name, size in sizes.items())
        raise ValueError(
            f"the shape is {list(array.shape)}. Expected labels [{rows}], or probabilities "
            f"[{rows}, {classes}] or [members, {rows}, {classes}], for the rows of {order}."
        )
    probabilities = array.reshape(-1, rows, classes).astype(np.float32)
    _check_probabilities(probabilities, [f"row {row}" for row in range(rows)])
    parts = np.split(probabilities, np.cumsum(list(sizes.values()))[:-1], axis=1)
    return dict(zip(sizes, parts, strict=True))


def _from_table(rows: Sequence[Row], dataset: Dataset) -> Probabilities:
    spec = dataset.spec
    ids = {
        name: [example_id(name, i, dataset.fingerprint) for i in range(len(dataset.split(name)))]
        for name in spec.splits
    }
    known = {key for keys in ids.values() for key in keys}
    header, body = _header_and_body(rows, known)
    columns = _value_columns(header, spec.classes)
    for row in body:
        if len(row.cells) > len(header) and any(row.cells[len(header) :]):
            raise ValueError(f"line {row.line} has more cells than the header.")

    found: dict[str, list[Row]] = {}
    for row in body:
        found.setdefault(row.cell(header.index("id")).lower(), []).append(row)
    wanted = [
        name
        for name, role in spec.splits.items()
        if role == "test" or (role != "train" and not found.keys().isdisjoint(ids[name]))
    ]
    _check_ids(found, known, [key for name in wanted for key in ids[name]])
    return {
        name: _values([found[key][0] for key in ids[name]], columns, spec.classes)
        for name in wanted
    }


def _header_and_body(rows: Sequence[Row], known: set[str]) -> tuple[list[str], Sequence[Row]]:
    """Passes over titles, and names the id column where pandas or R left it without a name."""
    for position, row in enumerate(rows[:20]):
        header = [re.sub(r"[\s.-]+", "_", cell.lower()) for cell in row.cells]
        body = rows[position + 1 :]
        if not body or known.intersection(cell.lower() for cell in row.cells):
            break
        if header.count("id") > 1:
            raise ValueError("two columns are named id.")
        if len(body[0].cells) == len(header) + 1 and body[0].cells[-1] and header[-1]:
            header.insert(0, "")  # R's write.table gives row names no heading
        if "id" in header:
            return header, body
        if header[0] == "" and body[0].cell(0).lower() in known:
            return ["id", *header[1:]], body
    raise ValueError(f"no header with a column named id, above ids such as {min(known)}.")


def _value_columns(header: Sequence[str], classes: Sequence[str]) -> list[int]:
    """One column of labels, or one of probabilities for each class."""
    labels = [i for i, name in enumerate(header) if name in _PREDICTION_COLUMNS]
    if len(labels) > 1:
        raise ValueError(f"both {header[labels[0]]} and {header[labels[1]]} look like predictions.")
    if labels:
        return labels
    for pattern in ("p{}", "p_{}", "prob_{}", "{}"):
        names = [pattern.format(label) for label in range(len(classes))]
        if all(header.count(name) == 1 for name in names):
            return [header.index(name) for name in names]
    raise ValueError(
        f"no column named prediction, nor p0 to p{len(classes) - 1} for probabilities. "
        f"The columns are: {', '.join(filter(None, header))}."
    )


def _check_ids(found: Mapping[str, Sequence[Row]], known: set[str], wanted: Sequence[str]) -> None:
    if known.isdisjoint(found):
        raise ValueError(
            f"its ids, such as {next(iter(found))!r}, are not this data's, such as {wanted[0]!r}. "
            "Give the export's folder as --dataset, or the --data-seed and --set that made it."
        )

    def where(key: str) -> str:
        return f"{key!r} (line {' and '.join(str(row.line) for row in found[key][:2])})"

    faults = {
        "unknown": [where(key) for key in found if key not in known],
        "repeated": [where(key) for key in found if key in known and len(found[key]) > 1],
        "missing": [repr(key) for key in wanted if key not in found],
    }
    parts = [
        f"{kind} ids ({len(keys):,}): {', '.join(keys[:5])}{', …' * (len(keys) > 5)}"
        for kind, keys in faults.items()
        if keys
    ]
    if parts:
        raise ValueError(f"{'; '.join(parts)}.")


def _values(
    rows: Sequence[Row], columns: Sequence[int], classes: Sequence[str]
) -> NDArray[np.float32]:
    if len(columns) == 1:
        labels = [_label(row, columns[0], classes) for row in rows]
        return np.eye(len(classes), dtype=np.float32)[labels][None]
    values = np.array([[[number(row.cell(c)) for c in columns] for row in rows]], dtype=np.float32)
    _check_probabilities(values, [f"line {row.line}" for row in rows])
    return values


def _label(row: Row, column: int, classes: Sequence[str]) -> int:
    text = row.cell(column)
    value = {"false": 0, "true": 1}.get(text.lower(), number(text))
    if value in range(len(classes)):
        return int(value)
    if text in classes:
        return classes.index(text)
    raise ValueError(
        f"line {row.line} predicts {text!r}, not a class from 0 to {len(classes) - 1}."
    )


def _check_probabilities(values: NDArray[Any], places: Sequence[str]) -> None:
    sound = (values >= 0).all(-1) & (np.abs(values.sum(-1) - 1) <= 0.05)  # they may be rounded
    if not sound.all():
        raise ValueError(
            f"{places[np.argwhere(~sound)[0][1]]} does not hold probabilities: numbers from 0 to 1 "
            "that sum to 1. For logits, apply a softmax."
        )
