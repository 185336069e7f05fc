"""Each method against its paper's formula, or against ERM on a problem that it should solve."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import mutual_info_score
from torch.nn.utils import parameters_to_vector as vector
from torch.optim.optimizer import register_optimizer_step_pre_hook

import shortbench as sb
import toy
from shortbench.methods.training import lanes
from shortbench_baselines._sampling import balanced_rows
from shortbench_baselines.cnc import CorrectNContrast
from shortbench_baselines.dfr import DFR
from shortbench_baselines.divdis import DivDis, mutual_information
from shortbench_baselines.eiil import infer_environments
from shortbench_baselines.erm import ERM
from shortbench_baselines.group_balanced import GroupBalanced
from shortbench_baselines.group_dro import GroupDRO
from shortbench_baselines.group_subsampling import GroupSubsampling
from shortbench_baselines.irm import IRM
from shortbench_baselines.jtt import JTT
from shortbench_baselines.lff import LearningFromFailure
from shortbench_baselines.lisa import LISA
from shortbench_baselines.vrex import VREx
from shortbench_baselines.xrm import XRM
from toy import gradient_of, make_task, one_step


def two_pixels(count, conflicts):
    """A faint pixel gives the label, and a bright one agrees with it but for `conflicts`."""
    random = np.random.RandomState(0)

    def split(count, share):
        labels, conflict = random.randint(3, size=count), random.random_sample(count) < share
        colours = (labels + conflict * random.randint(1, 3, count)) % 3
        pixels = np.stack([30 * np.eye(3)[labels], 200 * np.eye(3)[colours]], axis=1)
        pixels += random.randint(10, size=pixels.shape)
        return sb.Split(pixels[:, None].astype(np.uint8), labels, {"group": conflict})

    splits = {
        k: split(300, 2 / 3) if "ood" in k else split(count, conflicts) for k in toy.SPEC.splits
    }
    return sb.Dataset(toy.SPEC, toy.SPEC.parameters, 0, splits, canonical=True)


def shifted_accuracy(method, conflicts=0.05):
    data = two_pixels(1000, conflicts)
    task = make_task(method.uses, data, optimizer="adam", learning_rate=0.003, epochs=6)
    np.random.seed(0)
    return max(task.score(member, data.split("ood")) for member in method.fit(task).members)


@pytest.mark.parametrize(
    "method",
    [
        GroupBalanced(),
        GroupDRO(),
        JTT(identification=0.5, upweight=40),
        DFR(c=10),
        XRM(twin_rates=[0.003]),
        GroupSubsampling(),
        CorrectNContrast(identification=0.5),
        LISA(),
    ],
    ids=lambda method: type(method).__name__,
)
@pytest.mark.slow
def test_it_beats_erm_where_a_minority_shows_the_way(method):
    assert shifted_accuracy(ERM()) < 0.45
    assert shifted_accuracy(method) > 0.8


@pytest.mark.slow
def test_divdis_makes_its_heads_disagree_on_shifted_data_alone():
    def disagreement(weight):
        task = make_task(
            {"unlabeled_ood"}, two_pixels(1000, 0), optimizer="adam", learning_rate=0.01, epochs=20
        )
        heads = DivDis(members=2, weight=weight, marginal_weight=weight).fit(task).members
        assert min(task.score(head) for head in heads) > 0.95
        first, second = (sb.predict(head, task.unlabeled_ood).argmax(1) for head in heads)
        return (first != second).float().mean()

    assert disagreement(0) < 0.1
    assert disagreement(1) > 0.5


def test_mutual_information_of_hard_predictions():
    labels = torch.randint(3, (3, 50), generator=torch.manual_seed(0))
    expected = np.mean([mutual_info_score(a, b) for a, b in itertools.combinations(labels, 2)])
    assert mutual_information(F.one_hot(labels).double()).item() == pytest.approx(
        expected, abs=1e-6
    )


def losses_by_group(model, train):
    losses = F.cross_entropy(model(train.inputs()), train.labels, reduction="none")
    return [losses[train.metadata["group"] == group] for group in (0, 1)]


def slope(logits, y):
    """Of the mean loss, by the paper's dummy classifier."""
    scale = torch.ones((), requires_grad=True)
    return torch.autograd.grad(F.cross_entropy(logits * scale, y), scale, create_graph=True)[0]


@pytest.fixture
def plain_steps(monkeypatch):
    """In place of Adam, whose step does not show the gradient's size."""
    monkeypatch.setattr(lanes, "from_recipe", lambda parameters, _: torch.optim.SGD(parameters, 1))


def test_invariance_goes_on_learning_after_its_warm_up_on_a_recipe_with_sgd():
    task = make_task({"groups"}, epochs=6)
    assert task.recipe.optimizer == "sgd"
    assert task.score(VREx(warmup=0).fit(task)) > 0.9


def test_each_optimiser_of_invariance_starts_with_the_recipes_ramp():
    rates = []
    recipe = {"optimizer": "adam", "learning_rate": 0.001, "schedule": "cosine"}
    with register_optimizer_step_pre_hook(lambda own, *_: rates.append(own.param_groups[0]["lr"])):
        VREx(warmup=0.4).fit(make_task({"groups"}, epochs=10, batch_size=25, **recipe))
    for first in (0, 16):  # of 40 steps, a tenth of which ramp up
        assert rates[first : first + 5 : 2] == pytest.approx([0.00001, 0.00051, 0.001])


