"""Tables, as pandas, R and spreadsheets save them."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from shortbench.support.errors import UsageError

UTF_8 = "utf-8-sig"
"""With or without a byte-order mark."""
_MOST_TITLE_ROWS = 20


def read_table(
    path: Path,
    wanted: Collection[str],
    encoding: str = UTF_8,
    header: Sequence[str] = (),
    *,
    prose: bool = False,
) -> pd.DataFrame:
    """Reads delimited text, JSON Lines or Parquet as a frame of strings, indexed by line number.

    Unless `header` is given, it is the row with most of the `wanted` headings. Rows above it are
    titles. With `prose`, a cell may have further lines that look like rows.
    """
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(path, dtype_backend="pyarrow")
            table = table.reset_index(drop=table.index.names == [None])
            return _as_strings(table.set_axis(range(1, len(table) + 1)))
        with path.open(encoding=encoding) as file:
            lines = file.readlines()
        if path.suffix == ".jsonl":
            return _as_strings(_json_objects(lines))
        return _below_header(_rows(lines, prose), wanted, list(header))
    except UnicodeError:
        raise UsageError(
            f"{path} is not {'UTF-8' if encoding == UTF_8 else encoding} text. Save it as CSV in "
            'UTF-8. For a dataset\'s table, its TOML file can instead say encoding = "cp1252" or '
            '"utf-16", for example.'
        ) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path}: {reason}.") from None


def _as_strings(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise ValueError("it has no rows")
    return table.astype(object).map(str).where(table.notna(), "")


def _json_objects(lines: list[str]) -> pd.DataFrame:
    objects = {}
    for line, text in enumerate(lines, 1):
        try:
            if text.strip():
                objects[line] = dict(json.loads(text))
        except (TypeError, ValueError):
            raise ValueError(f"line {line} is not a JSON object") from None
    return pd.DataFrame(list(objects.values()), index=list(objects), dtype=object)


def _rows(lines: list[str], prose: bool) -> dict[int, list[str]]:
    """Returns the rows that hold something, by the line that they start on."""
    delimiter = _delimiter("".join(lines[:200]))
    if delimiter == " ":  # columns that are lined up have spaces at either end too
        lines = [f"{line.strip()}\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = {}, 1
    try:
        for cells in reader:
            if not prose and reader.line_num > line and _has_swallowed_a_row(cells, delimiter):
                raise csv.Error("it takes in the next rows")
            rows[line], line = [cell.strip() for cell in cells], reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} opens a quote that it does not close ({error}). Close it at the end of "
            'the cell, or remove it. Inside quotes, write a quote as ""'
        ) from None
    return {line: cells for line, cells in rows.items() if any(cells)}


def _has_swallowed_a_row(cells: list[str], delimiter: str) -> bool:
    inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(delimiter) >= max(len(cells) - 1, 1) for line in inner_lines)


def _delimiter(sample: str) -> str:
    """Picks the one on the most lines. Where commas tie with another, they are decimal."""
    lines = [line.strip(" ") for line in re.sub(r'"[^"]*"', "x", sample).split("\n")]
    counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in "\t;|,"}
    best = max(counts, key=lambda delimiter: counts[delimiter])
    # Text has spaces whatever its delimiter.
    return " " if sum(" " in line for line in lines) > 2 * counts[best] else best


def _below_header(
    rows: dict[int, list[str]], wanted: Collection[str], header: list[str]
) -> pd.DataFrame:
    top, headings = 0, set(map(likeness, wanted))
    if rows and not header:
        first_lines = list(rows)[:_MOST_TITLE_ROWS]
        top = max(first_lines, key=lambda line: len(headings & {*map(likeness, rows[line])}))
        header = rows[top]
    body = {line: cells for line, cells in rows.items() if line > top and cells != header}
    if not body:
        raise ValueError("it has no rows below a header")
    if all(len(cells) == len(header) + 1 and cells[-1] for cells in body.values()):
        header = ["", *header]  # CelebA's lists, like R's tables, give the first column no heading
    if long := [line for line, cells in body.items() if any(cells[len(header) :])]:
        raise ValueError(f"line {long[0]} has more cells than the header. Put text in quotes")
    table = pd.DataFrame(list(body.values()), index=list(body), dtype=object)
    return table.reindex(columns=range(len(header))).fillna("").set_axis(header, axis=1)


def number(text: str) -> float:
    """Reads a decimal point or comma. What is not a number becomes NaN."""
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        return math.nan
    return float(text.replace(",", "."))


def plain_value(text: str) -> str:
    """Spells a value in one way, however it was saved: 3.0 is 3, and accents are composed."""
    whole = re.fullmatch(r"-?\d+[.,]0{1,2}", text)
    return str(int(number(text))) if whole else unicodedata.normalize("NFC", " ".join(text.split()))


def likeness(text: str) -> str:
    """Returns one text for spellings that differ in case, width, separators, a closing full stop,
    or characters that do not show."""
    visible = re.sub("\x1b\\[[0-9;]*m|[\x00-\x08\u200b\ufeff]", "", text)
    plain = unicodedata.normalize("NFKC", visible).casefold().rstrip(".,; ")
    return re.sub(r"[\s_]+|(?<=\D)-", " ", plain)
