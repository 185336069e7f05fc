"""The code blocks of today's pages, and of those that were released."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks_in(text):
    """Returns the language and the code of each block."""
    return tuple(re.findall(r"```(\w+)\n(.*?)```", text, re.S))


def _released(file):
    """Returns the blocks under each heading, which names a page."""
    _, *parts = re.split(r"^# (.+)\n\n(?=```)", file.read_text("utf-8"), flags=re.M)
    return dict(zip(parts[::2], map(blocks_in, parts[1::2]), strict=True))


BLOCKS = {
    "today": {p.relative_to(ROOT).as_posix(): blocks_in(p.read_text("utf-8")) for p in PAGES},
    **{f.parent.name: _released(f) for f in sorted(ROOT.glob("tests/released/*/examples.md"))},
}
"""For each edition of the docs, the blocks of each page."""


def distinct(named):
    """Returns the values of (name, value) pairs, each once and under its first name."""
    names = {}
    for name, value in named:
        names.setdefault(value, name)
    return {name: value for value, name in names.items()}


def written_in(language):
    """Returns the distinct blocks of that language in every edition, by name."""
    return distinct(
        (f"{edition}-{page}-{number}", code)
        for edition, pages in BLOCKS.items()
        for page, blocks in pages.items()
        for number, (kind, code) in enumerate(blocks)
        if kind == language
    )
