"""BibTeX for the methods and datasets of a table."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from shortbench.data.spec import DatasetSpec
from shortbench.reports.papers.latex import escaped
from shortbench.support.files import writing_to


@cache
def _entries() -> dict[str, str]:
    """By the name of a method or a dataset. In the file, those stand above their entry."""
    text = (files("shortbench.reports.papers") / "references.bib").read_text("utf-8")
    found = re.findall(r"^% (.*)\n((?:.+\n)+)", text, re.M)
    return {name: entry for names, entry in found for name in names.split()}


def method_entry(name: str) -> str | None:
    return _entries().get(name)


def dataset_entry(spec: DatasetSpec) -> str | None:
    """A plugin's dataset has only its citation, as prose."""
    if spec.name in _entries() or not spec.citation:
        return _entries().get(spec.name)
    key = spec.name.replace("_", "-")
    return f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{escaped(spec.citation)}}}\n}}\n"


def key_of(entry: str | None) -> str | None:
    return entry and entry.partition("{")[2].partition(",")[0]


def write_bibtex(path: Path, entries: Iterable[str | None]) -> None:
    """Adds those that the file lacks, so that it can serve several tables, or be the user's own."""
    with writing_to(path, "--bibtex"):
        present = path.read_bytes() if path.exists() else b""
        keys = {key.decode().lower() for key in re.findall(rb"@\w+\s*{\s*([!-+\--~]+)", present)}
        new = [own for own in dict.fromkeys(entries) if own and key_of(own) not in keys]
        with path.open("ab") as file:
            file.write("".join(f"\n{entry}" for entry in new).encode())
