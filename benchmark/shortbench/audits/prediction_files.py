"""Reading predictions that were made elsewhere, as class probabilities [M, N, classes] by split."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortbench.audits.arrays import as_probabilities, check_probabilities, one_hot
from shortbench.audits.file_names import FileNames
from shortbench.data.dataset import Dataset, splits_of
from shortbench.data.manifest import example_id
from shortbench.scoring.ensembles import Probabilities
from shortbench.support.errors import UsageError
from shortbench.support.spreadsheets import number, plain_value, read_table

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
_PROBABILITY_COLUMNS = ("p{}", "p_{}", "prob_{}", "{}")
_ID = re.compile(r"\w+-\d+-[0-9a-f]{6}", re.IGNORECASE)

Keys = Mapping[str, Sequence[str]]
"""For each split, the id or the file name of each row."""


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > SIZE_LIMIT_MB * 10**6:
        size = path.stat().st_size / 10**6
        raise UsageError(f"{path} has {size:,.0f} MB, and the limit is {SIZE_LIMIT_MB} MB.")


def read_predictions(path: Path, dataset: Dataset) -> Probabilities:
    """Reads those of every test split, and of each validation split that a CSV covers."""
    with path.open("rb") as file:
        is_array = file.read(6) == b"\x93NUMPY" or path.suffix.lower() == ".npy"
    try:
        return _from_array(path, dataset) if is_array else _from_table(path, dataset)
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


def _from_table(path: Path, dataset: Dataset) -> Probabilities:
    spec, splits = dataset.spec, splits_of(dataset)
    firsts = [pattern.format(0) for pattern in _PROBABILITY_COLUMNS]
    table = read_table(path, ["id", *_NAME_COLUMNS, *_PREDICTION_COLUMNS, *firsts])
    table.columns = [re.sub(r"[\s.-]+", "_", heading.lower()) for heading in table.columns]
    names = {name: files for name, split in splits.items() if (files := split.content.file_names())}
    given = _key_column(table, _NAME_COLUMNS if names else ())
    if names and not _ID.fullmatch(given.iloc[0]):
        found, keys = _match_names(given, names, spec.splits_for("test"))
    else:
        found, keys = _match_ids(given, dataset)
    wanted = [key for split_keys in keys.values() for key in split_keys]
    rows = table.loc[pd.Series(found.index, found)[wanted]]
    return _divided(_values(rows, spec.classes), {name: len(keys[name]) for name in keys})


def _key_column(table: pd.DataFrame, name_columns: Sequence[str]) -> pd.Series:
    """Finds the export's ids, or else file names. pandas and R may leave that column unnamed."""
    if list(table.columns).count("id") > 1:
        raise ValueError("two columns are named id.")
    headings = [name for name in (*name_columns, "id", "") if name in table]
    columns = [table[[name]].iloc[:, 0] for name in headings]
    columns = [column for column in columns if column.name or not column.iloc[0].isdecimal()]
    if not columns:
        or_names = ", nor one named file_name" if name_columns else ""
        raise ValueError(f"no header with a column named id{or_names}.")
    return next((column for column in columns if _ID.fullmatch(column.iloc[0])), columns[0])


def _match_ids(given: pd.Series, dataset: Dataset) -> tuple[pd.Series, Keys]:
    """Returns the id on each line, and those of the splits that are to be scored."""
    found, roles = given.str.lower(), dataset.spec.splits
    ids = {
        name: [example_id(name, row, dataset.fingerprint) for row in range(len(split))]
        for name, split in splits_of(dataset).items()
    }
    known = found.isin([key for keys in ids.values() for key in keys])
    begun = [name for name in ids if roles[name] != "train" and found.isin(ids[name]).any()]
    scored = {name: ids[name] for name in ids if roles[name] == "test" or name in begun}
    if not known.any():
        example = next(iter(scored.values()))[0]
        raise ValueError(
            f"its ids, such as {given.iloc[0]!r}, are not this data's, such as {example!r}. "
            "Give the export's folder as --dataset, or the --data-seed and --set that made it."
        )
    _check_keys("ids", found, known, scored)
    return found, scored


