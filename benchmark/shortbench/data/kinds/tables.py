"""Inputs that are the rows of a table: numbers, categories, booleans and missing values."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import torch
from pandas.api.types import is_integer_dtype, is_numeric_dtype
from torch import Tensor

from shortbench.data.inputs import Index, Inputs, on_cpu
from shortbench.data.kinds import table_columns as columns
from shortbench.data.kinds.base import (
    STORED_TABLE,
    DigestedInputs,
    Exported,
    Origin,
    digest_rows,
    row_digests,
)
from shortbench.data.kinds.features import RATE_FOR_FEW
from shortbench.data.kinds.table_files import from_storable, to_storable
from shortbench.data.preparing.features import FeatureInputs, LargeFeatures
from shortbench.data.sources.images import digest
from shortbench.models.recipe import Recipe
from shortbench.support.console import note, warn
from shortbench.support.errors import UsageError, did_you_mean, first_few
from shortbench.support.records import Record

if TYPE_CHECKING:
    from shortbench.data.preparing.preparation import Preparation

TABLE_RANGES = {"learning_rate": (3e-4, 1.0), "weight_decay": (1e-4, 10.0)}
"""Those of the search. With few features, the best values often lie above the usual ranges."""
_WITH_GAPS = {pyarrow.bool_(): pd.BooleanDtype()}
_ROWS_TO_DIGEST = 50_000
_MOST_VALUES_AT_ONCE = 20_000_000
"""A table with more features than this in all is one-hot encoded a batch at a time."""


class Encoding(Record):
    """What a table's training rows have taught. Columns are in the order of their names."""

    numbers: dict[str, tuple[float, float]]
    """Each column's mean and standard deviation."""
    incomplete: list[str]
    """The columns of numbers with missing values. Each gets a feature that marks those."""
    categories: dict[str, list[str]]
    """Each column's categories, with "" for a missing value."""
    rare: dict[str, list[str]]
    """Those of them that get no feature."""


