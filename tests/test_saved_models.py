"""A run's model, used afterwards on raw inputs."""

import io
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import shortbench as sb
import toy
from fake_photos import BACKBONE
from fake_posts import save_tiny_bert
from own_inputs import INPUTS, ROLES, Y, make
from shortbench.data.sources.listings import required_headings
from toy import BASELINES

pytestmark = pytest.mark.usefixtures("offline_backbones")


def saved(method, data, **options):
    return sb.load_run(sb.evaluate(method, data, save_models=True, **options).runs[0].path)


class Recorded(sb.Method):
    """Trains briefly, so that its probabilities are far from 0 and 1, and keeps those on `val`."""

    def fit(self, task):
        model = task.new_model()
        sb.train(model, task.with_recipe(learning_rate=1e-3, epochs=1))
        torch.save(sb.predict(model, task.val).softmax(-1), "val.pt")
        return sb.Predictor(model)


@pytest.mark.parametrize(
    "kind",
    [*INPUTS, *(pytest.param(k, marks=pytest.mark.slow) for k in ("tuned texts", "tuned photos"))],
)
def test_it_gives_its_runs_own_predictions_from_raw_inputs_without_the_dataset(kind):
    settings, plain_kind = {}, kind.removeprefix("tuned ")
    if kind == "tuned texts":
        save_tiny_bert("bert")
        settings = {"recipe.finetune": True, "recipe.backbone": "./bert"}
    elif kind == "tuned photos":
        settings = {"recipe.finetune": True, "recipe.backbone": BACKBONE, "recipe.input_size": 32}
    data, tests = make(plain_kind)
    run = saved(Recorded(), data, settings=settings)
    shutil.rmtree("results/datasets")
    model = sb.load_model(shutil.move(run.path, "elsewhere"))
    expected = sb.load_run("elsewhere").predictions.labels["test"]
    assert list(model.predict(tests)) == list(model.classes_[expected])
    val = INPUTS[plain_kind]()[40:48]
    np.testing.assert_allclose(model.predict_proba(val), torch.load("val.pt"), atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(val[3:4]), torch.load("val.pt")[3:4], atol=1e-5)


@pytest.mark.parametrize("kind", ["pixels", "photos"])
def test_images_may_come_in_another_form_than_in_training(kind):
    model = sb.load_model(saved(Recorded(), make(kind)[0]))
    array = INPUTS["pixels"]()[:4]
    forms = array, list(map(Image.fromarray, array)), INPUTS["photos"]()[:4]
    assert np.ptp([model.predict_proba(each) for each in forms], axis=0).max() < 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(set(BASELINES) - {"augmentation", "wrn"}))
def test_every_baselines_model_can_be_loaded(method):
    data, tests = make("table", recipe={"epochs": 4, "batch_size": 16})
    run = saved(method, data)
    has_own_layers = method in ("afr", "cnc", "divdis", "dpe", "gradient_diversity")
    model = sb.load_model(run, trust_code=has_own_layers)
    assert model.predict_proba(tests).argmax(1).tolist() == run.predictions.labels["test"].tolist()


@pytest.mark.parametrize("labels", [Y + 1, Y == 1, (Y + 1).astype(str)], ids=["int", "bool", "str"])
def test_it_predicts_labels_of_the_type_that_it_was_given(labels):
    x = INPUTS["features"]()
    model = sb.load_model(saved("erm", sb.make_dataset("mine", x, labels, split=ROLES)))
    assert (model.predict(x) == labels).all()


def test_a_missing_column_is_not_taken_for_another_that_the_model_needs():
    cells = pd.DataFrame(columns=["smoker", "ages"])
    with pytest.raises(sb.ShortbenchError, match=r"no column 'marker' in new\.csv\. Its columns"):
        required_headings(cells, Path("new.csv"), ["marker", "smoker"])
    with pytest.raises(sb.ShortbenchError, match="Did you mean 'ages'"):
        required_headings(cells, Path("new.csv"), ["age", "smoker"])


def test_a_tables_columns_go_by_name_and_what_it_cannot_use_is_named():
    data, tests = make("table")
    model = sb.load_model(saved("erm", data))
    other = tests[tests.columns[::-1]].assign(note="x", income=tests.income.astype(str))
    assert np.array_equal(model.predict_proba(other), model.predict_proba(tests))
    assert np.array_equal(model.predict_proba(tests.to_dict("records")), model.predict_proba(tests))
    with pytest.warns(UserWarning, match="'city' has values .*: 'Pune'"):
        model.predict(tests.assign(city="Pune"))
    for rows, message in [
        (tests.rename(columns={"debt": "debts"}), "column 'debt'.*Did you mean 'debts'"),
        (tests.assign(debt="high"), "Row 0 of the inputs has 'high' in 'debt'"),
        (tests.to_numpy(), "DataFrame"),
    ]:
        with pytest.raises(sb.ShortbenchError, match=message):
            model.predict(rows)


