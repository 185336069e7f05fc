"""Tables in Markdown, LaTeX and CSV, in which a user's text stays text."""

import csv
import io
import re
from collections.abc import Sequence

from tabulate import tabulate

Rows = Sequence[Sequence[str]]


def markdown_text(text: str) -> str:
    """Punctuation as character references: these mean nothing to Markdown, HTML or a table."""
    # An underscore between letters is harmless, and method names are full of them.
    special = r"[\\`*{}\[\]<>|&#!~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def markdown_code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}sh\n{text}\n{fence}"


def markdown_table(header: Sequence[str], rows: Rows, left: int = 1) -> str:
    """Of cells that are Markdown already. The first `left` columns are aligned left."""
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def latex_table(header: Sequence[str], rows: Rows, left: int = 1) -> str:
    alignment = ["left" if column < left else "right" for column in range(len(header))]
    table = tabulate(rows, header, "latex_booktabs", colalign=alignment, disable_numparse=True)
    # A [ or * that starts a row would be read as an argument of the \\ before it.
    extra = {"±": r"$\pm$", "×": r"$\times$", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    return table.translate(str.maketrans(extra))


def csv_table(header: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> str:
    def cell(value: str | float | None) -> str | float | None:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(cell, row) for row in (header, *rows))
    return buffer.getvalue().removesuffix("\n")
