"""WRNs, and the baselines that an ensemble is held against."""

import copy
import math

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector as vector
from torch.optim.optimizer import register_optimizer_step_pre_hook

import shortbench as sb
from shortbench_baselines.param_matched import ParamMatched
from shortbench_baselines.snapshot_ensemble import SnapshotEnsemble
from shortbench_baselines.swa import SWA
from toy import make_task


@pytest.fixture(scope="module")
def digits():
    return sb.get_dataset("digits_photos")


def size(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("recipe", "count"),
    [({}, 62_006), ({"model": "wrn"}, 175_066), ({"model": "wrn", "depth": 28}, 369_498)],
)
def test_the_thesis_parameter_counts(digits, recipe, count):
    task = make_task(dataset=digits, **recipe)
    assert size(task.new_model()) == task.parameter_count() == count


def matched(digits, members, **recipe):
    task = make_task(dataset=digits, epochs=1, **recipe)
    task.train, task.val = task.train.subset(slice(2)), task.val.subset(slice(2))
    (model,) = ParamMatched(members=members).fit(task).members
    mismatch = size(model) / (members * size(task.new_model())) - 1
    assert task._journal.history[0]["mismatch"] == pytest.approx(mismatch, abs=1e-6)
    return task._journal.stages[0].recipe, mismatch


def test_two_wrn_16_match_wrn_28(digits):
    recipe, mismatch = matched(digits, 2, model="wrn")
    assert (recipe.depth, recipe.width, round(mismatch, 3)) == (28, None, 0.055)


@pytest.mark.parametrize("model", ["lenet", "mlp"])
@pytest.mark.parametrize("members", [1, 2, 3, 8, 32])
def test_lenets_and_mlps_match_within_five_percent(digits, model, members):
    assert abs(matched(digits, members, model=model)[1]) < 0.05


def test_snapshots_come_at_the_bottom_of_each_cosine():
    task, steps = make_task(epochs=5, batch_size=50, learning_rate=0.1), []

    def note(optimizer, *_):
        (group,) = optimizer.param_groups
        steps.append((group["lr"], vector(group["params"]).detach()))

    with register_optimizer_step_pre_hook(note):
        last, first = SnapshotEnsemble(members=2).fit(task).members
    expected = [0.05 * (1 + math.cos(math.pi * t / n)) for n in (4, 6) for t in range(n)]
    assert [rate for rate, _ in steps] == pytest.approx(expected)
    assert torch.equal(vector(first.parameters()), steps[4][1])
    assert not torch.equal(vector(last.parameters()), steps[9][1])
    with pytest.raises(sb.ShortbenchError, match="an epoch for each"):
        SnapshotEnsemble(members=6).fit(task)


@pytest.mark.parametrize(("method", "last"), [(SWA(), 1), (SnapshotEnsemble(members=1), 0)])
def test_a_methods_own_schedule_keeps_the_recipes_warm_up(method, last):
    rates = []
    with register_optimizer_step_pre_hook(lambda own, *_: rates.append(own.param_groups[0]["lr"])):
        method.fit(make_task(epochs=10, batch_size=25, learning_rate=0.1, schedule="cosine"))
    assert np.argmax(rates) == 4
    assert [10 * rates[k] for k in (0, 2, -1)] == pytest.approx([0.01, 0.51, last], abs=0.01)


def test_swa_averages_the_last_epochs_and_renews_batch_norm():
    task, twin = (make_task(model="wrn", depth=10, epochs=4, batch_size=100) for _ in range(2))
    (averaged,), model, states = SWA(start=0.5).fit(task).members, twin.new_model(), []
    sb.train(model, twin, callbacks=[lambda _: states.append(copy.deepcopy(model))])
    mean = sum(vector(state.parameters()) for state in states[2:]) / 2
    torch.testing.assert_close(vector(averaged.parameters()), mean)
    seen = averaged.features[:2](task.train.inputs())
    torch.testing.assert_close(averaged.features[2].body[0].running_mean, seen.mean((0, 2, 3)))
