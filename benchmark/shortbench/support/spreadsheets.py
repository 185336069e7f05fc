"""Delimited text, as pandas, R and spreadsheets save it."""

import codecs
import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

from shortbench.support.console import warn

_DELIMITERS = ",;\t|"
_END = "END"
"""A line after the last, which only an open quote can take in."""
_QUOTES = 'Close the quote or remove it. Inside quotes, write a quote as "".'


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path, encoding: str | None = None, *, comments: bool = True) -> list[Row]:
    """The rows that hold something, with their cells stripped. Raises ValueError.

    With `comments`, a row that starts with # is one.
    """
    lines = io.StringIO(decode_text(path, encoding), newline=None).readlines()
    sample = [line for line in lines[:200] if line.strip()]
    if not sample:
        raise ValueError("the file is empty.")
    delimiter = _delimiter(sample)
    if delimiter == " ":  # columns that are lined up have spaces at either end too
        lines = [f"{line.strip()}\n" for line in lines]
    reader = csv.reader([*lines, _END], delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read as CSV ({error}). {_QUOTES}") from None
    _check_quotes(rows, delimiter)
    return [r for r in rows[:-1] if any(r.cells) and not (comments and r.cells[0][:1] == "#")]


def _check_quotes(rows: list[Row], delimiter: str) -> None:
    """A cell may have several lines, but not the file's end, nor a line that has a row's cells."""
    width = max(*(len(row.cells) for row in rows), 2)
    for row in rows:
        inner = [line for cell in row.cells for line in cell.split("\n")[1:]]
        unclosed = row is rows[-1] and row.cells != [_END]
        if unclosed or any(line.count(delimiter) >= width - 1 for line in inner):
            raise ValueError(f"line {row.line} opens a quote that it does not close. {_QUOTES}")


def number(text: str) -> float:
    """With a decimal point or comma. NaN if it is not a number."""
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        return math.nan
    return float(text.replace(",", "."))


def decode_text(path: Path, encoding: str | None = None) -> str:
    """Raises ValueError."""
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff").rstrip("\x1a")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")) or b"\0" in content:
        raise ValueError("this is a workbook, an archive or other binary data. Save it as CSV.")
    try:
        return content.decode("utf-8-sig").rstrip("\x1a")
    except UnicodeDecodeError:
        warn(
            f"{path} is not UTF-8, so it is read as Windows-1252 (cp1252). If that is wrong, save "
            'it as UTF-8; for a dataset\'s metadata, the TOML file can say encoding = "cp1250".'
        )
        return content.decode("cp1252", errors="replace")


def _delimiter(lines: list[str]) -> str:
    """The one on the most lines. Where commas tie with another, they are decimal commas."""
    unquoted = [re.sub(r'"[^"]*"', "", line.strip("\n ")) for line in lines]
    best = max(_DELIMITERS, key=lambda d: (sum(d in line for line in unquoted), d in ";\t|"))
    found, spaced = (sum(d in line for line in unquoted) for d in (best, " "))
    return " " if spaced > 2 * found else best  # text has spaces whatever its delimiter
