import importlib
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import shortbench as sb
from shortbench.methods import method_files
from shortbench.runs import plan
from toy import make_task

METHOD = """
import shortbench as sb
from helpers.numbers import EPOCHS

class Mine(sb.Method):
    def fit(self, task):
        import late
        model = task.new_model()
        sb.train(model, task, epochs=EPOCHS)
        return sb.Predictor([model])
"""


class Flaky(sb.Method):
    def fit(self, task):
        model = task.new_model()
        sb.train(model, task, epochs=2)
        if Path("fail").exists():
            raise RuntimeError("my own bug")
        return sb.Predictor([model])


class Noisy(sb.Method):
    def fit(self, task):
        model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(972, 3))
        optimizer = torch.optim.SGD(model.parameters(), np.random.uniform(0.01, 0.02))
        for batch in task.batches():
            optimizer.zero_grad()
            task.loss(model(batch.x), batch.y).mean().backward()
            optimizer.step()
        return sb.Predictor(model)


class Broken(sb.Method):
    def fit(self, task):
        models = [task.new_model() for _ in range(3)]
        models[0].head.bias.data[0] = torch.nan
        sb.train(models, task)
        models[2].head.weight.data.zero_()
        return sb.Predictor(models)


def run(method="erm", **options):
    return sb.evaluate(method, "toy", device="cpu", **options).runs[0]


def predictions(run):
    return dict(np.load(run.path / "predictions.npz"))


def record(run):
    return json.loads((run.path / "record.json").read_text())


@pytest.mark.parametrize("method", ["deep_ensemble:members=2", Noisy()])
def test_the_same_seeds_give_the_same_predictions(method):
    first, second = (
        sb.evaluate(method, "toy", train_seeds=2, out=out, device="cpu").runs for out in "ab"
    )
    assert not second[0].stored
    np.testing.assert_equal(predictions(first[0]), predictions(second[0]))
    assert record(first[0])["history"] == record(second[0])["history"]
    assert (
        predictions(first[0])["ood/labels"].tolist() != predictions(first[1])["ood/labels"].tolist()
    )


def test_a_run_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    run(Noisy())
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])


def test_erm_is_the_first_member_of_the_ensemble():
    single, ensemble = run(), run("deep_ensemble:members=4")
    assert single.metrics["ood_accuracy"] == ensemble.metrics["ood_accuracy@1"]
    assert ensemble.metrics["ood_accuracy"] == ensemble.metrics["ood_accuracy@4"]
    assert (ensemble.parameters, ensemble.steps) == (4 * single.parameters, 4 * 12)


def test_metrics_follow_from_the_stored_predictions():
    done = run()
    hits = predictions(done)["ood/labels"] == sb.get_dataset("toy").split("ood").labels.numpy()
    assert done.metrics["ood_accuracy"] == hits.mean()


def test_steps_of_ones_own_loop_are_counted():
    assert run(Noisy()).steps == 4


def test_a_repeat_comes_from_the_store_unless_forced():
    first = run()
    assert (first.stored, run().stored, run(force=True).stored) == (False, True, False)
    assert run().metrics == first.metrics


@pytest.mark.parametrize(
    "setting", [{"method.loss": "mse"}, {"dataset.noise": 9}, {"recipe.epochs": 1}]
)
def test_every_setting_is_in_the_key(setting):
    run()
    assert not run(settings=setting).stored


def test_a_change_to_the_suite_reruns(monkeypatch):
    run()
    monkeypatch.setattr(plan, "TRAINING_VERSION", "newer")
    assert not run().stored


@pytest.fixture
def project(tmp_path):
    (tmp_path / "helpers").mkdir()
    files = {
        "mine.py": METHOD,
        "helpers/__init__.py": "",
        "helpers/numbers.py": "from .deeper import ONE\nEPOCHS = ONE\n",
        "helpers/deeper.py": "ONE = 1\n",
        "late.py": "",
        "unrelated.py": "",
    }
    for name, text in files.items():
        Path(name).write_text(text)


def as_in_a_new_process():
    method_files._files.clear()
    for name in ("helpers", "helpers.numbers", "helpers.deeper", "late"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "file", ["mine.py", "helpers/numbers.py", "helpers/deeper.py", "late.py", "unrelated.py"]
)
def test_editing_a_method_or_what_it_imports_reruns_it(project, file):
    run("mine.py")
    as_in_a_new_process()
    Path(file).write_text(Path(file).read_text() + "\nEDITED = True\n")
    assert run("mine.py").stored == (file == "unrelated.py")


def test_code_edited_after_its_import_is_not_stored_under_the_new_source(project):
    run("mine.py")
    Path("helpers/numbers.py").write_text("EPOCHS = 2\n")
    with pytest.warns(UserWarning, match="always trains anew"):
        assert run("mine.py").steps == 4
    as_in_a_new_process()
    importlib.invalidate_caches()
    assert run("mine.py").steps == 8


def test_a_global_that_the_method_reads_is_in_the_key(project):
    run("mine.py")
    method_files.load_file(Path("mine.py")).EPOCHS = 2
    assert run("mine.py").steps == 8


