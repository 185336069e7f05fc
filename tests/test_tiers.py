"""A tier follows from what was seen, and a verdict says what it could not measure."""

import json
import math
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
import torch

import shortbench as sb
from shortbench.results.choices import choice_among
from shortbench.results.entry import ERM_CODES
from shortbench.results.search import Trial
from shortbench.support.errors import UndeclaredError
from toy import RANGED, file_with, in_turn, register_pair

SCORED = RANGED.replace(
    "Rule(self.shape))", "Rule(self.shape), validation_score=-abs(self.shape - 0.5))"
)


@pytest.fixture(autouse=True)
def pair(monkeypatch):
    register_pair()
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)


def on_toy(method, **options):
    return sb.benchmark(method, "pair", datasets="toy", seeds=2, **options)


def test_a_methods_own_score_decides_its_blind_choice_and_no_other(cli):
    Path("dial.py").write_text(SCORED)
    cli("benchmark", "--suite", "pair", "--method", "dial.py", "--submit")
    files = Path("leaderboards/submissions/toy@1").glob("dial-*/submission.json")
    entries = {json.loads(file.read_bytes())["in_suite"]["tier"]: file for file in files}
    blind, validated = (json.loads(entries[k].read_bytes()) for k in ("blind", "validated"))
    for search, other in zip(*(e["searches"]["by_seed"] for e in (blind, validated)), strict=True):
        shapes = [trial["settings"].get("method.shape", 0) for trial in search["trials"]]
        assert search["chosen"] == np.abs(np.array(shapes) - 0.5).argmin()
        assert shapes[other["chosen"]] > 0.9

    result = sb.benchmark("dial.py", "pair")
    assert (result.blind.tier, result.blind.own_choice, result.own_choice) == ("blind", True, False)
    assert "selected without group labels, by its own validation score" in str(result)
    assert "own criterion for dial" in cli("table", "--suite", "pair").out

    cli("verify")
    search = blind["searches"]["by_seed"][0]
    search["trials"][search["chosen"]]["own_score"] = -9
    entries["blind"].write_text(json.dumps(blind))
    assert "Seed 0: its scores choose" in "".join(cli("verify", status=1))


@pytest.mark.parametrize(
    ("own", "chosen"), [((None, -3, -2), 2), ((0.1, None, 0.1), 0), ((None, None, None), 1)]
)
def test_a_trial_without_an_own_score_loses_unless_none_has_one(own, chosen):
    trials = [
        Trial(settings={}, score=s, own_score=o) for s, o in zip((0.2, 0.9, 0.5), own, strict=True)
    ]
    assert choice_among(trials, True) == (chosen, False)


class Scores(sb.Method):
    value: str = "0.5"

    def fit(self, task):
        return sb.Predictor(task.new_model(), validation_score=torch.tensor(float(self.value)))


def test_an_own_score_is_one_finite_number():
    for value, stored in [("0.5", 0.5), ("nan", None), ("inf", None)]:
        (run,) = sb.evaluate(Scores(value=value), "toy").runs
        assert sb.load_run(run.path).record.validation_score == stored
    with pytest.raises(sb.ShortbenchError, match="validation_score must be one number"):
        sb.Predictor(abs, validation_score=[0.1, 0.2])


class Looks(sb.Method):
    """Its score and its predictor depend on all that it can get at."""

    rate: Annotated[float, sb.Uniform(0.1, 1)] = 0.5

    def fit(self, task):
        for read in (
            lambda: task.ood_val,
            lambda: task.val.metadata["group"],
            lambda: task.num_groups,
        ):
            with pytest.raises(UndeclaredError):
                read()
        model = task.new_model()
        sb.train(model, task, callbacks=[lambda _: torch.rand(1)])
        assert task.report_groups(task.train.labels == 0) is None
        public = sorted(name for name in vars(task) if not name.startswith("_"))
        score = task.score(model) + self.rate * float(torch.rand(()))
        with Path("seen.txt").open("a") as file:
            print(public, list(task.train.metadata), score, file=file)
        return sb.Predictor([model], validation_score=score)


def test_no_group_label_shifted_example_or_diagnostic_reaches_an_own_score():
    def blind_run(name, **changed):
        random = np.random.default_rng(0)
        split = np.repeat(["train", "id_val", "ood_val", "test"], 80)
        y, a = random.integers(2, size=(2, 320))
        x = random.normal(size=(320, 4)) + y[:, None]
        x[split == "ood_val"] *= changed.get("shifted", 1)
        a = np.roll(a, changed.get("groups", 0))
        data = sb.make_dataset(name, x, y, split=split, attributes={"a": a}, recipe={"epochs": 2})
        result = sb.benchmark(Looks(), datasets=data, seeds=1, tier="blind")
        sb.diagnose(Looks(), data)
        seen = Path("seen.txt").read_text().splitlines()
        Path("seen.txt").unlink()
        assert seen[-1] == seen[0], "to be watched changes nothing"
        return seen, result.tasks[f"{name}@1"].choices

    assert blind_run("plain") == blind_run("changed", shifted=-5, groups=7)


class Normed(sb.Method):
    tracks: bool = False

    def fit(self, task):
        import torch

        norm = torch.nn.BatchNorm2d(3, track_running_stats=self.tracks)
        model = torch.nn.Sequential(norm, task.new_model())
        sb.train(model, task)
        return sb.Predictor([model])


