"""Whatever a script can evaluate, it can evaluate in worker processes."""

import multiprocessing
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import shortbench as sb
from shortbench.runs.plan import Planner
from shortbench.runs.runner import Runner, first_error
from shortbench.runs.workers import Local
from toy import file_with


class Trains(sb.Method):
    def fit(self, task):
        import os

        model = task.new_model()
        sb.train(model, task)
        task.log(cards=len(os.environ["CUDA_VISIBLE_DEVICES"]))
        return sb.Predictor([model])


@pytest.mark.slow
def test_workers_give_the_results_of_one_thread_and_see_no_gpu(monkeypatch):
    def histories(**options):
        result = sb.evaluate(file_with(Trains), "toy", data_seeds=3, device="cpu", **options)
        return result.summary, [sb.load_run(run.path).record.history for run in result.runs]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        here = histories()
    finally:
        torch.set_num_threads(threads)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    assert histories(jobs=2, out="other") == here


NOTEBOOK = """
import torch
import shortbench as sb
import helper, toy

class Mine(sb.Parameters):
    noise: int = 5

def register(name, shift):
    @sb.register_dataset(toy.SPEC.model_copy(update={"name": name, "parameters": Mine()}))
    def closure(sources, parameters, seed):
        return toy.build(sources, parameters, seed + shift)

class Idea(sb.Method):
    strength: float = 1
    '''Its docstring.'''

    def fit(self, task):
        task.log(value=self.strength * SCALE * helper.value())
        return sb.Predictor(task.new_model())

register("mine", 1)
SCALE, helper.NUMBER = 3, 5
for run in sb.evaluate(Idea(strength=2), "mine", data_seeds=2, jobs=2).runs:
    print(sb.load_run(run.path).record.history, run.fingerprint)
print(sb.get_dataset("mine", 1).fingerprint)
"""


@pytest.mark.slow
def test_a_notebooks_method_and_dataset_go_as_they_are_in_memory(monkeypatch):
    Path("helper.py").write_text("NUMBER = 1\ndef value(): return NUMBER")
    cell = f"import sys; sys.path.append({str(Path(__file__).parent)!r}){NOTEBOOK}"
    done = subprocess.run([sys.executable, "-c", cell], capture_output=True, text=True)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    first, second, fingerprint = done.stdout.splitlines()
    assert first.startswith("[{'value': 30.0}]")
    assert second == f"[{{'value': 30.0}}] {fingerprint}"


def test_a_wait_for_workers_has_a_timeout_so_that_ctrl_c_can_end_it_on_windows(monkeypatch):
    timeouts = []

    def wait(running, timeout=None, return_when=None):
        timeouts.append(timeout)
        if len(timeouts) == 2:
            raise KeyboardInterrupt
        return SimpleNamespace(done=set())

    monkeypatch.setattr(
        "shortbench.runs.workers.futures", SimpleNamespace(wait=wait, FIRST_COMPLETED=0)
    )
    with pytest.raises(KeyboardInterrupt):
        sb.evaluate("erm", "toy", jobs=1)
    assert all(0 < timeout <= 1 for timeout in timeouts)
    assert not multiprocessing.active_children()


LOCK = threading.Lock()


class Locks(sb.Method):
    def fit(self, task):
        with LOCK:
            return sb.Predictor(task.new_model())


def test_what_cannot_be_copied_to_a_worker_is_named():
    assert len(sb.evaluate(Locks(), "toy").runs) == 1
    with pytest.raises(sb.ShortbenchError, match=r"cannot be copied to another process .*lock"):
        sb.evaluate(Locks(), "toy", jobs=1)


class Troubled(sb.Method):
    trouble: str

    def fit(self, task):
        import os

        if self.trouble == "exit":
            os._exit(0)
        if self.trouble == "library's error":
            raise KeyError("my own")
        if self.trouble == "local error":
            raise type("Local", (Exception,), {})("my own")
        return sb.Predictor(task.new_model())


@pytest.mark.slow
def test_whatever_a_worker_meets_fails_only_its_job():
    planner, runner = Planner(torch.device("cpu"), None), Runner(Path("results"), Local(1))
    troubles = ["library's error", "local error", "exit", "none"]
    file, data = file_with(Troubled), sb.get_dataset("toy")
    jobs = runner.jobs([planner.plan(file, data, {"method.trouble": t}, (1, 1)) for t in troubles])
    failures = runner.complete(jobs)
    assert [job.is_done() for job in jobs] == [False, False, False, True]
    assert isinstance(first_error(failures), KeyError)
    _, local, died = failures.values()
    assert "Local: my own" in local.last_line
    assert "worker process died" in died.last_line
    assert [failure.in_method for failure in failures.values()] == [True, True, False]