MARKING = """
class Marks:
    def __reduce__(self):
        return Path("opened").touch, ()
"""


class NeedsItsCode(sb.Method):
    def fit(self, task):
        mark, model = Marks(), task.new_model()  # noqa: F821 (its file has MARKING)
        sb.train(model, task)
        return sb.Predictor(lambda x: (mark, -model(x))[1].softmax(-1))


@pytest.mark.slow
def test_stored_code_runs_only_when_it_is_trusted(process):
    data, tests = make("features")
    run = saved(toy.file_with(NeedsItsCode, MARKING), data)
    Path("mine.py").unlink()
    np.save("x.npy", tests)
    with pytest.raises(sb.ShortbenchError, match="trust_code=True, or --trust-code"):
        sb.load_model(run.path)
    assert sb.audit(run.path).accuracy.mean == run.metrics["test_accuracy"] < 0.1
    assert not Path("opened").exists()
    printed = process("predict", run.path, "x.npy", "--trust-code").stdout
    assert list(pd.read_csv(io.StringIO(printed)).prediction == "dog") == list(
        run.predictions.labels["test"]
    )
    assert Path("opened").exists()


def test_a_network_with_a_hook_is_not_passed_off_as_a_plain_one():
    class Clamps(sb.Method):
        def fit(self, task):
            model = task.new_model()
            model.register_forward_pre_hook(lambda _, x: x[0].clamp(-100, 100))
            return sb.Predictor(model)

    with pytest.raises(sb.ShortbenchError, match="trust_code"):
        sb.load_model(saved(Clamps(), make("features")[0]))


def test_a_backbones_file_is_code_too_and_may_not_have_changed():
    Path("net.py").write_text("import torch\nbackbone = torch.nn.AdaptiveAvgPool2d(1)")
    run = saved("erm", "toy", settings={"recipe.backbone": "net.py"})
    with pytest.raises(sb.ShortbenchError, match=r"backbone's file net\.py"):
        sb.load_model(run)
    assert sb.audit(sb.load_model(run, trust_code=True)).groups == sb.audit(run).groups
    Path("net.py").write_text("import torch\nbackbone = torch.nn.AdaptiveMaxPool2d(1)")
    with pytest.raises(sb.ShortbenchError, match="has changed since"):
        sb.load_model(run, trust_code=True)


def test_a_predictor_that_cannot_be_pickled_keeps_its_scores():
    class Locks(sb.Method):
        def fit(self, task):
            lock = threading.Lock()
            return sb.Predictor(lambda x: lock and torch.full((len(x), 3), 1 / 3))

    with pytest.warns(UserWarning, match="cannot be pickled"):
        run = saved(Locks(), "toy")
    with pytest.raises(sb.ShortbenchError, match="could not be pickled"):
        sb.load_model(run, trust_code=True)
    with pytest.raises(sb.ShortbenchError, match="--save-models"):
        sb.load_model(sb.evaluate("erm", "toy").runs[0].path)


@pytest.mark.parametrize("tier", [None, "blind"])
def test_a_benchmark_keeps_the_model_that_it_scored_in_each_seed(tier):
    options = {"datasets": "toy", "seeds": 3, "tier": tier, "save_models": True}
    result = sb.benchmark("deep_ensemble:members=3", **options)
    scores = []
    for seed, folder in enumerate(result.models):
        ood = sb.get_dataset("toy", seed).split("ood")
        scores.append(
            np.mean(sb.load_model(folder).predict_proba(ood.raw).argmax(1) == ood.labels.numpy())
        )
        assert sb.audit(folder, splits=["ood"]).accuracy.mean == scores[-1]
    assert (len(scores), np.mean(scores)) == (3, pytest.approx(result.tasks["toy@1"].mean))
    assert (result.tasks["toy@1"].select is None) == (tier == "blind")
    assert len({file.read_bytes() for file in Path("results").rglob("models.safetensors")}) == 3
    others = (file.parent for file in Path("results").rglob("record.json"))
    with pytest.raises(sb.ShortbenchError, match="trial of a search"):
        sb.audit(next(folder for folder in others if not (folder / "model.json").exists()))


@pytest.mark.slow
def test_a_selected_epoch_is_the_one_that_is_loaded():
    settings = {"recipe.choose_epoch": True, "recipe.epochs": 8}
    blind = saved("erm", "toy", settings=settings)
    selected = saved("erm", "toy", settings=settings, select="ood_validation")
    ood, predictions = sb.get_dataset("toy").split("ood").raw, selected.predictions
    assert not np.array_equal(predictions.labels["ood"], predictions.selected_labels["ood"])
    for run, labels in ((blind, predictions.labels), (selected, predictions.selected_labels)):
        assert np.array_equal(sb.load_model(run).predict_proba(ood).argmax(1), labels["ood"])


