import json
import os
import random
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import shortbench as sb
from shortbench.protocol.studies import experiments_of, find_study
from shortbench.runs.plan import Planner
from toy import in_turn

METHOD = """
import os, signal, time
from pathlib import Path

import shortbench as sb


@sb.register_method("slow")
class Slow(sb.Method):
    width: int = 4

    def fit(self, task):
        with open("started", "a") as log:
            print(self.width, task.seed, file=log)
        if Path(f"raise-{self.width}").exists():
            raise RuntimeError("my own bug")
        if Path(f"die-{self.width}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        model = task.with_recipe(width=self.width).new_model()
        sb.train(model, task, callbacks=[lambda _: time.sleep(0.15 * Path("pause").exists())])
        return sb.Predictor(model)
"""
STUDY = """
[[runs]]
methods = "slow.py"
datasets = "data"
train_seeds = 4
select = "ood_validation"
grid.method.width = [4, 8, 16]
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="it sends signals")


@pytest.fixture(autouse=True)
def study(cli):
    cli("export", "toy", "study/data", "--data-seed", 0)
    Path("study/slow.py").write_text(METHOD)
    Path("study/it.toml").write_text(STUDY)


def start(store, jobs):
    command = [sys.executable, "-m", "shortbench", "sweep", "study/it.toml", "--out", store]
    return subprocess.Popen(
        [*command, "--jobs", str(jobs), "--device", "cpu"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        text=True,
    )


def finish(sweep):
    """Its workers hold its standard error open, so this returns only when none is left."""
    return sweep.communicate(timeout=180)[1]


def wait_for_starts(count):
    deadline = time.monotonic() + 180
    while len(starts()) < count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def starts():
    return Path("started").read_text().splitlines() if Path("started").exists() else []


def records(store):
    return {f.parent.name: json.loads(f.read_text()) for f in Path(store).rglob("record.json")}


def science(store):
    return {k: (r["metrics"], r["history"], r["files"]) for k, r in records(store).items()}


@posix_only
@pytest.mark.slow
def test_kills_interruptions_and_rivals_change_no_result(cli, monkeypatch, request):
    # The undisturbed sweeps run in this process, on one thread as a worker has.
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    undisturbed = partial(cli, "sweep", "study/it.toml", "--device", "cpu", "--out")
    undisturbed("calm")
    assert (len(sb.load_results("calm")), len(starts())) == (12, 12)

    Path("started").unlink()
    Path("pause").touch()
    rivals = [start("shared", jobs=1), start("shared", jobs=1)]
    for sweep in rivals:
        assert (finish(sweep), sweep.returncode)[1] == 0
    assert len(starts()) == len(set(starts())) == 12
    assert science("shared") == science("calm")

    finished, moments = {}, random.Random(0)
    blows = [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL)]
    for (send, blow), jobs in zip(blows, (1, 2, 1), strict=True):
        Path("started").unlink()
        sweep = start("rough", jobs)
        wait_for_starts(3)
        time.sleep(moments.uniform(0, 0.3))
        send(sweep.pid, blow)
        assert "Traceback" not in finish(sweep)
        assert sweep.returncode != 0
        assert len(sb.load_results("rough")) < 12
        assert finished.items() < records("rough").items()
        finished = records("rough")
    Path("pause").unlink()
    undisturbed("rough")
    assert finished.items() < records("rough").items()
    assert science("rough") == science("calm")
    assert len(sb.load_results("rough")) == 12


@posix_only
@pytest.mark.slow
def test_failures_are_recorded_and_the_rest_go_on(cli, monkeypatch):
    sweep = ("sweep", "study/it.toml", "--train-seeds", 1, "--jobs", 1)
    faults = [Path("raise-8"), Path("die-4")]
    for fault in faults:
        fault.touch()
    done = cli(*sweep, status=1)
    assert done.out == "3 runs: 1 done, 2 to do.\n"
    assert "2 runs failed" in done.err
    errors = sorted(json.loads(f.read_text())["error"] for f in Path().rglob("failure.json"))
    assert errors[0].startswith("A worker process died")
    assert 'slow.py", line 16, in fit' in errors[1]

    for fault in [*faults, Path("started")]:
        fault.unlink()
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    assert cli(*sweep).out == "3 runs: 3 done, 0 to do.\n"
    assert [line.split()[0] for line in starts()] == ["4", "8"]
    assert not list(Path().rglob("failure.json"))


def test_a_dry_run_counts_and_stores_nothing(cli):
    assert (
        "12 runs: 0 done, 12 to do.\nExpected: about"
        in cli("sweep", "study/it.toml", "--dry-run").out
    )
    assert not Path("results").exists()
    sb.evaluate("study/slow.py:width=8", "study/data", train_seeds=3, select="ood_validation")
    assert "12 runs: 3 done, 9 to do." in cli("sweep", "study/it.toml", "--dry-run").out
    plan = cli("sweep", "study/it.toml", "--dry-run", "--method", "erm").out
    assert "16 runs: 3 done, 13 to do." in plan


def test_the_shipped_studies_have_the_runs_of_their_papers():
    def jobs(name):
        planned = experiments_of(find_study(name), Planner("cpu", None), {}, (None, None))
        return [each for each in planned for _ in each.data_seeds for _ in each.train_seeds]

    def networks(experiment):
        ensemble = experiment.method_info.name == "deep_ensemble"
        return experiment.method.members if ensemble else 1

    assert sum(map(networks, jobs("thesis"))) == 7 * (20 * (8 + 8 + 1) + 10 * (2 + 1))
    assert [len(jobs(name)) for name in ("laptop", "collages", "readings")] == [84, 100, 15]
    assert [len(jobs(name)) for name in ("thesis_small", "collages_small")] == [30, 39]
    assert len(jobs("finetuning")) == 10 * (4 * 3 + 2 + 2 + 1)


def test_another_reading_of_the_thesis_changes_the_lenets_and_leaves_the_wrns_their_relus():
    reading = {"recipe.activation": "sigmoid", "recipe.loss": "brier"}
    planned = experiments_of(find_study("thesis"), Planner("cpu", None), reading, (None, None))
    recipes = {(e.recipe.model, e.recipe.activation, e.recipe.learning_rate) for e in planned}
    assert recipes == {("lenet", "sigmoid", 1.0), ("wrn", "relu", 1.0)}


def test_a_forecast_leaves_out_what_only_the_first_run_pays_for(cli, monkeypatch):
    # Each fit reads the clock twice. The first takes 100 s, and the second 30.
    clock = SimpleNamespace(perf_counter=iter([0, 100, 100, 130]).__next__)
    monkeypatch.setattr("shortbench.protocol.rehearsal.time", clock)
    Path("study.toml").write_text(
        '[[runs]]\nmethods = "erm"\ndatasets = "toy"\ndata_seeds = 1\ntrain_seeds = 1\n'
        "set.recipe.epochs = 1\nset.recipe.batch_size = 1000"
    )
    assert "Expected: about 30 s" in cli("sweep", "study.toml", "--dry-run").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "train_seeds",
            "training_seeds",
            "Unknown key runs.1.training_seeds. Did you mean 'train_seeds'?",
        ),
        ("method.width", "method.widht", "number 1: Unknown setting 'method.widht'. Did you mean"),
        ("method.width", "width", "needs its section"),
        ("[4, 8, 16]", "4", "needs a list of values"),
        ("16]", '"wide"]', "Bad value 'wide' for method.width"),
        ("slow.py", "emr", "Did you mean 'erm'?"),
        ("= 4", "= 7000", "21,000 runs, and the limit is 20,000"),
        ("[[runs]]", "[runs]", "runs"),
        ("[[runs]]", "[[runs]]\nset.method.width = 2", "in both"),
        ("[[runs]]", "[[runs]", "not valid TOML"),
    ],
)
def test_a_bad_study_is_refused_before_it_starts(cli, old, new, message):
    Path("study/it.toml").write_text(STUDY.replace(old, new))
    assert message in cli("sweep", "study/it.toml", status=2).err
    assert not Path("results").exists()


def test_a_study_saved_on_windows():
    clean = find_study("study/it.toml")
    text = STUDY.replace("grid.method.width", 'grid."method.width"').replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-8"):
        Path("study/it.toml").write_bytes(text.encode(encoding))
        assert find_study("study/it.toml") == clean


def test_a_dry_run_names_a_method_that_fails(cli):
    Path("raise-8").touch()
    output = cli("sweep", "study/it.toml", "--dry-run", status=1)
    assert "slow:width=8 on toy@1: RuntimeError: my own bug" in output.err
    assert "without 4 runs" in output.out
