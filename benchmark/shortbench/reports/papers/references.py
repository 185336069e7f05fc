"""BibTeX for the methods and datasets of a table."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

from shortbench.data.spec import DatasetSpec
from shortbench.reports.papers.latex import escaped
from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to


@cache
def _entries() -> dict[str, str]:
    """Returns them by `method:NAME` and `dataset:NAME`, which stand above each in the file."""
    text = (files("shortbench.reports.papers") / "references.bib").read_text("utf-8")
    found = re.findall(r"^% (.*)\n((?:.+\n)+)", text, re.M)
    return {name: entry for names, entry in found for name in names.split()}


def method_entry(name: str) -> str | None:
    return _entries().get(f"method:{name}")


def dataset_entry(spec: DatasetSpec) -> str | None:
    """A plugin's dataset has only its citation, as prose."""
    if (entry := _entries().get(f"dataset:{spec.name}")) or not spec.citation:
        return entry
    key = spec.name.replace("_", "-")
    return f"@misc{{{key},\n  key = {{{key}}},\n  note = {{{escaped(spec.citation)}}}\n}}\n"


def key_of(entry: str | None) -> str | None:
    return entry and entry.partition("{")[2].partition(",")[0]


def write_bibtex(path: Path, entries: Iterable[str | None]) -> None:
    """Adds those that the file lacks, so that it can serve several tables, or be the user's own."""
    with writing_to(path, "--bibtex"):
        present = path.read_bytes() if path.exists() else b""
        if b"\0" in present:
            raise UsageError(f"{path} is in UTF-16, which BibTeX cannot read. Save it as UTF-8.")
        keys = {key.decode().lower() for key in re.findall(rb"@\w+\s*{\s*([!-+\--~]+)", present)}
        new = [entry for entry in dict.fromkeys(entries) if entry and key_of(entry) not in keys]
        write_atomically(path.resolve(), present + "".join(f"\n{entry}" for entry in new).encode())
