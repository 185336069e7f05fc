import re
import runpy
from pathlib import Path

import pytest

import shortbench as sb

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SNIPPETS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", SNIPPETS)
@pytest.mark.slow
def test_a_python_example_runs(name, capsys):
    Path("example.py").write_text(SNIPPETS[name], "utf-8")
    if "register_method" in SNIPPETS[name]:
        print(sb.evaluate("example.py", "toy"))
    else:
        runpy.run_path("example.py", run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                heading.lower().replace("`", "").replace(" ", "-") for heading in headings
            ]


def test_the_citation_names_this_version():
    assert f"\nversion: {sb.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