def test_a_method_without_readable_source_always_runs():
    class Local(Flaky):
        pass

    with pytest.warns(UserWarning, match="always trains anew"):
        assert [run(Local()).stored for _ in range(2)] == [False, False]


@pytest.mark.parametrize("file", ["record.json", "predictions.npz"])
def test_a_damaged_run_is_trained_again(file):
    first = run()
    (first.path / file).write_bytes((first.path / file).read_bytes()[:-9])
    with pytest.warns(UserWarning, match="damaged"):
        assert not run().stored
    assert run().stored


def test_a_failure_keeps_its_history_and_the_earlier_result():
    first = run(Flaky())
    Path("fail").touch()
    with pytest.raises(RuntimeError, match="my own bug"):
        run(Flaky(), force=True)
    failure = json.loads((first.path / "failure.json").read_text())
    assert failure["history"] == record(first)["history"]
    assert [row["epoch"] for row in failure["history"]] == [1, 2]
    assert "my own bug" in failure["error"]
    assert run(Flaky()).stored


def test_diverged_and_dead_members_are_flagged_and_kept():
    with pytest.warns(UserWarning, match="member 0 at step 1"):
        result = sb.evaluate(Broken(), "toy")
    assert (result.runs[0].members, result.runs[0].dead_members) == (3, [2])
    assert "diverged and kept: member 0 at step 1" in str(result)
    assert "dead and kept: member 2" in str(result)


def test_a_run_fails_when_every_member_diverges():
    with pytest.warns(UserWarning), pytest.raises(sb.ShortbenchError, match="member 0 at step"):  # noqa: PT030
        run(settings={"recipe.learning_rate": 1e20, "recipe.loss": "mse"})
    assert {file.name for file in Path("results").rglob("*.json")} == {
        "failure.json",
        "request.json",
    }


def test_shifted_validation_scores_come_only_with_their_track():
    plain = sb.evaluate("deep_ensemble", "toy")
    assert "val_accuracy" in plain.summary
    assert not [name for name in plain.summary if "ood_val" in name or "selected" in name]

    selecting = sb.evaluate("deep_ensemble", "toy", select="ood_validation")
    assert (plain.uses, selecting.uses) == ((), ("ood_validation",))
    assert selecting.runs[0].stored
    members = record(selecting.runs[0])["member_metrics"]
    best = np.argmax(members["ood_val_accuracy"])
    assert selecting.summary["selected_ood_accuracy"].mean == members["ood_accuracy"][best]
    assert sb.evaluate("deep_ensemble", "toy").summary == plain.summary


def test_saved_weights_give_the_runs_predictions():
    run()
    done = run(save_models=True)
    model = make_task().new_model()
    torch.nn.ModuleList([model]).load_state_dict(load_file(done.path / "models.safetensors"))
    labels = sb.predict(model, sb.get_dataset("toy").split("ood")).argmax(1)
    assert labels.tolist() == predictions(done)["ood/labels"].tolist()


@pytest.mark.slow
def test_workers_give_the_results_of_one_thread(project):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        here = sb.evaluate("mine.py", "toy", data_seeds=3, device="cpu")
    finally:
        torch.set_num_threads(threads)
    there = sb.evaluate("mine.py", "toy", data_seeds=3, device="cpu", jobs=2, out="other")
    assert [record(r)["history"] for r in there.runs] == [record(r)["history"] for r in here.runs]
    assert there.summary == here.summary


@pytest.mark.slow
def test_a_worker_refuses_other_code_than_was_keyed(project):
    method_files.load_file(Path("mine.py")).EPOCHS = 2
    with pytest.raises(sb.ShortbenchError, match="other code"):
        run("mine.py", jobs=1)


CONFIG = SimpleNamespace(rates={"all": {1.0}})


class Configured(sb.Method):
    def fit(self, task):
        task.log(rate=min(CONFIG.rates["all"]))
        return sb.Predictor(task.new_model())


def test_data_inside_a_global_is_in_the_key(monkeypatch):
    assert [run(Configured()).stored for _ in range(2)] == [False, True]
    monkeypatch.setitem(CONFIG.rates, "all", {2.0})
    assert not run(Configured()).stored


def test_a_hyperparameter_that_json_would_lose_is_refused():
    class Wrapper(Flaky):
        base: sb.Method

    with pytest.raises(sb.ShortbenchError, match="plain values"):
        run(Wrapper(base=Noisy()))


def test_two_projects_cannot_share_a_helpers_name(project):
    shutil.copytree(".", "copy", ignore=shutil.ignore_patterns("copy"))
    run("mine.py")
    with pytest.raises(sb.ShortbenchError, match="already means"):
        run("copy/mine.py")


def test_mixed_precision_runs_with_stale_weights_train_again(monkeypatch):
    def stored(precision):
        (run,) = sb.evaluate("erm", "toy", settings={"recipe.precision": precision}).runs
        return run.stored

    with monkeypatch.context() as earlier:
        earlier.setattr(plan, "revision", lambda recipe: "")
        assert not any([stored("float32"), stored("bfloat16")])
    assert [stored("float32"), stored("bfloat16"), stored("bfloat16")] == [True, False, True]