def _match_names(given: pd.Series, names: Keys, tests: Sequence[str]) -> tuple[pd.Series, Keys]:
    """Returns the image on each line, and those of the splits that are to be scored.

    The user does not choose which images are held out, so rows for any others are passed over, and
    a validation split counts only if it is whole.
    """
    everything = FileNames(file for files in names.values() for file in files)
    tested = FileNames(file for name in tests for file in names[name])

    def find(text: str) -> str | None:
        try:
            return everything.find(text)
        except ValueError:  # a short name that several splits have means the test image
            return tested.find(text)

    found = given.map(find).dropna()
    whole = [name for name in names if name != "train" and set(found) >= set(names[name])]
    scored = {name: names[name] for name in names if name in tests or name in whole}
    _check_keys("images", found, found.notna(), scored)
    return found, scored


def _check_keys(kind: str, found: pd.Series, known: pd.Series, wanted: Keys) -> None:
    def with_lines(key: str) -> str:
        lines = " and ".join(map(str, found.index[found == key][:2]))
        return f"{key!r} (line {lines})" if lines else repr(key)

    present = set(found)
    faults = {
        "unknown": list(found[~known].unique()),
        "repeated": list(found[known & found.duplicated()].unique()),
        "missing": [key for keys in wanted.values() for key in keys if key not in present],
    }
    parts = [
        f"{fault} {kind} ({len(keys):,}): {', '.join(map(with_lines, keys[:5]))}"
        + (", …" if len(keys) > 5 else "")
        for fault, keys in faults.items()
        if keys
    ]
    if parts:
        raise ValueError(f"{'; '.join(parts)}.")


def _values(rows: pd.DataFrame, classes: Sequence[str]) -> NDArray[np.float32]:
    """Reads one column of labels, or a column of probabilities for each class."""
    header = list(rows.columns)
    labels = [name for name in header if name in _PREDICTION_COLUMNS]
    if len(labels) > 1:
        raise ValueError(f"both {labels[0]} and {labels[1]} look like predictions.")
    if labels:
        return one_hot(_labels(rows[labels[0]], classes), len(classes))
    for pattern in _PROBABILITY_COLUMNS:
        names = [pattern.format(label) for label in range(len(classes))]
        if all(header.count(name) == 1 for name in names):
            values: NDArray[np.float32] = np.array([rows[names].map(number)], dtype=np.float32)
            check_probabilities(values, lambda position: f"line {rows.index[position]}")
            return values
    raise ValueError(
        f"no column named prediction, nor p0 to p{len(classes) - 1} for probabilities. "
        f"The columns are: {', '.join(filter(None, header))}."
    )


def _labels(texts: pd.Series, classes: Sequence[str]) -> pd.Series:
    """The whole column holds the classes' numbers, or else their names."""

    def as_number(text: str) -> float | None:
        value = {"false": 0, "true": 1}.get(text.lower(), number(text))
        return value if value in range(len(classes)) else None

    def as_key(text: str) -> str | float:
        return plain_value(text) if math.isnan(number(text)) else number(text)

    names = {as_key(name): label for label, name in enumerate(classes)}
    ways = {
        "predicted_number": texts.map(as_number),
        "predicted_name": texts.map(lambda text: names.get(as_key(text))),
    }
    readings = [ways[texts.name]] if texts.name in ways else list(ways.values())
    best = max(readings, key=pd.Series.count)
    if best.hasnans:
        line, last = best.isna().idxmax(), len(classes) - 1
        wanted = "a class's name" if best is ways["predicted_name"] else f"a class from 0 to {last}"
        raise ValueError(f"line {line} predicts {texts[line]!r}, not {wanted}.")
    if any(not labels.hasnans and (labels != best).any() for labels in readings):
        raise ValueError(
            f"its predictions may be the classes' names ({', '.join(classes[:5])}) or their "
            "numbers, which count from 0. Call the column predicted_name or predicted_number."
        )
    return best
