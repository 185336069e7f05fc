"""One configuration has one identity, and no two things share one."""

import csv
import io
from pathlib import Path

import pytest
import torch

import shortbench as sb
from shortbench.data.registry import DATASETS, Family
from shortbench.methods.method_code import CODES
from shortbench.methods.registry import find_method
from shortbench.runs.plan import Planner
from shortbench.support.settings import parse_settings
from shortbench.support.syntax import parse
from toy import DIAL, SPEC, build

TOY = ("--dataset", "toy")


def plan(method, *settings, dataset="digits_photos@1"):
    planned = Planner(torch.device("cpu"), None).plan(
        method, dataset, parse_settings(settings), (1, 1)
    )
    return planned.method_info, planned.recipe.model_dump_json()


def digest(source):
    return parse(source.encode()).digest


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["erm"], ["erm:loss=mse", "recipe.loss=mse"]),
        (["erm"], ["erm", "recipe.width=1"]),
        (["erm"], ["erm", "recipe.width=1.0"]),
        (["erm", "recipe.width=2"], ["erm", "recipe.width=2.0"]),
        (["erm", "recipe.model=wrn"], ["erm", "recipe.model=wrn", "recipe.depth=16"]),
        (["deep_ensemble"], ["deep_ensemble:members=8,loss=mse"]),
        (["gradient_diversity"], ["gradient_diversity:inputs=features,gradient=times_input"]),
        (
            ["gradient_diversity", "recipe.model=mlp"],
            ["gradient_diversity:inputs=pixels,gradient=plain", "recipe.model=mlp"],
        ),
        (
            ["gradient_diversity:inputs=features"],
            ["gradient_diversity:inputs=features,gradient=times_input"],
        ),
        (
            ["gradient_diversity:inputs=pixels"],
            ["gradient_diversity:inputs=pixels,gradient=plain"],
        ),
    ],
)
def test_spellings_of_one_configuration(first, second):
    assert plan(*first) == plan(*second)


@pytest.mark.parametrize("method", ["erm:loss=cross_entropy", "lff"])
@pytest.mark.slow
def test_the_usual_rate_is_a_choice_for_a_method_that_changes_the_loss(method):
    def rate(**settings):
        (run,) = sb.evaluate(
            method, "digits_photos@1", settings={"recipe.epochs": 1, **settings}
        ).runs
        return sb.load_run(run.path).record.stages[0].recipe.learning_rate

    assert (rate(), rate(**{"recipe.learning_rate": 1.0})) == (0.1, 1.0)


def test_a_width_is_the_protocols_only_if_it_means_the_same():
    usual, spelt, default = (
        plan("erm", *setting, dataset="colored_mnist@1")
        for setting in ([], ["recipe.width=256.0"], ["recipe.width=none"])
    )
    assert usual == spelt != default == plan("erm", "recipe.width=16", dataset="colored_mnist@1")


def test_spellings_make_one_row_and_one_submission(cli):
    cli("submit", "--method", "erm", *TOY)
    again = cli("submit", "--method", "erm:loss=cross_entropy", *TOY, "--set", "recipe.width=16.0")
    assert "Eligible: yes" in again.out
    assert "0 of 3 runs" in again.out
    assert len(list(Path("leaderboards/submissions/toy@1").iterdir())) == 1
    assert len(cli("table", *TOY, "--format", "csv").out.splitlines()) == 2


def test_comments_and_layout_discard_no_run_but_arithmetic_does():
    def stored(source):
        Path("dial.py").write_text(source)
        return sb.evaluate("dial.py", "toy").runs[0].stored

    reworded = DIAL.replace("Trains nothing", "Learns nothing").replace('"dial"', "'dial'")
    reworded = reworded.replace("+ self.shape * bands", "+ (\n self.shape*bands  # why\n)")
    assert [stored(DIAL), stored(reworded)] == [False, True]
    assert sb.load_results()["outdated"].tolist() == [""]
    assert not stored(DIAL.replace("+ self.shape", "- self.shape"))


