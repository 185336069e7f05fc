"""Reading predictions that were made elsewhere, as class probabilities [M, N, classes] by split."""

import math
import re
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shortbench.audits.arrays import as_probabilities, check_probabilities, one_hot
from shortbench.audits.file_names import FileNames
from shortbench.data.dataset import Dataset, splits_of
from shortbench.data.photo_split import file_names
from shortbench.data.sources.listings import is_image, plain_value
from shortbench.data.spec import DatasetSpec
from shortbench.scoring.ensembles import Probabilities
from shortbench.support.errors import UsageError
from shortbench.support.spreadsheets import Row, number, read_rows

SIZE_LIMIT_MB = 100

_PREDICTION_COLUMNS = (
    "predicted_name",
    "predicted_number",
    "prediction",
    "predictions",
    "predicted",
    "predicted_label",
    "pred",
    "y_pred",
)
_NAME_COLUMNS = ("file_name", "filename", "file", "path", "image", "image_id", "image_name")
_ID = re.compile(r"\w+-\d+-[0-9a-f]{6}", re.IGNORECASE)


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
    try:
        probabilities = as_probabilities(array, sum(sizes.values()), dataset.spec.classes)
    except ValueError as error:
        order = ", ".join(f"{name} ({size:,})" for name, size in sizes.items())
        raise ValueError(f"{error} The rows are those of {order}.") from None
    return _divided(probabilities, sizes)


def _divided(probabilities: NDArray[np.float32], sizes: Mapping[str, int]) -> Probabilities:
    parts = np.split(probabilities, np.cumsum(list(sizes.values()))[:-1], axis=1)
    return dict(zip(sizes, parts, strict=True))


def _from_table(rows: Sequence[Row], dataset: Dataset) -> Probabilities:
    spec, splits = dataset.spec, splits_of(dataset)
    ids = {
        name: [example_id(name, row, dataset.fingerprint) for row in range(len(split))]
        for name, split in splits.items()
    }
    known = {key for keys in ids.values() for key in keys}
    names = {name: own for name, split in splits.items() if (own := file_names(split))}
    header, body = _header_and_body(rows, known, ("id", *_NAME_COLUMNS) if names else ("id",))
    columns = _value_columns(header, spec.classes)
    for row in body:
        if len(row.cells) > len(header) and any(row.cells[len(header) :]):
            raise ValueError(f"line {row.line} has more cells than the header.")

    if names and ("id" not in header or not _ID.fullmatch(body[0].cell(header.index("id")))):
        column = next(header.index(name) for name in (*_NAME_COLUMNS, "id") if name in header)
        by_split = _by_name(body, column, names, spec)
    else:
        by_split = _by_id(body, header.index("id"), ids, spec)
    values = _values(
        [row for own in by_split.values() for row in own], header, columns, spec.classes
    )
    return _divided(values, {name: len(own) for name, own in by_split.items()})


def _by_id(
    body: Sequence[Row], column: int, ids: Mapping[str, Sequence[str]], spec: DatasetSpec
) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in body:
        found.setdefault(row.cell(column).lower(), []).append(row)
    wanted = [
        name
        for name, role in spec.splits.items()
        if role == "test" or (role != "train" and not found.keys().isdisjoint(ids[name]))
    ]
    known = {key for keys in ids.values() for key in keys}
    needed = [key for name in wanted for key in ids[name]]
    if known.isdisjoint(found):
        raise ValueError(
            f"its ids, such as {next(iter(found))!r}, are not this data's, such as {needed[0]!r}. "
            "Give the export's folder as --dataset, or the --data-seed and --set that made it."
        )
    _check_keys("ids", found, known, needed)
    return {name: [found[key][0] for key in ids[name]] for name in wanted}


