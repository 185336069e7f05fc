import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

# Before any Hub client is imported: no test may reach beyond this machine.
os.environ |= {
    "HF_ENDPOINT": "http://127.0.0.1:9",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "NO_PROXY": "127.0.0.1",
}
os.environ.pop("HF_HUB_OFFLINE", None)
# Hidden from the product under another name, which pytest-xdist's workers inherit.
if os.environ.get("SHORTBENCH_SOURCES"):
    os.environ["TESTS_REAL_SOURCES"] = str(Path(os.environ.pop("SHORTBENCH_SOURCES")).resolve())

import shortbench as sb
import toy  # noqa: F401 (registers the dataset `toy`)
from fake_photos import write_original_layouts
from fake_posts import LetterEncoder, write_posts
from fake_published import write_published
from fakes import write_hub_layout
from shortbench.cli.app import main
from shortbench.data.registry import DATASETS
from shortbench.data.suites import SUITES
from shortbench.methods.registry import METHODS
from shortbench.models.backbones import from_transformers
from shortbench.models.backbones.from_sentence_transformers import DEFAULT_ENCODER
from shortbench.support import processes
from shortbench.support.libraries import file_of
from shortbench.support.remembering import read_again


class _Forgetful(set):
    def add(self, origin):
        pass


def pytest_configure():
    gc.set_threshold(100_000)  # a test's garbage can wait


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One for all of pytest-xdist's workers, so that the kernel is compiled once."""
    folder = tmp_path_factory.getbasetemp()
    return (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache"


@pytest.fixture(autouse=True)
def isolated(tmp_path, shared_cache, monkeypatch):
    """Each test has its own working folder, and leaves no method, dataset or module behind."""
    read_again()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHORTBENCH_CACHE", str(shared_cache))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "fsync", lambda _: None)  # only a power cut would show a difference
    # A new process would take seconds, and lack the test's patches. See the fixture `apart`.
    monkeypatch.setattr(processes, "_users_methods", _Forgetful())
    for plugins in (METHODS, DATASETS, SUITES):
        for name in plugins.names():
            plugins.get(name)
        for table in ("_items", "_origins"):
            monkeypatch.setattr(plugins, table, dict(getattr(plugins, table)))
    imported = set(sys.modules)
    yield
    for name in sys.modules.keys() - imported:
        if file_of(sys.modules[name]).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def apart(monkeypatch):
    """Methods are kept apart, as for a user, in a process where none has run yet."""
    monkeypatch.setattr(processes, "_users_methods", set())


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("SHORTBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_sources():
    if "TESTS_REAL_SOURCES" not in os.environ:
        pytest.skip("SHORTBENCH_SOURCES is not set")
    return Path(os.environ["TESTS_REAL_SOURCES"])


@pytest.fixture
def real_dataset(real_sources):
    """A folder of copies need not hold every source."""

    def get(name, seed=0, **parameters):
        try:
            return sb.get_dataset(name, seed, sources=real_sources, **parameters)
        except sb.ShortbenchError as error:
            if "has no copy of" in str(error):
                pytest.skip(f"SHORTBENCH_SOURCES has no copy for {name}")
            raise

    return get


@pytest.fixture(scope="session")
def fake_sources(tmp_path_factory):
    root = write_hub_layout(tmp_path_factory.mktemp("sources"))
    return write_published(write_posts(write_original_layouts(root)))


@pytest.fixture
def offline_backbones(monkeypatch):
    """Seeded weights in place of pretrained ones."""
    import timm
    import torch

    create = timm.create_model

    def made_up(name, pretrained=False, **options):
        if pretrained:
            torch.manual_seed(0)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", made_up)
    load, letters = from_transformers.load, (LetterEncoder(), "")
    monkeypatch.setattr(
        from_transformers, "load", lambda name: letters if name == DEFAULT_ENCODER else load(name)
    )


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process, which spares importing torch again."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["shortbench", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == status, output.out + output.err
        return output

    return run


@pytest.fixture
def process():
    """Runs the command as a user does."""

    def run(*arguments, status=0, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "shortbench", *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | {key: str(value) for key, value in environment.items()},
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def every_row_once(monkeypatch):
    """In place of weighted draws, so that a step can be worked out by hand."""
    monkeypatch.setattr(torch, "multinomial", lambda weights, *_, **__: torch.arange(len(weights)))
