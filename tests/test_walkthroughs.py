"""The README, the tutorial and CONTRIBUTING.md, followed block by block as they are printed.

The README and the tutorial of a release are followed too, where their blocks differ from today's.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import shortbench as sb
from code_blocks import BLOCKS, ROOT, blocks_in, distinct
from fake_photos import BACKBONE
from few_rows import build_few_rows
from installing import install
from shortbench.data.registry import DATASETS
from shortbench.runs import workers
from shortbench.submissions import loading
from toy import in_turn

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*not the pinned ones")]


def editions_of(page):
    """Returns the names of the editions in which that page has other blocks than in the earlier."""
    return list(distinct((edition, pages[page]) for edition, pages in BLOCKS.items()))


def make(target):
    """The commands that `make` would run in a fresh clone."""
    command = ["make", "--dry-run", "--always-make", "--no-print-directory", target]
    plan = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return [line.removeprefix(".venv/bin/") for line in plan.splitlines()]


@pytest.fixture
def one_epoch(monkeypatch, fake_sources, offline_backbones):
    """Every dataset on made-up sources, with a short recipe, two runs and a small backbone."""
    build_few_rows(monkeypatch)

    def short(family):
        recipe, fixed = family.spec.recipe, family.spec.fixed
        on_photos = recipe.backbone and family.spec.inputs == "images"
        recipe = recipe.replace(epochs=1, backbone=BACKBONE if on_photos else recipe.backbone)
        seeds = {"data_seeds": 1, "train_seeds": 2} if fixed else {"data_seeds": 2}
        changes = {"recipe": recipe, "fingerprints": (), **seeds}
        return replace(family, spec=family.spec.model_copy(update=changes))

    items = {
        name: {family.spec.version: short(family) for family in DATASETS.versions(name)}
        for name in DATASETS.names()
    }
    monkeypatch.setattr(DATASETS, "_items", items)
    monkeypatch.setattr(loading, "COMMITTED", Path("nowhere"))  # its entries have other recipes
    monkeypatch.setattr(workers, "_in_workers", in_turn)  # they would not have these changes
    monkeypatch.setenv("SHORTBENCH_SOURCES", str(fake_sources))


@pytest.fixture
def follow(cli, monkeypatch, one_epoch):
    def run(line):
        match shlex.split(line, comments=True):
            case ["shortbench", *arguments]:
                return cli(*arguments).out
            case ["make", target]:  # the tests and the linters are what is running now
                return "".join(run(step) for step in make(target) if step.startswith("shortbench"))
            case ["pip", "install", *_, package] if package.startswith("./"):
                site = install(package, f"site-{Path(package).name}")
                monkeypatch.syspath_prepend(site)
                monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
            case ["pytest", folder]:
                subprocess.run([sys.executable, "-m", "pytest", folder], check=True)
            case _:  # setting up: it must be what made the environment of these tests
                assert line.removesuffix(" && . .venv/bin/activate") in make("test")
        return ""

    def through(page, files, edition="today"):
        """What its commands print. Its other blocks are saved as `files`, in turn."""
        text, names, printed = (ROOT / page).read_text("utf-8"), iter(files), []
        for language, block in BLOCKS[edition][page]:
            if language == "sh":
                printed += map(run, block.splitlines())
            elif language != "text":
                file = Path(next(names))
                assert edition != "today" or f"`{file.as_posix()}`" in text
                file.parent.mkdir(exist_ok=True)
                file.write_text(block, "utf-8")
        return "".join(printed)

    return through


@pytest.mark.parametrize("edition", editions_of("README.md"))
def test_the_readme(follow, edition):
    printed = follow("README.md", ["my_method.py"], edition)
    datasets = set(re.findall(r"Dataset: (\w+)@", printed))
    assert datasets == {"digits_photos"}
    assert "Ensemble of 8" in printed
    assert Path("gains.pdf").read_bytes().startswith(b"%PDF")
    suite = "real@1" if edition == "today" else "core@2"
    assert re.search(rf"Suite: +{suite}\nMetric.*\nSupervision: .*tier: validated", printed)
    assert r"\toprule" in printed
    assert edition != "today" or "Against my_method" in printed
    page = Path(f"leaderboards/{suite}.md").read_text("utf-8")
    assert re.search(r"\[my_method\]\S+ \| validated \| non-canonical data \|", page)


@pytest.mark.parametrize("edition", editions_of("docs/tutorial.md"))
def test_the_tutorial(follow, edition):
    printed = follow("docs/tutorial.md", ["focal.py"], edition)
    suite = "real@1" if edition == "today" else "core@2"
    assert re.search(rf"Method: +focal\nSuite: +{suite}\n", printed)
    assert "\nFocal & " in printed
    assert "@inproceedings{sagawa2020" in Path("references.bib").read_text("utf-8")
    assert re.search(
        r"\[focal\]\S+ \| validated", Path(f"leaderboards/{suite}.md").read_text("utf-8")
    )


def test_contributing(follow):
    files = ["bright_digits/bright_digits.py", "bright_digits/pyproject.toml"]
    printed = follow("CONTRIBUTING.md", files)
    assert "Method:  my_plugin" in printed
    assert "Dataset: bright_digits@1" in printed
    assert "Dataset: my_data@1" in printed
    second = dict(blocks_in((ROOT / "CONTRIBUTING.md").read_text("utf-8")))["text"]
    exec(second, vars(sys.modules["bright_digits"]))
    versions = (sb.get_dataset(name) for name in ("bright_digits@1", "bright_digits"))
    assert [data.parameters.brightness for data in versions] == [40, 80]
    page = Path("leaderboards/digits_photos@2.md").read_text("utf-8")
    assert re.search(r"\| 1 \| \[my_method.*Your name.*validation \(6 trials\)", page)
