"""The standard search: its points, what it may see, and what it hands on."""

import json
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from scipy.stats import spearmanr

import shortbench as sb
from shortbench.data.registry import find_dataset
from shortbench.data.spec import search_metric
from shortbench.methods.seeds import derive
from shortbench.methods.space import method_space, points_in, recipe_space
from toy import RANGED, SPEC

TOY = ("--dataset", "toy")


@pytest.fixture
def tune(cli):
    def run(source, *options, method="dial.py"):
        Path("dial.py").write_text(source)
        return json.loads(cli("tune", "--method", method, *TOY, "--json", *options).out)

    return run


def with_line(line, source=RANGED):
    return source.replace(
        "        return sb.Predictor(", f"        {line}\n        return sb.Predictor("
    )


class Ranged(sb.Method):
    weight: Annotated[float, sb.LogUniform(1e-3, 10)] = 0.1
    layers: Annotated[int, sb.Uniform(1, 9)] = 2
    kind: Annotated[str, sb.Choice("a", "b")] = "a"
    size: Annotated[int, sb.Choice([4, 8])] | None = None
    decay: Annotated[float, sb.Uniform(0.99, 0.999)] = 0.99
    fixed: float = 1


def test_the_points_are_a_latin_hypercube_that_is_drawn_for_each_seed():
    of_erm = recipe_space(SPEC, SPEC.recipe)
    space = [*of_erm, *method_space(Ranged)]
    by_seed = [points_in(space, seed) for seed in range(200)]
    for seed, (defaults, *points) in enumerate(by_seed):
        assert (defaults, len(points)) == ({}, 5)
        for fifth, weight in enumerate(sorted(point["method.weight"] for point in points)):
            assert -3.01 + 0.8 * fifth < np.log10(weight) < -2.99 + 0.8 * (fifth + 1)
        assert len({point["method.decay"] for point in points}) == 5
        assert {point["method.kind"] for point in points} == {"a", "b"}
        for point, erms in zip(points, points_in(of_erm, seed)[1:], strict=True):
            assert erms.items() <= point.items()
    keys = ["recipe.learning_rate", "recipe.weight_decay", "method.weight", "method.decay"]
    values = [[point[key] for key in keys] for _, *points in by_seed for point in points]
    assert np.abs(spearmanr(values).statistic - np.eye(4)).max() < 0.12


def test_the_points_never_change():
    """`verify` draws those of every committed entry again."""
    rates = [
        point["recipe.learning_rate"] for point in points_in(recipe_space(SPEC, SPEC.recipe), 3)[1:]
    ]
    assert rates == [0.0327, 0.28, 0.00917, 0.0129, 0.109]


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("mnist_cifar@1", "ood_val_accuracy"),
        ("mnist_cifar_partial@2", "ood_val_accuracy"),
        ("collages_2block@2", "ood_val_worst_block_accuracy"),
        ("colored_mnist@1", "ood_val_accuracy"),
        ("colored_mnist@2", "ood_val_worst_environment_accuracy"),
        ("waterbirds@2", "ood_val_worst_group_accuracy"),
        ("pacs@1", "val_accuracy"),
    ],
)
def test_each_ranking_metric_has_its_counterpart(name, metric):
    assert search_metric(find_dataset(name).spec).name == metric


def test_it_tries_the_defaults_first_and_takes_the_best(tune):
    search = tune(with_line("print(task.seed, file=open('seeds', 'a'))"))
    assert Path("seeds").read_text().split() == [str(derive(0, 0))] * 6
    assert search["trials"][0]["settings"] == {"method.shape": 0}
    data = sb.get_dataset("toy", 0).split("ood_val")
    x = data.inputs()
    for trial in search["trials"]:
        bands = x.unflatten(2, (3, 6)).mean((1, 3, 4))
        outputs = x.mean((2, 3)) + trial["settings"]["method.shape"] * bands
        assert trial["score"] == pytest.approx(
            float((outputs.argmax(1) == data.labels).float().mean())
        )
    assert search["choice"] == max(search["trials"], key=lambda trial: trial["score"])["settings"]
    assert sb.load_results().empty