@pytest.mark.parametrize("kind", ["table", "texts", "molecules", "photos", "sounds"])
def test_the_command_reads_a_file_or_a_folder(kind, cli):
    data, tests = make(kind)
    run = saved("erm", data)
    rows = tests[tests.columns[::-1]] if kind == "table" else pd.DataFrame({"x": tests})
    rows.assign(other=1).to_csv("new.csv", sep=";", decimal=",")
    column = [] if kind == "table" else ["--column", "x"]
    if column:
        assert "--column" in cli("predict", run.path, "new.csv", status=2).err
    cli("predict", run.path, "new.csv", *column, "--out", "p.csv")
    found = pd.read_csv("p.csv")
    np.testing.assert_allclose(
        found[["p_cat", "p_dog"]], sb.load_model(run).predict_proba(tests), atol=1e-6
    )
    if kind in ("photos", "sounds"):
        cli("predict", run.path, kind, "--out", "p.csv")
    printed = cli("score", "p.csv", "--dataset", "mine", "--order", "split", "--json").out
    assert json.loads(printed)["metrics"]["test_accuracy"] == run.metrics["test_accuracy"]


def noise(name="noise", seed=0):
    random = np.random.RandomState(seed)
    x, y, place = random.normal(size=(300, 200)), *random.randint(2, size=(2, 300))
    return sb.make_dataset(name, x, y, attributes={"place": place}, strength="natural")


def test_a_run_is_scored_on_its_own_data_seed_when_its_dataset_is_named(cli):
    data = noise()
    run = sb.evaluate("erm", data, data_seeds=2, save_models=True).runs[1]
    expected = sb.audit(run.path).accuracy.mean
    for model in (run.path, sb.load_model(run.path)):
        for given in (data, "noise"):
            assert sb.score(given, model)["test_accuracy"] == expected
            assert sb.audit(model, given).accuracy.mean == expected
    printed = json.loads(cli("score", run.path, "--dataset", "noise", "--json").out)
    assert (printed["data_seed"], printed["metrics"]["test_accuracy"]) == (1, expected)
    assert (
        "for training" in cli("audit", run.path, "--dataset=noise", "--data-seed=0", status=2).err
    )


def test_a_model_is_scored_on_other_data_only_if_it_has_not_had_those_examples():
    run = sb.evaluate("erm", noise(), data_seeds=2, save_models=True).runs[1]
    for data in (sb.get_dataset("noise", 0), noise("renamed")):
        with pytest.raises(sb.ShortbenchError, match=r"The run had \d+ of the .* data seed 1"):
            sb.score(data, run.path)
    assert sb.score(noise("fresh", seed=1), run.path)
    with pytest.raises(sb.ShortbenchError, match="cannot be built again"):
        sb.score(noise(seed=1), run.path)


def test_new_records_may_equal_training_rows_by_chance():
    def records(name, seed):
        random = np.random.RandomState(seed)
        frame = pd.DataFrame(random.randint(15, size=(400, 2)), columns=["u", "v"])
        return sb.make_dataset(name, frame, frame.u + frame.v > 14, strength="natural")

    run = saved("erm", records("first", 0), data_seeds=1)
    assert sb.score(records("second", 1), run)["test_accuracy"] > 0.8


@pytest.mark.parametrize("heading", ["review", "text", "review text"])
def test_the_command_reads_one_column_of_texts_whole(heading, cli):
    model = sb.load_model(saved(Recorded(), make("texts")[0]))
    for texts in (["not good", "very bad"], ["a;b", "c;d"], ['"so" rude, he', "a|b", "x\ny z"]):
        pd.DataFrame({heading: texts}).to_csv("new.csv", index=False)
        found = pd.read_csv(io.StringIO(cli("predict", model.run.path, "new.csv").out))
        np.testing.assert_allclose(found[["p_cat", "p_dog"]], model.predict_proba(texts), atol=1e-6)
    Path("new.csv").write_text("words\ncalm words\ntext\nwords\n")
    assert "line 3 may be the heading" in cli("predict", model.run.path, "new.csv", status=2).err
    assert len(cli("predict", model.run.path, "new.csv", "--column=words").out.splitlines()) == 4
    Path("new.csv").write_text(f"{heading}\ncalm words\n\nrude words\n")
    assert (
        "Line 3 of new.csv has no text" in cli("predict", model.run.path, "new.csv", status=2).err
    )


@pytest.mark.filterwarnings("ignore:Test rows that equal")
@pytest.mark.parametrize("names", [["debt"], ["debt", "income"]])
def test_the_command_keeps_rows_whose_cells_are_all_empty(names, cli):
    frame = INPUTS["table"]()[names]
    model = sb.load_model(saved("erm", sb.make_dataset("mine", frame, Y, split=ROLES)))
    rows = frame.reindex([1, -1, 2, -2])
    Path("new.csv").write_text(rows.to_csv(index=False) + "\n")
    found = pd.read_csv(io.StringIO(cli("predict", model.run.path, "new.csv").out))
    np.testing.assert_allclose(found[["p_0", "p_1"]], model.predict_proba(rows), atol=1e-6)