@dataclass(frozen=True, eq=False)
class TableInputs(DigestedInputs):
    """Its items are positions in a frame, which all splits share."""

    frame: pd.DataFrame
    """Each column has a numeric type, or holds the names of categories."""
    as_given: pd.DataFrame
    """The same rows with their owner's values and types, which a user's model may depend on."""

    kind = "table"
    column = "features"
    rows_at_once = 8192

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """A row's digest does not depend on the order of the columns, or on how they are stored."""
        as_given, names = frame.reset_index(drop=True), sorted(frame.columns)
        frame = pd.concat([columns.plain(column) for _, column in as_given.items()], axis=1)
        prefix, digests = json.dumps(names).encode(), []
        for start in range(0, len(frame), _ROWS_TO_DIGEST):
            part = frame.iloc[start : start + _ROWS_TO_DIGEST]
            floats = np.column_stack([columns.as_floats(part[name]) for name in names])
            digests.append(digest_rows(row_digests(floats, prefix)))
        return cls(torch.cat(digests), np.arange(len(frame)), frame, as_given)

    @classmethod
    def read(cls, values: Any, origin: Origin) -> Self:
        frame = _as_frame(values)
        for _, column in frame.items():
            columns.checked(column, origin)
            if is_integer_dtype(column) and not origin.lists_features:
                columns.check_not_row_numbers(column)
        return cls.of(frame)

    @classmethod
    def read_cells(cls, cells: pd.DataFrame, origin: Origin) -> Self:
        frame = pd.concat([columns.parsed(v, origin) for _, v in _as_frame(cells).items()], axis=1)
        inputs = cls.read(frame, origin)
        for _, column in inputs.frame.items():  # a file's whole numbers are floats by now
            if is_numeric_dtype(column) and not origin.lists_features:
                columns.check_not_row_numbers(column)
        return inputs

    @classmethod
    def read_new(cls, values: Any, origin: Origin, how: "Preparation") -> Self:
        frame, encoding = _as_frame(values), Encoding(**how.learnt)
        _check_has(frame, [*encoding.numbers, *encoding.categories])
        kept = {}
        for name in encoding.numbers:
            kept[name] = columns.checked_numbers(frame[name], origin)
        for name, known in encoding.categories.items():
            kept[name] = columns.with_missing(frame[name], origin, known)
            if unseen := sorted(set(columns.as_categories(kept[name])[1]) - {"", *known}):
                values = ", ".join(first_few(list(map(repr, unseen))))
                warn(
                    f"The column {name!r} has values that were not in the training data: {values}. "
                    "For those rows, the model predicts from the other columns."
                )
        return cls.of(pd.DataFrame(kept))

    @classmethod
    def without(cls, values: Any, others: Iterable[pd.Series]) -> Any:
        frame, given = _as_frame(values), list(others)
        held = [k for k, v in frame.items() if any(_is_same(v, other) for other in given)]
        if held:
            note(
                f"Left out of the inputs, as the labels, the split or the units: {', '.join(held)}."
            )
        if len(held) == frame.shape[1]:
            raise UsageError("The table has no column but the labels, the split or the units.")
        return frame.drop(columns=held)

    def check_without_labels(self, labels: pd.Series) -> None:
        if len(labels) < max(columns.FEWEST_TO_JUDGE, 2 * labels.nunique()):
            return
        for name in self.frame:
            column = self._column(name)
            if _divide_alike(column, labels):
                raise UsageError(
                    f"The column {name!r} has one value for each class, so it is the labels under "
                    "other names. Drop it (columns.drop in a TOML file)."
                )
            if name == labels.name and labels.groupby(_codes(column)).nunique().max() == 1:
                raise UsageError(
                    f"The labels were made from the column {name!r}, which gives them away. Drop "
                    "it. To keep it as an input, give the labels with .to_numpy()."
                )

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.frame.shape[1],)

    @property
    def equal_by_chance(self) -> bool:
        return True

    def batch(self, index: Index) -> Any:
        """Returns a tensor if all columns hold numbers, and otherwise a frame, or a row's dict."""
        if all(map(is_numeric_dtype, self.frame.dtypes)):
            numbers = self.frame.iloc[self.items[on_cpu(index)]]
            return torch.tensor(numbers.to_numpy(np.float32, na_value=np.nan))
        rows = self.raw(index)
        return rows.to_dict() if rows.ndim == 1 else rows

    def raw(self, index: Index) -> Any:
        rows = self.as_given.iloc[self.items[on_cpu(index)]]
        return rows.reset_index(drop=True) if rows.ndim > 1 else rows.rename(None)

    def joined(self, others: Sequence[Self]) -> Self:
        if all(other.frame is self.frame for other in others):
            return super().joined(others)
        return self.of(pd.concat([part.raw(slice(None)) for part in (self, *others)]))

    def layout(self) -> Any:
        stored = to_storable(self.as_given)
        values = digest(pd.util.hash_pandas_object(stored).to_numpy())  # as they are spelt
        return [values, stored.attrs, *(f"{k} {dtype!r}" for k, dtype in stored.dtypes.items())]

    def save(self, folder: Path, scratch: Path) -> None:
        to_storable(self.as_given).to_parquet(folder / STORED_TABLE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.of(from_storable(pd.read_parquet(folder / STORED_TABLE)))

    def exported(self) -> Exported:
        from datasets import Features

        frame = self.frame.take(self.items).reset_index(drop=True)
        as_text = {name: "string" for name in frame if not is_numeric_dtype(frame[name])}
        table = pyarrow.Table.from_pandas(frame.astype(as_text)).replace_schema_metadata()
        return Exported(dict(Features.from_arrow_schema(table.schema)), table.to_struct_array())

    @classmethod
    def from_export(cls, file: Path, *, in_files: bool) -> Self:
        cells = pyarrow.parquet.read_table(file, columns=[cls.column])[cls.column]
        return cls.of(pyarrow.Table.from_struct_array(cells).to_pandas(types_mapper=_WITH_GAPS.get))

    def shown(self, row: int) -> str:
        def text(value: Any) -> str:
            return "?" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else value

        return ", ".join(f"{name}={text(value)}" for name, value in self.raw(row).items())

    def usual_fields(self, recipe: Recipe) -> dict[str, Any]:
        return {"recipe": recipe.replace(learning_rate=RATE_FOR_FEW), "ranges": TABLE_RANGES}

    def learn(self, how: "Preparation") -> dict[str, Any]:
        from sklearn.preprocessing import OneHotEncoder, StandardScaler

        numbers, incomplete, categories, rare = {}, [], {}, {}
        for name in sorted(self.frame.columns):
            column = self._column(name)
            if is_numeric_dtype(column):
                values = columns.as_numbers(column)[:, None]
                scaler = StandardScaler().fit(
                    np.nan_to_num(values) if column.isna().all() else values
                )
                numbers[name] = float(scaler.mean_[0]), float(scaler.scale_[0])
                incomplete += [name] if column.hasnans else []
            else:
                codes, names = columns.as_categories(column)
                # One of its categories stands for all the rare ones.
                encoder = OneHotEncoder(max_categories=columns.MOST_CATEGORIES + 1).fit(
                    codes[:, None]
                )
                (seen,), (infrequent,) = encoder.categories_, encoder.infrequent_categories_
                categories[name] = [names[code] for code in seen]
                rare[name] = [] if infrequent is None else [names[code] for code in infrequent]
        encoding = Encoding(
            numbers=numbers, incomplete=incomplete, categories=categories, rare=rare
        )
        return encoding.model_dump()

    def prepared(self, how: "Preparation") -> Inputs:
        """Scales the numbers, with the mean for a missing one, and one-hot encodes the rest."""
        encoding = self._encoding(how)
        dense = len(encoding.numbers) + len(encoding.incomplete)
        rows = np.empty((len(self), dense + len(encoding.categories)), np.float32)
        features = iter(rows.T)
        for name, (mean, deviation) in encoding.numbers.items():
            scaled = (columns.as_numbers(self._column(name)) - mean) / deviation
            next(features)[:] = np.nan_to_num(scaled)
        for name in encoding.incomplete:
            next(features)[:] = self._column(name).isna()
        width = dense
        for name, known in encoding.categories.items():
            common = pd.Index(known).difference(encoding.rare[name], sort=False)
            codes, names = columns.as_categories(self._column(name))
            places = common.get_indexer(names)[codes]
            next(features)[:] = np.where(places < 0, -1, width + places)
            width += len(common)
        encoded = OneHotFeatures(torch.from_numpy(rows), dense, width)
        if len(self) * width > _MOST_VALUES_AT_ONCE:
            return encoded
        return FeatureInputs(encoded.batch(slice(None)))

    def like_training(self, how: "Preparation") -> Self:
        """Gives each column of categories those of training. Any other becomes a missing value."""
        encoding, frame = self._encoding(how), {}
        for name in encoding.numbers:
            frame[name] = columns.as_numbers(self._column(name))
        for name, known in encoding.categories.items():
            codes, names = columns.as_categories(self._column(name))
            categories = pd.Index([category for category in known if category], dtype=str)
            frame[name] = pd.Categorical.from_codes(
                categories.get_indexer(names)[codes], categories
            )
        in_order = pd.DataFrame(frame).sort_index(axis=1)
        return replace(self, items=np.arange(len(self)), frame=in_order, as_given=in_order)

    def for_estimator(self, index: Index, names: Sequence[str] | None) -> Any:
        if names is None:
            return self.raw(index).to_numpy()
        _check_has(self.frame, names)
        return self.raw(index)[list(names)]

    def _column(self, name: str) -> pd.Series:
        return self.frame[name].take(self.items)

    def _encoding(self, how: "Preparation") -> Encoding:
        encoding = Encoding(**how.learnt)
        _check_has(self.frame, [*encoding.numbers, *encoding.categories])
        if texts := [name for name in encoding.numbers if not is_numeric_dtype(self.frame[name])]:
            raise UsageError(
                f"The model takes numbers in {texts[0]!r}, and the rows have categories."
            )
        return encoding


@dataclass(frozen=True, eq=False)
class OneHotFeatures(LargeFeatures):
    """A row has `dense` features, and then for each column of categories the position of its 1."""

    dense: int
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.width,)

    def _rows_at(self, index: Index) -> Tensor:
        rows = super()._rows_at(index)
        features = rows.new_zeros(*rows.shape[:-1], self.width)
        features[..., : self.dense] = rows[..., : self.dense]
        places = rows[..., self.dense :].long()  # −1 for a category that has no feature
        return features.scatter_add_(-1, places.clamp(min=0), (places >= 0).to(rows.dtype))


