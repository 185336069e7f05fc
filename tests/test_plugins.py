import re
from pathlib import Path

import pytest

import shortbench as sb
from installing import install
from toy import DIAL

REPOSITORY = Path(__file__).parents[1]


@pytest.mark.slow
def test_from_scaffold_to_leaderboard(process, cli, monkeypatch):
    cli("new-method", "my_idea", "--package")
    site = {"PYTHONPATH": install("./shortbench-my-idea", "site")}
    trial = ("--dataset", "digits_photos@1")
    assert "Saved in" in process("evaluate", "--method", "my_idea", *trial, **site).stdout
    submitted = process("submit", "--method", "my_idea", *trial, **site).stdout
    assert "Eligible: yes" in submitted
    assert "2 of 3 runs" in submitted
    cli("verify")  # without the plugin
    cli("leaderboard")
    page = Path("leaderboards/archive/digits_photos@1.md").read_text()
    assert "| 1 | [my_idea]" in page
    assert "shortbench-my-idea==0.1.0" in page
    (source,) = Path("leaderboards").rglob("*.py")  # no index has that package
    assert (
        source.read_text() == Path("shortbench-my-idea/shortbench_my_idea/__init__.py").read_text()
    )
    again = ("--method", f"{source}:my_idea", *trial, "--out", "again")
    assert "Saved in" in cli("evaluate", *again).out
    monkeypatch.syspath_prepend(site["PYTHONPATH"])
    assert "my_idea" in cli("list", "methods").out


def test_the_example_plugin_installs_and_runs(monkeypatch):
    monkeypatch.syspath_prepend(install(REPOSITORY / "examples/plugin", "site"))
    result = sb.evaluate("mixup", "toy", settings={"recipe.epochs": 20})
    assert result.summary["id_accuracy"].mean > 0.9


def test_a_scaffolded_file_runs_and_is_never_overwritten(cli):
    cli("new-method", "my_method")
    assert (
        "my_method (strength=0.01)"
        in cli("evaluate", "--method", "my_method.py", "--dataset", "toy").out
    )
    Path("other.py").write_text("my work")
    assert "exists already" in cli("new-method", "other", status=2).err
    assert Path("other.py").read_text() == "my work"
    for name in ("erm", "../up", "1st"):
        cli("new-method", name, status=2)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def add(package, name, source):
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[shortbench.methods]\n{name} = {package}\n")
        (tmp_path / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return add


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import nothing_here", "ModuleNotFoundError"),
        ("raise SystemExit", "SystemExit"),
        ("", "does not register"),
    ],
)
def test_a_broken_plugin_is_reported_and_breaks_no_other(plugin, cli, source, fault):
    plugin("bad", "broken", source)
    plugin("good", "dial", DIAL)
    listing = cli("list", "methods").out
    assert re.search(f"broken +.unusable.*package bad.*{fault}", listing)
    assert re.search("dial +Trains nothing", listing)
    cli("evaluate", "--method", "dial", "--dataset", "toy")
    assert fault in cli("evaluate", "--method", "broken", status=1).err


def test_two_packages_cannot_share_a_name(plugin, cli):
    plugin("first", "dial", DIAL)
    plugin("second", "dial", DIAL)
    assert "claimed by first and second" in cli("evaluate", "--method", "dial", status=2).err


def test_a_file_cannot_take_a_name_that_is_taken(cli):
    Path("mine.py").write_text(DIAL.replace('"dial"', '"erm"'))
    assert (
        "taken by shortbench_baselines.erm" in cli("evaluate", "--method", "mine.py", status=2).err
    )


def test_an_installed_plugins_file_can_be_run_by_path(plugin, cli):
    plugin("good", "dial", DIAL)
    cli("evaluate", "--method", "good.py", "--dataset", "toy")


def test_a_file_with_two_methods_needs_a_name(cli):
    Path("two.py").write_text(DIAL + DIAL.replace("dial", "knob").replace("Dial", "Knob"))
    assert "two.py:dial" in cli("evaluate", "--method", "two.py", status=2).err
    assert (
        "knob (shape=2.0)"
        in cli("evaluate", "--method", "two.py:knob,shape=2", "--dataset", "toy").out
    )


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("sb.Predictor(Rule(self.shape))", "Rule(1)", 1, "return sb.Predictor([model])"),
        ("def fit", "def train", 2, "needs a method fit"),
        ('register_method("dial")', "register_method", 2, "takes a name"),
        ("shape: float = 0", "uses = {'group'}", 2, "Did you mean 'groups'?"),
        ("shape: float = 0", "shape: float", 2, "--set method.shape=VALUE"),
    ],
)
def test_slips_in_a_method_are_explained(cli, old, new, status, message):
    Path("slip.py").write_text(DIAL.replace(old, new))
    assert message in cli("evaluate", "--method", "slip.py", "--dataset", "toy", status=status).err


class Switch(sb.Method):
    balanced: bool = False

    @property
    def uses(self):
        return {"groups"} if self.balanced else set()

    def fit(self, task):
        return sb.Predictor(task.new_model())


def test_uses_may_depend_on_a_hyperparameter(cli):
    assert [sb.evaluate(Switch(balanced=b), "toy").uses for b in (False, True)] == [(), ("groups",)]
    with pytest.raises(sb.ShortbenchError, match="needs group labels, and collages has none"):
        sb.evaluate(Switch(balanced=True), "collages")
