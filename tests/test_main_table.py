"""A paper's main table, its ablation, and its figure against a shortcut's strength."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import shortbench as sb
import toy
from shortbench.runs import workers
from toy import in_turn

pytestmark = pytest.mark.slow

MINE = ("--dataset", "mine")
LEANING = """
from typing import Annotated

import torch

import shortbench as sb


@sb.register_method("leaning")
class Leaning(sb.Method):
    lean: Annotated[float, sb.Uniform(0.2, 0.5)] = 0.3

    def fit(self, task):
        def rule(x):
            second = (x[:, 0] + self.lean * x[:, 1] > 0).float()
            return torch.stack([1 - second, second], 1)

        return sb.Predictor([rule])
"""
HELD = ("leaning.py:lean=0", "leaning.py:lean=0.25")


def cells(text):
    rows = (row.strip("| ").split(" | ") for row in text.splitlines() if row.startswith("|"))
    return {row[0]: [cell.strip("*") for cell in row[1:]] for row in rows}


def accuracies(lean, seed, **parameters):
    """Each group's accuracy under the rule above, worked out from the data."""
    data = sb.get_dataset("mine", seed, **parameters)
    test, train = data.split("test"), data.split("train")
    x = (test.inputs() - train.inputs().mean(0)).numpy()
    right = (x[:, 0] + lean * x[:, 1] > 0) == test.labels.numpy()
    return np.array([right[test.metadata["group"].numpy() == g].mean() for g in range(4)])


def percent(cell):
    return float(re.search(r"[+−]?[\d.]+(?= ±)", cell)[0].replace("−", "-"))


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    monkeypatch.setattr(workers, "_in_workers", in_turn)
    random = np.random.RandomState(0)
    label, place = random.randint(2, size=(2, 1200))
    x = random.normal(size=(1200, 2)) + np.stack([2 * label, 4 * place], 1)
    sb.make_dataset("mine", x, label, attributes={"place": place}, strength=0.9)
    Path("leaning.py").write_text(LEANING)


@pytest.fixture
def benchmarked(cli):
    methods = (f"--method={method}" for method in ("leaning.py", *HELD))
    cli("benchmark", *methods, *MINE, "--seeds=3", "--set=recipe.epochs=1")


@pytest.mark.usefixtures("benchmarked")
def test_a_table_has_just_the_rows_and_metrics_that_are_named(cli):
    metrics = ("--metric=test_accuracy", "--metric=worst_group_accuracy")
    printed = cli("table", HELD[1], *MINE, *metrics, "--groups")
    rows = cells(printed.out)
    (name,) = (name for name in rows if name[0] not in "*-M")
    assert name.startswith("leaning (lean=0.25")
    assert rows["Method"][1:4] == ["Test accuracy", "Worst-group test accuracy", "Against ERM"]
    groups = 100 * np.array([accuracies(0.25, seed) for seed in range(3)])
    expected = [groups.mean(), groups.min(1).mean(), *groups.mean(0)]
    shown = [percent(cell) for number, cell in enumerate(rows[name][1:]) if number != 2]
    assert shown == pytest.approx(expected, abs=0.051)
    assert "Left out" not in printed.err

    refused = cli("table", *MINE, "--metric=val_accuracy", status=2).err
    assert "worst_group_accuracy" in refused


def test_several_methods_are_rows_above_the_erm_that_they_are_compared_with():
    toy.register_pair()
    Path("dial.py").write_text(toy.DIAL)
    ablation = sb.benchmark(["dial.py:shape=8", "dial.py:shape=0.5"], "pair", seeds=2)
    lines = [re.split(r" {2,}", line.replace("*", "")) for line in str(ablation).splitlines()]
    first, second = ablation.results
    rows = {line[0]: line[1:] for line in lines}
    assert rows[second.variant][:3] == [
        str(second.score),
        second.against_erm.signed(),
        ablation.against_first[1].signed(),
    ]
    assert float(rows[first.erm][0]) == pytest.approx(100 * first.against_erm.scores[1], abs=0.05)


@pytest.mark.usefixtures("benchmarked")
def test_an_ablation_is_paired_with_its_first_row(cli):
    worst = {lean: [accuracies(lean, s).min() for s in range(3)] for lean in (0, 0.25)}
    interval = ttest_rel(worst[0.25], worst[0]).confidence_interval()
    printed = cli("table", *HELD, *MINE, "--ablation", "--format=csv").out
    first, second = csv.DictReader(io.StringIO(printed))
    assert not first["against_first"]
    ends = [float(second[f"against_first_{end}"]) for end in ("low", "high")]
    assert ends == pytest.approx(list(interval), abs=1e-4)

    rows = cells(cli("table", "leaning.py", *MINE, "--ablation").out)
    assert rows["Method"][2] == "Against the first row"
    assert [bool(row[2]) for name, row in rows.items() if "leaning" in name] == [False, True, True]
    assert "needs the names of two" in cli("table", "erm", *MINE, "--ablation", status=2).err


def test_the_scores_at_each_strength_are_on_training_sets_of_one_size(cli):
    options = ("--strengths=0.99,0.5", "--seeds=2", "--set=recipe.epochs=1", "--figure=s.pdf")
    printed = cli("strength", HELD[1], *MINE, *options)
    size = int(re.search(r"each class has (\d+) training", printed.err)[1])
    header, _, line = printed.out.splitlines()[:3]
    assert header.split()[-2:] == ["0.5", "0.99"]
    expected = [
        [accuracies(0.25, seed, spurious_strength=s, train_per_class=size).min() for seed in (0, 1)]
        for s in (0.5, 0.99)
    ]
    shown = [float(mean) for mean in re.findall(r"([\d.]+) ±", line)]
    assert shown == pytest.approx(100 * np.mean(expected, 1), abs=0.051)
    assert Path("s.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--dataset=toy"], "are not drawn"),
        ([*MINE, "--strengths=0.5,much"], "much"),
        ([*MINE, "--set=dataset.spurious_strength=0.7"], "--strengths"),
        ([*MINE, "--figure=figure.doc"], "pdf"),
    ],
)
def test_a_mistake_about_strengths_is_named_before_anything_trains(cli, arguments, cause):
    assert cause in cli("strength", "erm", *arguments, status=2).err
    assert not list(Path("results").rglob("record.json"))