def _by_name(
    body: Sequence[Row], column: int, names: Mapping[str, Sequence[str]], spec: DatasetSpec
) -> dict[str, list[Row]]:
    """The user does not choose which images are held out, so rows for any others are passed over,
    and a validation split counts only if it is whole."""
    tests = [file for name in spec.splits_for("test") for file in names[name]]
    everything, tested = FileNames(f for own in names.values() for f in own), FileNames(tests)
    found: dict[str, list[Row]] = {}
    for row in body:
        try:
            file = everything.find(row.cell(column))
        except ValueError:  # a short name that several splits have means the test image
            file = tested.find(row.cell(column))
        if file is not None:
            found.setdefault(file, []).append(row)
    _check_keys("images", found, found.keys(), tests)
    whole = (n for n in spec.splits_for("val", "ood_val", "test") if found.keys() >= {*names[n]})
    return {name: [found[file][0] for file in names[name]] for name in whole}


def _header_and_body(
    rows: Sequence[Row], known: set[str], keys: Sequence[str]
) -> tuple[list[str], Sequence[Row]]:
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
        if set(keys).intersection(header):
            return header, body
        first = body[0].cell(0)
        if header[0] == "" and (
            first.lower() in known or (len(keys) > 1 and is_image(Path(first)))
        ):
            return ["id", *header[1:]], body
    or_names = ", nor one named file_name" if len(keys) > 1 else ""
    raise ValueError(f"no header with a column named id, above ids such as {min(known)}{or_names}.")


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


def _check_keys(
    kind: str, found: Mapping[str, Sequence[Row]], known: Set[str], wanted: Sequence[str]
) -> None:
    def where(key: str) -> str:
        return f"{key!r} (line {' and '.join(str(row.line) for row in found[key][:2])})"

    faults = {
        "unknown": [where(key) for key in found if key not in known],
        "repeated": [where(key) for key in found if key in known and len(found[key]) > 1],
        "missing": [repr(key) for key in wanted if key not in found],
    }
    parts = [
        f"{fault} {kind} ({len(keys):,}): {', '.join(keys[:5])}{', …' if len(keys) > 5 else ''}"
        for fault, keys in faults.items()
        if keys
    ]
    if parts:
        raise ValueError(f"{'; '.join(parts)}.")


def _values(
    rows: Sequence[Row], header: Sequence[str], columns: Sequence[int], classes: Sequence[str]
) -> NDArray[np.float32]:
    if len(columns) == 1:
        return one_hot(_labels(rows, columns[0], header[columns[0]], classes), len(classes))
    values = np.array([[[number(row.cell(c)) for c in columns] for row in rows]], dtype=np.float32)
    check_probabilities(values, lambda position: f"line {rows[position].line}")
    return values


def _labels(rows: Sequence[Row], column: int, heading: str, classes: Sequence[str]) -> list[int]:
    """The whole column holds the classes' numbers, or else their names."""

    def as_number(text: str) -> int | None:
        value = {"false": 0, "true": 1}.get(text.lower(), number(text))
        return int(value) if value in range(len(classes)) else None

    def as_key(text: str) -> str | float:
        return plain_value(text) if math.isnan(number(text)) else number(text)

    names = {as_key(name): label for label, name in enumerate(classes)}
    texts = [row.cell(column) for row in rows]
    ways = {
        "predicted_number": [as_number(text) for text in texts],
        "predicted_name": [names.get(as_key(text)) for text in texts],
    }
    readings = [ways[heading]] if heading in ways else list(ways.values())
    best = min(readings, key=lambda labels: labels.count(None))
    if None in best:
        row, last = rows[best.index(None)], len(classes) - 1
        wanted = "a class's name" if best is ways["predicted_name"] else f"a class from 0 to {last}"
        raise ValueError(f"line {row.line} predicts {row.cell(column)!r}, not {wanted}.")
    if any(None not in labels and labels != best for labels in readings):
        raise ValueError(
            f"its predictions may be the classes' names ({', '.join(classes[:5])}) or their "
            "numbers, which count from 0. Call the column predicted_name or predicted_number."
        )
    return [label for label in best if label is not None]