MEMORY = """
import torch
import shortbench as sb

class Memory(sb.Method):
    uses = {"ood_validation", "groups"}

    def fit(self, task):
        seen, labels = task.ood_val.inputs(), task.ood_val.labels
        task.log(seen=len(seen), groups=len(task.ood_val.metadata["group"].unique()))

        def recall(x):
            known = (x[:, None] == seen).flatten(2).all(2).float() @ torch.eye(3)[labels]
            return torch.where(known.any(1, keepdim=True), known, torch.eye(3)[0])

        return sb.Predictor(recall)
"""


def test_a_method_is_not_judged_on_the_shifted_data_that_it_fits(tune):
    search = tune(MEMORY)
    assert max(trial["score"] for trial in search["trials"]) < 0.5
    trial = sb.load_run(sb.load_results(everything=True)["path"][0])
    assert trial.record.history == [{"seen": 30, "groups": 2}]
    assert len(trial.predictions.labels["ood_val"]) == 30
    assert sb.evaluate("dial.py", "toy").summary["ood_val_accuracy"].mean == 1


@pytest.mark.parametrize(
    ("members", "select"),
    [("[Rule(0), Rule(-9), Rule(2)]", "ood_validation"), ("[Rule(9)] * 2", None)],
)
def test_an_ensemble_gets_its_average_or_its_selected_member(tune, cli, members, select):
    assert tune(RANGED.replace("Rule(self.shape)", members))["select"] == select
    plan = cli("submit", "--method", "dial.py", *TOY, "--dry-run").out
    assert ("with member selection" in plan) == bool(select)


def test_what_it_chose_is_on_the_protocol_but_no_other_rate_is(tune, cli):
    rate = tune("", method="erm")["choice"]["recipe.learning_rate"]
    submit = ("submit", "--method", "erm", *TOY)
    plan = cli(*submit).out
    assert "ood_validation (6 trials)\nTier:     validated\nEligible: yes" in plan
    entry = json.loads(next(Path("leaderboards").rglob("submission.json")).read_text())
    assert (entry["recipe"]["learning_rate"], len(entry["search"]["trials"])) == (rate, 6)
    cli("verify")
    assert "off the protocol" in cli(*submit, "--set", "recipe.learning_rate=0.2", "--dry-run").out


def test_a_value_that_is_given_is_held(tune):
    search = tune(RANGED, method="dial.py:shape=0.5")
    assert {trial["settings"]["method.shape"] for trial in search["trials"]} == {0.5}


def test_a_trial_that_fails_loses(tune):
    search = tune(with_line("assert self.shape < 1"))
    failed = [t["settings"]["method.shape"] for t in search["trials"] if t["score"] is None]
    assert failed
    assert min(failed) >= 1 > search["choice"]["method.shape"]


@pytest.mark.parametrize(
    ("declared", "options", "message"),
    [
        ("float, sb.Uniform(2, 1)", (), "the lower first"),
        ("float, sb.LogUniform(0, 1)", (), "above 0"),
        ("float, sb.Uniform(0, float('inf'))", (), "two numbers"),
        ("float, sb.Choice()", (), "needs values"),
        ("float, sb.Choice('many')", (), "A range holds a value that the method refuses"),
        ("float, sb.Uniform(0, 1)", ("--set", "recipe.learning_rate=1"), "search chooses"),
        ("float, sb.Uniform(0, 1)", ("--metric", "val_accuracy"), "--grid"),
    ],
)
def test_a_bad_search_is_refused_before_it_starts(cli, declared, options, message):
    Path("dial.py").write_text(RANGED.replace("float, sb.Uniform(0, 1.6)", declared))
    assert message in cli("tune", "--method", "dial.py", *TOY, *options, status=2).err
    assert not Path("results").exists()


def test_a_new_method_has_a_range(cli):
    cli("new-method", "idea")
    assert "method.strength  0.0001 to 1, logarithmic" in cli("info", "idea.py").out
    table = cli("tune", "--method", "idea.py", *TOY).out
    assert (len(table.splitlines()), table.count("chosen")) == (8, 1)