def test_what_a_digest_tells_apart():
    same = ["x = f(a, 'b')\n", '"""Doc."""\r\nx = f(\r\n  a,  # c\r\n  u"b",\r\n)\r\n"""Doc."""']
    assert len(set(map(digest, same))) == 1
    different = [
        *("x = 1", "x = 1.0", "x = True", "x = '1'", "x = None", "x = ()", "x = []", "y = 1"),
        *("x = a - b", "x = b - a", "x = a[1:]", "x = a[:1]", "f(a, b)", "f((a, b))", "f(a=b)"),
        *("if a:\n b\nc", "if a:\n b\n c", "if a:\n b\nelse:\n c", "{**a}", "{a: a}"),
        *("f'{a}'", "f'{a!r}'", "f'{a:3}'", "from a import b", "from .a import b"),
    ]
    assert len(set(map(digest, different))) == len(different)


def test_a_digest_is_the_same_on_every_python():
    source = (
        "def f(a, *, b=None) -> 'é':\n    return [f'{a:>{b}} {c!r}' for c in a if c]\nclass C: ..."
    )
    assert digest(source)[:16] == "f882880e6c97c06b"


def test_a_specs_prose_discards_no_run_but_a_metric_does(monkeypatch):
    def stored(**changes):
        metrics = tuple(metric.model_copy(update=changes) for metric in SPEC.metrics)
        spec = SPEC.model_copy(update={"description": str(changes), "metrics": metrics})
        monkeypatch.setitem(DATASETS._items, "toy", {1: Family(spec, build)})
        return sb.evaluate("erm", "toy").runs[0].stored

    assert [stored(), stored(description="new"), stored(target="colour")] == [False, True, False]


@pytest.mark.parametrize("names", [("dro+", "dro++"), ("方法", "метод"), ("dro", "DRO")])
def test_a_search_belongs_to_its_method_alone(cli, names):
    for file, name in zip(("tuned.py", "untuned.py"), names, strict=True):
        Path(file).write_text(DIAL.replace("dial", name), "utf-8")
    cli("tune", "--method", "tuned.py", *TOY, "--grid", "shape=0,9", "--metric", "ood_val_accuracy")
    tuned, untuned = (cli("submit", "--method", f, *TOY).out for f in ("tuned.py", "untuned.py"))
    assert "ood_validation (2 trials)" in tuned
    assert f"{names[1]} on toy@1\nTrack:    no side information\nTuned on: nothing" in untuned
    rows = csv.DictReader(io.StringIO(cli("table", *TOY, "--format", "csv").out))
    assert {row["method"]: row["track"] for row in rows}[names[1]] == "none"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_settings_in_other_scripts_get_their_own_figures(cli):
    source = DIAL.replace("    shape: f", "    甲: int = 0\n    乙: int = 0\n    shape: f")
    Path("dial.py").write_text(source, "utf-8")
    sb.evaluate("dial.py", "toy")
    cli("report", "--against", "method.甲", "--against", "method.乙")
    assert len(list(Path("report").rglob("against*.png"))) == 2


@pytest.mark.parametrize("installed", [False, True])
def test_an_installed_library_is_not_the_methods_code(monkeypatch, installed):
    Path("site/big/deep").mkdir(parents=True)
    Path("site/big/__init__.py").write_text("def load():\n    from .deep import layers")
    Path("site/big/deep/__init__.py").touch()
    Path("site/big/deep/layers.py").touch()
    if installed:
        Path("site/large_library-1.0.dist-info").mkdir()
        Path("site/large_library-1.0.dist-info/RECORD").write_text("big/__init__.py,,\n")
    monkeypatch.syspath_prepend(Path("site").resolve())
    Path("dial.py").write_text(f"import big.deep\n{DIAL}")
    assert len(CODES[find_method("dial.py")[0]].sources) == (1 if installed else 4)