@pytest.mark.usefixtures("every_row_once", "plain_steps")
def test_irm_takes_the_step_of_its_formula():
    model, train, step = one_step(IRM(weight=50, warmup=0), two_pixels(40, 0.3))
    penalties = []
    for group in (0, 1):
        own = train.subset(train.metadata["group"] == group)
        slopes = [slope(model(x[None]), y[None]) for x, y, _ in own]
        penalties.append(torch.stack([a * b for a, b in itertools.combinations(slopes, 2)]).mean())
    risk = sum(losses.mean() for losses in losses_by_group(model, train)) / 2
    expected = gradient_of((risk + 50 * sum(penalties) / 2) / 50, model)
    torch.testing.assert_close(step, expected, atol=1e-7, rtol=1e-3)


@pytest.mark.usefixtures("every_row_once", "plain_steps")
def test_vrex_takes_the_step_of_its_formula():
    model, train, step = one_step(VREx(weight=50, warmup=0), two_pixels(40, 0.3))
    risks = torch.stack([losses.mean() for losses in losses_by_group(model, train)])
    expected = gradient_of((risks.mean() + 50 * risks.var(correction=0)) / 50, model)
    torch.testing.assert_close(step, expected, atol=1e-7, rtol=1e-3)


@pytest.mark.usefixtures("every_row_once")
def test_group_dro_weighs_groups_by_their_exponentiated_losses():
    model, train, step = one_step(GroupDRO(step_size=20), two_pixels(40, 0.3))
    risks = torch.stack([losses.mean() for losses in losses_by_group(model, train)])
    q = (20 * risks.detach()).exp()
    assert abs(q[0] / q.sum() - 0.5) > 0.05
    torch.testing.assert_close(step, gradient_of(q @ risks / q.sum(), model))


@pytest.mark.usefixtures("every_row_once")
def test_group_dro_adjusts_for_a_groups_size():
    model, train, step = one_step(GroupDRO(step_size=3, adjustment=2), two_pixels(40, 0.3))
    losses = losses_by_group(model, train)
    q = torch.tensor([3 * (part.mean().item() + 2 / len(part) ** 0.5) for part in losses]).exp()
    risks = torch.stack([part.mean() for part in losses])
    torch.testing.assert_close(step, gradient_of(q @ risks / q.sum(), model))


def test_eiil_finds_the_best_of_all_splits():
    random = torch.manual_seed(0)
    logits, y = torch.randn(8, 3, generator=random), torch.randint(3, (8,), generator=random)

    def objective(second):
        parts = [rows for rows in (second, ~second) if rows.any()]
        return sum(
            (slope(logits[rows], y[rows]) * rows.float().mean()).item() ** 2 for rows in parts
        )

    best = max(objective(torch.tensor(way)) for way in itertools.product([False, True], repeat=8))
    assert objective(infer_environments(logits, y).bool()) == pytest.approx(best)


def test_lff_takes_the_steps_of_its_authors_code():
    task, twin = (
        make_task(epochs=3, batch_size=100, learning_rate=0.5, momentum=0) for _ in range(2)
    )
    (found,), models = LearningFromFailure().fit(task).members, [twin.new_model() for _ in "ab"]
    x, y, running = twin.train.inputs(), twin.train.labels, None
    optimizer = torch.optim.SGD([p for model in models for p in model.parameters()], 0.5)
    for _ in range(3):
        debiased, biased = (F.cross_entropy(model(x), y, reduction="none") for model in models)
        now = torch.stack([debiased, biased]).detach()
        running = now if running is None else 0.7 * running + 0.3 * now
        d, b = ([own[i] / own[y == y[i]].max() for i in range(len(y))] for own in running)
        weights = torch.stack(b) / (torch.stack(b) + torch.stack(d))
        generalised = 0.7 * (-biased.detach()).exp() ** 0.7 * biased
        optimizer.zero_grad()
        (generalised + weights * debiased).mean().backward()
        optimizer.step()
    torch.testing.assert_close(vector(found.parameters()), vector(models[0].parameters()))


def test_dfr_fits_on_balanced_cells():
    cells = np.repeat([5, 0, 2], [7, 3, 20])
    rows = balanced_rows(torch.from_numpy(cells)).numpy()
    assert (len(set(rows)), np.bincount(cells[rows])[[0, 2, 5]].tolist()) == (9, [3, 3, 3])
    assert DFR(reweight_on="validation").uses == {"groups"}


@pytest.mark.parametrize("method", [IRM(warmup=0), VREx(warmup=0)])
@pytest.mark.parametrize("column", ["group", "environment"])
def test_batches_hold_the_environments_or_else_the_groups_equally(method, column, monkeypatch):
    drawn = []
    monkeypatch.setattr(sb, "train", lambda *_, weights, **__: drawn.append(weights))
    task = make_task({"groups"}, two_pixels(200, 0.1))
    task.train.metadata[column] = (torch.arange(200) < 30).long()
    method.fit(task)
    majority, minority = torch.bincount(task.train.metadata[column], drawn[0]).tolist()
    assert majority == pytest.approx(minority, rel=1e-4)