class Guesses(sb.Method):
    seeded: bool = False

    def fit(self, task):
        draw = np.random.dirichlet if self.seeded else np.random.default_rng(0).dirichlet
        return sb.Predictor(lambda x: draw([1, 1, 1], len(x)))


def test_statistics_of_test_batches_are_unlabelled_test_data(cli):
    result = on_toy(file_with(Normed))
    assert (result.tier, result.blind) == ("informed", None)
    assert "unlabelled test data" in result.saw
    with pytest.raises(
        sb.ShortbenchError, match="by the others in its batch, so it cannot be blind"
    ):
        on_toy("mine.py", tier="blind")
    assert "unlabelled test data" in str(sb.evaluate("mine.py", "toy"))
    assert (
        "| Normed | Group labels or shifted data for training"
        in cli("table", "Normed", "--dataset", "toy").out
    )


@pytest.mark.parametrize("method", [Normed(tracks=True), Guesses(), Guesses(seeded=True)])
def test_running_statistics_and_random_answers_are_not(method):
    assert not sb.evaluate(method, "toy").adapts


class Answers(sb.Method):
    how: str

    def fit(self, task):
        mean = torch.zeros(3)

        def member(x):
            bands = x.unflatten(2, (3, 6)).mean((1, 3, 4))
            if self.how == "running mean":
                bands = bands - mean.lerp_(bands.mean(0), 0.2)
            elif self.how == "fails among one class" and bands.argmax(1).bincount().max() > 45:
                raise ValueError("too few clusters")
            elif self.how == "noisy":
                draws = [2 if row.max() > 0.3 else 8 for row in bands]
                bands = bands + 0.05 * torch.stack([torch.randn(n, 3).mean(0) for n in draws])
            return (20 * bands).softmax(1)

        return sb.Predictor(member)


@pytest.mark.parametrize("how", ["running mean", "fails among one class", "noisy"])
def test_a_predictor_with_a_memory_adapts_and_a_noisy_one_does_not(how):
    assert sb.evaluate(Answers(how=how), "toy").adapts == (how != "noisy")


def test_a_recipe_set_by_hand_is_undeclared_until_it_is_declared(cli):
    on_toy("erm")
    result = on_toy("erm", settings={"recipe.epochs": 9})
    assert (result.tier, result.blind.tier) == ("undeclared", "undeclared")
    table = cli("table", "--dataset", "toy").out
    declared, _, undeclared = table.partition("Undeclared tuning")
    assert "epochs=9" not in declared
    assert "**" not in undeclared
    assert "Undeclared tuning, selected without group labels" in table
    assert on_toy("erm", settings={"recipe.epochs": 8}, tuned_on="validation").blind.tier == "blind"
    assert on_toy("erm", settings={"recipe.epochs": 7}, tuned_on="ood_validation").blind is None


class Faster(sb.Method):
    def fit(self, task):
        model, rate = task.new_model(), 3 * task.recipe.learning_rate
        sb.train(model, task.with_recipe(learning_rate=rate), schedule=math.cos)
        return sb.Predictor([model])


def test_a_verdict_names_what_the_method_changed_in_the_recipe():
    assert "Its code changed the recipe's learning_rate, schedule." in str(on_toy(Faster()))
    assert on_toy("class_balanced").recipe_changes == []


@pytest.mark.filterwarnings("ignore::shortbench.support.errors.ShortbenchWarning")
def test_a_verdict_says_what_it_could_not_measure(cli):
    random = np.random.default_rng(0)
    split, y = np.repeat(["train", "test"], [300, 100]), random.integers(2, size=400)
    place = np.where((random.random(400) < 0.8) | (split == "test"), y, 1 - y)
    x, given = random.normal(size=(400, 4)) + y[:, None], {"split": split, "recipe": {"epochs": 1}}
    for name, attributes, remark in [
        ("lacking", {"place": place}, "the test set lacks 2 of the 4 groups"),
        ("bare", None, "no attribute and no shifted split"),
    ]:
        data = sb.make_dataset(name, x, y, attributes=attributes, **given)
        assert remark in str(sb.benchmark("erm", datasets=data, seeds=1))
        assert remark in cli("table", "--dataset", name).out
        assert remark in cli("compare", "jtt", "--dataset", name, "--train-seeds", 2).out
    assert not on_toy("erm").tasks["toy@1"].remarks


class erm(sb.Method):
    def fit(self, task):
        return sb.Predictor([task.new_model()])


def test_a_class_cannot_borrow_the_name_of_erm(monkeypatch, cli):
    for method in (erm(), file_with(erm)):
        with pytest.raises(sb.ShortbenchError, match="name 'erm' is taken"):
            sb.evaluate(method, "toy")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("shortbench.runs.plan.check_name", lambda cls: None)
        sb.evaluate("mine.py", "toy", data_seeds=3)
    sb.evaluate("class_balanced", "toy", data_seeds=3)
    assert "Against ERM" not in cli("table", "--dataset", "toy").out


def test_a_submitted_benchmark_writes_the_erm_that_it_ran(cli):
    Path("dial.py").write_text(RANGED)
    cli("benchmark", "--suite", "pair", "--method", "dial.py", "--dataset", "toy", "--submit")
    folders = [folder.name.partition("-")[0] for folder in Path("leaderboards").glob("sub*/*/*")]
    assert sorted(folders) == ["dial", "dial", "erm", "erm"]
    cli("verify")


def test_the_built_in_erm_is_known_by_its_code():
    assert sb.evaluate("erm", "toy").method.code.startswith(ERM_CODES[-1])
