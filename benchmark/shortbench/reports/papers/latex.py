"""A table as a LaTeX float."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from pylatexenc.latexencode import unicode_to_latex

from shortbench.reports.tables import Text

_SPECIAL = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        # A [ or * that starts a row would be read as an argument of the \\ before it.
        **{mark: f"{{{mark}}}" for mark in "[*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
    }
)
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def escaped(text: str) -> str:
    return "".join(map(_symbol, " ".join(text.split()).translate(_SPECIAL)))


def _symbol(character: str) -> str:
    """Spells a Greek letter or a mathematical sign, which pdfLaTeX cannot read as it is."""
    command: str = unicode_to_latex(character, non_ascii_only=True, unknown_char_warning=False)
    return command if command.startswith(r"\ensuremath") else character


def as_float(
    header: Sequence[tuple[Text | None, Text]],
    sections: Sequence[tuple[str, Sequence[Sequence[Text]]]],
    caption: str,
    left: int = 1,
) -> str:
    """A column's heading comes after any that it shares with its neighbours. The first `left`
    columns are aligned left."""
    lines = [rf"\begin{{tabular}}{{{'l' * left}{'r' * (len(header) - left)}}}", r"\toprule"]
    shared, headings = zip(*header, strict=True)
    lines += _spanning(shared) if any(shared) else []
    lines.append(_row(list(map(_heading, headings))))
    for title, rows in sections:
        across = rf"\multicolumn{{{len(header)}}}{{l}}{{\emph{{{escaped(title)}}}}}"
        lines += [r"\midrule", _row([across])] if title else [r"\midrule"]
        lines += [_row(list(map(_cell, row))) for row in rows]
    lines += [r"\bottomrule", r"\end{tabular}}"]
    start = [r"% Needs \usepackage{booktabs,graphicx}.", r"\begin{table}[tp]", r"\centering\small"]
    start += [rf"\caption{{{escaped(caption)}}}", r"\medskip", _SHRINK_TO_FIT]
    return "\n".join([*start, *lines, r"\end{table}"])


def _spanning(headings: Sequence[Text | None]) -> list[str]:
    cells, rules, start = [], "", 1
    for heading, columns in groupby(headings):
        width = len(list(columns))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_cell(heading) if heading else ''}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if heading else ""
        start += width
    return [_row(cells), rules]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Text) -> str:
    text = rf"\textbf{{\boldmath {escaped(cell.text)}}}" if cell.bold else escaped(cell.text)
    return rf"{text}~\cite{{{cell.citation}}}" if cell.citation else text


def _heading(cell: Text) -> str:
    """Breaks a heading into as many lines as keep its column narrow."""
    *upper, last = textwrap.wrap(cell.text, 12, break_long_words=False, break_on_hyphens=False)
    text = r"\\".join([*map(escaped, upper), _cell(replace(cell, text=last))])
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{text}\end{{tabular}}" if upper else text
