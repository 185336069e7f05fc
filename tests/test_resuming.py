"""Fine-tuning that was stopped goes on from its last epoch, and ends as if it had not been."""

from pathlib import Path

import pytest
import torch

import shortbench as sb
from shortbench.methods.training.checkpoint import Checkpoint
from shortbench.methods.training.lanes import Lane
from shortbench.methods.training.state import State, UnsavableError
from toy import file_with

NET = """from torch import nn

backbone = nn.Sequential(nn.Conv2d(3, 4, 6, 6), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.2))
"""
SETTINGS = {"recipe.backbone": "net.py", "recipe.finetune": True, "recipe.epochs": 4}
SETTINGS |= {"recipe.choose_epoch": True, "recipe.augment": True, "recipe.batch_size": 50}
STEPS_AN_EPOCH = 2


@pytest.fixture
def steps(monkeypatch):
    """A list that grows with every step."""
    Path("net.py").write_text(NET)
    taken, step = [], Lane.step
    monkeypatch.setattr(Lane, "step", lambda *given: taken.append(1) or step(*given))
    return taken


def run(method, out, **options):
    settings = SETTINGS | options.pop("settings", {})
    options |= {"data_seeds": 1, "save_models": True, "out": out}
    return sb.load_run(sb.evaluate(method, "toy", settings=settings, **options).runs[0].path)


def stop(method, after_epochs, monkeypatch, **options):
    saved, save = [], Checkpoint.save

    def save_and_stop(*given, **named):
        saved.append(save(*given, **named))
        if len(saved) == after_epochs:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            run(method, "stopped", **options)


@pytest.mark.parametrize(
    ("method", "epochs", "optimizer"),
    [
        *(("erm", 2, optimizer) for optimizer in ("sgd", "adam", "adamw")),
        *((method, 3, "adam") for method in ("group_dro", "jtt", "lff", "lisa", "swa:start=0")),
        *((method, 3, "adam") for method in ("vrex", "cnc", "logit_correction", "self_finetuning")),
        ("xrm", 6, "adam"),
        ("xrm", 10, "adam"),
        ("dfr", 4, "adam"),
    ],
)
def test_it_ends_as_if_it_had_never_stopped(steps, monkeypatch, method, epochs, optimizer):
    settings = {"recipe.optimizer": optimizer}
    whole, needed = run(method, "whole", settings=settings), len(steps)
    stop(method, epochs, monkeypatch, settings=settings)
    steps.clear()
    resumed = run(method, "stopped", settings=settings)
    assert len(steps) == needed - epochs * STEPS_AN_EPOCH
    torch.testing.assert_close(resumed.models, whole.models, atol=0, rtol=0)
    for field in ("history", "steps", "files"):
        assert getattr(resumed.record, field) == getattr(whole.record, field)
    assert whole.record.opened is resumed.record.opened is None
    assert not list(Path("stopped").rglob("*.pt"))


@pytest.mark.parametrize(("method", "kept"), [("divdis", 0), ("snapshot_ensemble:members=2", 1)])
def test_what_cannot_be_saved_is_trained_again(steps, monkeypatch, capsys, method, kept):
    whole = run(method, "whole")
    assert "a stop would lose its further epochs" in capsys.readouterr().err
    stop(method, 3, monkeypatch)
    steps.clear()
    torch.testing.assert_close(run(method, "stopped").models, whole.models, atol=0, rtol=0)
    assert len(steps) == (4 - kept) * STEPS_AN_EPOCH


class Reads(sb.Method):
    def fit(self, task):
        factor, model = float(Path("factor.txt").read_text()), task.new_model()
        sb.train(model, task, objective=lambda m, b: factor * task.loss(m(b.x), b.y).mean())
        return sb.Predictor([model])


@pytest.mark.parametrize(("factor", "force", "left"), [(1, False, 1), (2, False, 4), (1, True, 4)])
def test_it_starts_again_if_forced_or_if_a_file_has_changed(
    steps, monkeypatch, factor, force, left
):
    Path("factor.txt").write_text("1")
    stop(file_with(Reads), 3, monkeypatch)
    Path("factor.txt").write_text(str(factor))
    steps.clear()
    run("mine.py", "stopped", force=force)
    assert len(steps) == left * STEPS_AN_EPOCH


class KeepsCount(sb.Method):
    def fit(self, task):
        import torch

        class Ramp(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.steps, self.losses, self.mean = 0, [], torch.nn.Buffer(torch.ones(()))

            def forward(self, loss):
                self.steps += 1
                self.losses.append(loss.item())
                self.mean = (self.mean + loss.detach()) / 2
                return loss * self.steps * self.mean / sum(self.losses)

        model, ramp = task.new_model(), Ramp()
        sb.train(model, task, objective=lambda m, b: ramp(task.loss(m(b.x), b.y).mean()))
        return sb.Predictor([model])


def test_a_modules_plain_attributes_and_replaced_buffers_go_on_too(steps, monkeypatch):
    whole = run(file_with(KeepsCount), "whole")
    stop("mine.py", 2, monkeypatch)
    steps.clear()
    assert run("mine.py", "stopped").record.history == whole.record.history
    assert len(steps) == 2 * STEPS_AN_EPOCH


def counts_in_a_global():
    global CALLS
    CALLS = 1


@pytest.mark.parametrize("held", [counts_in_a_global, iter([1]), torch.Generator(), {1}])
def test_state_that_cannot_be_seen_is_refused(held):
    with pytest.raises(UnsavableError):
        State([lambda: held])