def _as_frame(values: Any) -> pd.DataFrame:
    if isinstance(values, list) and all(isinstance(row, dict) for row in values):
        values = pd.DataFrame(values)
    if not isinstance(values, pd.DataFrame) or not values.shape[1]:
        raise UsageError("The rows of a table are a pandas DataFrame with at least one column.")
    frame = values.set_axis(list(map(str, values.columns)), axis=1).reset_index(drop=True)
    if frame.columns.has_duplicates:
        raise UsageError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def _check_has(frame: pd.DataFrame, names: Iterable[str]) -> None:
    if lacking := [name for name in names if name not in frame]:
        guess = did_you_mean(lacking[0], [name for name in frame if name not in names])
        raise UsageError(f"The model takes the column {lacking[0]!r}, which the rows lack.{guess}")


def _is_same(column: pd.Series, other: pd.Series) -> bool:
    """Says whether two columns have the same values, or the same name and matching values."""
    if not _divide_alike(column, other):
        return False
    has_its_name = other.name is not None and str(other.name) == column.name
    return has_its_name or list(column.dropna().unique()) == list(other.dropna().unique())


def _divide_alike(column: pd.Series, other: pd.Series) -> bool:
    """Says whether each value of either column goes with just one value of the other."""
    try:  # the first rows settle it for nearly all columns
        return all(
            np.array_equal(_codes(column.iloc[:n]), _codes(other.iloc[:n])) for n in (100, None)
        )
    except (TypeError, NotImplementedError):  # cells such as lists, which the checks name later
        return False


def _codes(column: pd.Series) -> Any:
    return pd.factorize(column)[0]
