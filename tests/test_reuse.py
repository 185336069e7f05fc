"""A stored run is served only for the code that made it, and no run inherits from another."""

import importlib
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar

import pytest
import torch

import shortbench as sb
from shortbench.methods.method_code import code_digest
from shortbench.methods.registry import METHODS, find_method
from shortbench.runs.plan import Planner
from shortbench.runs.runner import Runner
from shortbench.runs.workers import Local
from shortbench.submissions.writing import source_files
from toy import file_with, register_pair

pytestmark = pytest.mark.filterwarnings("error::shortbench.support.errors.ShortbenchWarning")


def value():
    """A method's file has one of its own."""
    return CONFIG.value


CONFIG = SimpleNamespace(value=1)


class Logs(sb.Method):
    def fit(self, task):
        task.log(value=float(value()))
        return sb.Predictor(task.new_model())


def logged(result):
    return [sb.load_run(run.path).record.history[0]["value"] for run in result.runs]


def outcome(method="mine.py"):
    """What one run logged, and whether it came from the store."""
    result = sb.evaluate(method, "toy")
    return logged(result)[0], result.runs[0].stored


def write(**files):
    for name, text in files.items():
        path = Path(*name.split("__")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def set_number(number):
    Path("number.txt").write_text(str(number))
    write(deep=f"NUMBER = {number}")
    os.environ["TEST_NUMBER"] = str(number)


READ = "Path('number.txt').read_text()"
WAYS_TO_A_NUMBER = {
    "import": "from deep import NUMBER\ndef value(): return NUMBER",
    "import by a helper": "from helpers.middle import value",
    "import in fit": "def value():\n import deep\n return deep.NUMBER",
    "computed import": "deep = __import__('de' + 'ep')\ndef value(): return deep.NUMBER",
    "computed import in fit": "def value(): return __import__('de' + 'ep').NUMBER",
    "file": f"NUMBER = {READ}\ndef value(): return NUMBER",
    "file in fit": f"def value(): return {READ}",
    "file through a library": "import numpy\ndef value(): return numpy.loadtxt('number.txt')",
    "file in a cached function": f"import functools\n@functools.cache\ndef value(): return {READ}",
    "file by a late helper": "def value():\n import reader\n return reader.NUMBER",
    "environment": "import os\nNUMBER = os.environ['TEST_NUMBER']\ndef value(): return NUMBER",
}


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.setenv("TEST_NUMBER", "")
    set_number(1)
    write(
        helpers__middle="from deep import NUMBER\ndef value(): return NUMBER",
        reader=f"from pathlib import Path\nNUMBER = {READ}",
    )


@pytest.mark.parametrize("way", WAYS_TO_A_NUMBER)
def test_a_change_to_what_a_method_reads_trains_it_again(way):
    file_with(Logs, WAYS_TO_A_NUMBER[way])
    assert logged(sb.evaluate("mine.py", "toy", data_seeds=2)) == [1, 1]
    write(unrelated="NUMBER = 3")
    assert outcome() == (1, True)
    set_number(2)
    if way != "environment":
        assert set(sb.load_results()["outdated"]) == {"older code"}
    assert outcome() == (2, False)
    assert len(sb.load_results()) == 1
    assert logged(sb.evaluate("mine.py", "toy", data_seeds=2)) == [2, 2]


def test_a_file_that_was_missing_or_unlisted_counts():
    file_with(Logs, "def value(): return len(list(Path('more').glob('*.txt')))")
    Path("more").mkdir()
    assert [outcome(), outcome()] == [(0, False), (0, True)]
    Path("more/new.txt").touch()
    assert outcome() == (1, False)
    file_with(Logs, "def value():\n try: return Path('n').read_text()\n except OSError: return 0")
    assert [outcome(), outcome()] == [(0, False), (0, True)]
    Path("n").write_text("5")
    assert outcome() == (5, False)


def test_a_copy_of_a_project_reads_its_own_files():
    beside = "from pathlib import Path\nFILE = Path(__file__).with_name('number.txt')"
    for number, folder in enumerate(["first", "second"]):
        write(**{f"{folder}__utils": beside})
        Path(folder, "number.txt").write_text(str(number))
        top = "import utils\ndef value(): return utils.FILE.read_text()"
        assert outcome(file_with(Logs, top, f"{folder}/mine.py")) == (number, False)


def test_two_projects_in_one_command_each_import_their_own_helpers():
    top = "def value(): return __import__('he' + 'lper').NUMBER"
    planner, runner = Planner(torch.device("cpu"), None), Runner(Path("results"), Local(None))
    write(a__helper="NUMBER = 1", b__helper="NUMBER = 2")
    files = [file_with(Logs, f"{top}\n{name} = 0", f"{name}/mine.py") for name in "ab"]
    runner.finish(jobs := runner.jobs([planner.plan(file, "toy", {}, (1, 1)) for file in files]))
    assert [job.result.load().history for job in jobs] == [[{"value": 1}], [{"value": 2}]]


class Checkpoints(sb.Method):
    def fit(self, task):
        import time

        import torch

        time.sleep(0.02)  # the clock of a file system is coarse
        model = task.new_model()
        torch.save(model.state_dict(), "best.pt")
        model.load_state_dict(torch.load("best.pt"))
        with Path("log.txt").open("a") as log:
            log.write("done")
        return sb.Predictor(model)


def test_what_a_run_writes_is_not_its_input():
    results = [sb.evaluate(file_with(Checkpoints), "toy", data_seeds=2) for _ in range(2)]
    assert [run.stored for result in results for run in result.runs] == [False, False, True, True]


def test_a_scripts_method_always_trains(monkeypatch):
    assert [outcome(Logs()), outcome(Logs())] == [(1, False), (1, False)]
    monkeypatch.setattr(CONFIG, "value", 2)
    assert outcome(Logs()) == (2, False)
    with pytest.raises(sb.ShortbenchError, match="by a script"):
        source_files(Planner(torch.device("cpu"), None).plan(Logs(), "toy", {}, (1, 1)))


def test_a_scripts_method_can_be_benchmarked_without_a_warning():
    register_pair()
    assert list(sb.benchmark(Logs(), "pair", tier="blind").tasks) == ["toy@1", "twin@1"]


@pytest.mark.parametrize("given", ["instance", "file"])
def test_a_script_may_change_a_module_that_it_has_imported(monkeypatch, given):
    file_with(Logs, "import deep\ndef value(): return deep.NUMBER")
    assert outcome() == (1, False)
    monkeypatch.syspath_prepend(Path.cwd())
    mine = importlib.import_module("mine")
    mine.deep.NUMBER = 2
    assert outcome(mine.Logs() if given == "instance" else "mine.py") == (2, False)


def test_a_script_may_import_a_helper_that_only_fit_needs(monkeypatch):
    file_with(Logs, WAYS_TO_A_NUMBER["import in fit"])
    assert outcome() == (1, False)
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module("deep").NUMBER = 2
    assert outcome() == (2, False)


@pytest.fixture
def plugin(monkeypatch):
    """Installs a class as the method `plugged`, in a folder that can be edited."""

    def install(cls, top):
        Path("site/plug-1.dist-info").mkdir(parents=True)
        Path("site/plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
        Path("site/plug-1.dist-info/entry_points.txt").write_text(
            "[shortbench.methods]\nplugged=idea"
        )
        file = Path(file_with(cls, top, "site/idea.py"))
        file.write_text(f"{file.read_text()}\nsb.register_method('plugged')({cls.__name__})")
        monkeypatch.syspath_prepend(Path("site").resolve())
        return "plugged"

    return install


def test_an_installed_method_follows_its_files(plugin):
    name = plugin(Logs, WAYS_TO_A_NUMBER["file"])
    assert [outcome(name), outcome(name)] == [(1, False), (1, True)]
    set_number(2)
    assert [outcome(name), outcome(name)] == [(2, False), (2, True)]
    sys.modules["idea"].NUMBER = 3
    assert [outcome(name), outcome(sys.modules["idea"].Logs())] == [(2, True), (3, False)]


def test_a_baselines_name_means_its_file_and_an_instance_what_is_in_memory(monkeypatch):
    erm = METHODS.get("erm")
    assert [sb.evaluate("erm", "toy").runs[0].stored for _ in range(2)] == [False, True]
    monkeypatch.setattr(erm, "fit", Logs.fit)
    assert (sb.evaluate("erm", "toy").runs[0].stored, outcome(erm())) == (True, (1, False))


class Private(sb.Method):
    _number: int = 1

    def fit(self, task):
        task.log(value=self._number)
        return sb.Predictor(task.new_model())


def test_a_private_attribute_that_a_script_has_set_is_not_keyed(plugin):
    method = METHODS.get(plugin(Private, ""))()
    assert [outcome("plugged"), outcome(method)] == [(1, False), (1, False)]
    method._number = 2
    assert outcome(method) == (2, False)


def test_a_backbones_helper_and_data_are_in_its_fingerprint(cache):
    def stored():
        return sb.evaluate("erm", "toy", settings={"recipe.backbone": "net.py"}).runs[0].stored

    pool = (
        "import torch\nclass Pool(torch.nn.Module):\n def forward(self, x): return x.mean((2, 3))"
    )
    write(
        layers=pool,
        net="from layers import Pool\ndef backbone():\n open('number.txt').close()\n return Pool()",
    )
    assert [stored(), stored()] == [False, True]
    write(layers=f"{pool} * 2")
    assert [stored(), stored()] == [False, True]
    set_number(2)
    assert not stored()
    assert len(list(cache.glob("features/*"))) == 3


class Hoards(sb.Method):
    models: ClassVar[list] = []

    def fit(self, task):
        self.models.append(task.new_model())
        task.log(value=len(self.models))
        return sb.Predictor(self.models)


LEFTOVERS = {
    "global": "n = 0\ndef value():\n global n\n n += 1\n return n",
    "helper": "import deep\ndef value():\n deep.NUMBER += 1\n return deep.NUMBER - 1",
    "default": "def value(seen=[]):\n seen.append(0)\n return len(seen)",
    "tensor": "import torch\nn = torch.zeros(())\ndef value(): return n.add_(1)",
    "generator": "n = (k for k in range(1, 9))\ndef value(): return next(n)",
    "random state": "import random\nr = random.Random(0)\ndef value(): return r.random() > 0.8",
}


@pytest.mark.parametrize("place", LEFTOVERS)
def test_each_run_of_a_file_starts_clean(place):
    assert logged(sb.evaluate(file_with(Logs, LEFTOVERS[place]), "toy", data_seeds=3)) == [1, 1, 1]
    assert outcome() == (1, True)


@pytest.mark.parametrize("installed", [False, True])
def test_a_class_variable_carries_nothing_from_seed_to_seed(plugin, installed):
    method = plugin(Hoards, "") if installed else file_with(Hoards)
    assert logged(sb.evaluate(method, "toy", data_seeds=3)) == [1, 1, 1]
    assert outcome(method) == (1, True)


def test_a_scripts_method_is_told_what_it_leaves_behind(monkeypatch):
    monkeypatch.setattr(Hoards, "models", [])
    with pytest.warns(UserWarning, match="changed models, so its runs may not be independent"):
        sb.evaluate(Hoards(), "toy")


def planned(planner):
    return planner.plan("mine.py", "toy", {}, (2, 1))


@pytest.mark.parametrize("workers", [None, pytest.param(1, marks=pytest.mark.slow)])
def test_an_edit_during_a_command_changes_neither_its_runs_nor_its_sources(workers):
    top = "seen = []\ndef value():\n import deep\n seen.append(0)\n return deep.NUMBER"
    original = Path(file_with(Logs, top)).read_bytes()
    planner, runner = Planner(torch.device("cpu"), None), Runner(Path("results"), Local(workers))
    first = planned(planner)
    file_with(Logs, "def value(): return 3")
    set_number(2)
    second = planned(planner)
    runner.finish(jobs := runner.jobs([second]))
    assert [job.result.load().history for job in jobs] == [[{"value": 1}]] * 2
    assert second.method_info == first.method_info
    assert source_files(second) == {
        "source/mine.py": original,
        "source/deep.py": b"NUMBER = 1",
    }
    assert outcome() == (3, False)


@pytest.mark.parametrize("way", ["file", "file in fit"])
def test_data_that_changes_during_a_command_fails_it(way):
    file_with(
        Logs, f"seen = []\n{WAYS_TO_A_NUMBER[way]}".replace("return", "return seen.append(0) or")
    )
    runner = Runner(Path("results"), Local(None))
    first, second = runner.jobs([planned(Planner(torch.device("cpu"), None))])
    runner.finish([first])
    set_number(2)
    with pytest.raises(
        sb.ShortbenchError, match=r"number\.txt, which the method reads, has changed"
    ):
        runner.finish([second])


def test_a_command_says_when_it_reuses_runs(capsys):
    sb.evaluate("erm", "toy")
    assert "--force" not in capsys.readouterr().err
    sb.evaluate("erm", "toy")
    assert "--force trains them again" in capsys.readouterr().err


def test_the_core_entries_have_the_digests_of_todays_baselines():
    """Else the board would show figures that today's code need not give."""
    files = (Path(__file__).parents[1] / "leaderboards/submissions").glob("*/*/submission.json")
    entries = [json.loads(file.read_bytes()) for file in files]
    stated = {(e["method"]["name"], e["method"]["code"]) for e in entries if e.get("searches")}
    stated = {(name, code) for name, code in stated if name in METHODS.names()}
    assert ("erm", code_digest(find_method("erm")[0])) in stated
    assert stated == {(name, code_digest(find_method(name)[0])) for name, _ in stated}
