"""Gathers the site's pages in build/pages, in the repository's layout, so that the links that work
on GitHub work there too. `make docs` runs it."""

import posixpath
import re
import shutil
from pathlib import Path
from urllib.parse import quote, unquote

import shortbench as sb

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "build/pages"
LINK = re.compile(r"\[([^\[\]]*)\]\((?!https?:|#)([^)#]+)(#[^)]*)?\)")
AS_THEY_ARE = (".md", ".png", ".json", ".css")


def add(path: str) -> str | None:
    """Copies a file, and all that it links to. Gives the page that stands for it, unless it is a
    folder of code."""
    if (ROOT / path / "submission.json").is_file():
        path += "/submission.json"
    source = ROOT / path
    if source.is_dir():
        return None
    page = path if source.suffix in AS_THEY_ARE else f"{path}.md"
    if (copy := PAGES / page).exists():
        return page
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    if source.suffix == ".md":
        text = LINK.sub(lambda link: relinked(page, *link.groups()), source.read_text("utf-8"))
        copy.write_text(text, "utf-8")
    elif page != path:
        code = source.read_text("utf-8")
        copy.write_text(f"# `{source.name}`\n\n````{source.suffix[1:]}\n{code}````\n", "utf-8")
    return page


def relinked(page: str, text: str, target: str, anchor: str | None) -> str:
    folder = posixpath.dirname(page)
    found = add(posixpath.normpath(posixpath.join(folder, unquote(target))))
    if found is None:
        return text
    return f"[{text}]({quote(posixpath.relpath(found, folder), safe='/@')}{anchor or ''})"


def api_reference() -> str:
    """The functions first."""
    parts = ["# API reference", "All that `import shortbench as sb` offers."]
    for name in sorted(sb.__all__, key=str.swapcase):
        options = f"heading: sb.{name}\n      toc_label: {name}"
        parts.append(f"::: {getattr(sb, name).__module__}.{name}\n    options:\n      {options}")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    shutil.rmtree(PAGES, ignore_errors=True)
    for start in ("README.md", "docs/site.css"):
        add(start)
    (PAGES / "api.md").write_text(api_reference(), "utf-8")
