"""Delimited text, as pandas, R and spreadsheets save it."""

import codecs
import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path, *, comments: bool = True) -> list[Row]:
    """The rows that hold something, with their cells stripped. Raises ValueError.

    With `comments`, a row that starts with # is one.
    """
    text = decode_text(path.read_bytes())
    lines = io.StringIO(text, newline=None).readlines()
    sample = [line for line in lines[:200] if line.strip()]
    if not sample:
        raise ValueError("the file is empty.")
    reader = csv.reader(lines, delimiter=_delimiter(sample), skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} cannot be read as CSV ({error}).") from None
    return [row for row in rows if any(row.cells) and not (comments and row.cells[0][:1] == "#")]


def number(text: str) -> float:
    """With a decimal point or comma. NaN if it is not a number."""
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        return math.nan
    return float(text.replace(",", "."))


def decode_text(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")) or b"\0" in content:
        raise ValueError("this is a workbook, an archive or other binary data. Save it as CSV.")
    try:
        return content.decode("utf-8-sig").rstrip("\x1a")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _delimiter(lines: list[str]) -> str:
    """The one on the most lines. Where commas tie with another, they are decimal commas."""
    unquoted = [re.sub(r'"[^"]*"', "", line.strip("\n ")) for line in lines]
    best = max(_DELIMITERS, key=lambda d: (sum(d in line for line in unquoted), d in ";\t|"))
    found, spaced = (sum(d in line for line in unquoted) for d in (best, " "))
    return " " if spaced > 2 * found else best  # text has spaces whatever its delimiter
