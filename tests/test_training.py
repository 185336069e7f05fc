import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector as vector

import shortbench as sb
from shortbench.methods.training import loop
from shortbench.methods.training.layout import Layout
from shortbench.models.merging import aligned_layers
from toy import make_task


def assert_same(first, second):
    torch.testing.assert_close(vector(first.parameters()), vector(second.parameters()))


def default_objective(task):
    return lambda model, batch: task.loss(model(batch.x), batch.y).mean()


def record_batches(task, model, **options):
    seen = []

    def objective(model, batch):
        seen.append(batch.index)
        return default_objective(task)(model, batch)

    sb.train(model, task, objective=objective, **options)
    return seen


def test_training_matches_a_plain_loop():
    task = make_task(model="lenet", loss="mse", learning_rate=0.5)
    model = task.new_model()
    plain = copy.deepcopy(model)
    batches = record_batches(task, model)
    assert [len(index) for index in batches] == [32, 32, 32, 4] * 3

    optimizer = torch.optim.SGD(plain.parameters(), lr=0.5, momentum=0.9)
    for index in batches:
        optimizer.zero_grad()
        targets = F.one_hot(task.train.labels[index], 3).float()
        F.mse_loss(plain(task.train.images[index] / 255), targets).backward()
        optimizer.step()
    assert_same(model, plain)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "recipe",
    [
        {"model": "lenet", "loss": "mse"},
        {"model": "mlp", "optimizer": "adam", "learning_rate": 1e-3},
        {"model": "wrn", "depth": 10, "epochs": 1, "batch_size": 50, "learning_rate": 0.01},
    ],
    ids=lambda recipe: recipe["model"],
)
@pytest.mark.slow
def test_a_batched_member_matches_the_same_member_trained_alone(recipe, shared, monkeypatch):
    def trained(lanes):
        monkeypatch.setattr(
            loop, "choose_layout", lambda _, models: Layout(lanes if len(models) > 1 else [[0]])
        )
        task = make_task(**recipe)
        models = [task.new_model() for _ in range(3)]
        before = vector(models[2].parameters())
        assert aligned_layers(models) is not None
        if len(lanes) == 1 or shared:
            sb.train(models, task, shared_batches=shared)
        else:
            for model in models:
                sb.train(model, task)
        assert (vector(models[2].parameters()) - before).abs().max() > 1e-3
        return models

    for together, alone in zip(trained([[0, 1, 2]]), trained([[0], [1], [2]]), strict=True):
        # The state includes BatchNorm's running statistics and its count of batches.
        torch.testing.assert_close(together.state_dict(), alone.state_dict(), atol=2e-5, rtol=1e-4)


def test_members_that_cannot_be_batched_also_train_as_alone():
    def members():
        task = make_task()
        return task, [
            nn.Sequential(nn.BatchNorm2d(3), nn.Dropout(), task.new_model()) for _ in "ab"
        ]

    (task, together), (other, alone) = members(), members()
    sb.train(together, task, augment=lambda x: x + torch.rand_like(x))
    sb.train(alone[1], other, augment=lambda x: x + torch.rand_like(x))
    torch.testing.assert_close(together[1].state_dict(), alone[1].state_dict(), rtol=0, atol=0)


def test_members_have_their_own_batches_unless_they_share():
    task = make_task(epochs=1)
    for shared in (False, True):
        seen = record_batches(task, [task.new_model(), task.new_model()], shared_batches=shared)
        assert torch.equal(seen[0], seen[4]) == shared


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def hooked():
    layer = nn.Linear(18, 3)
    layer.register_forward_hook(lambda _, __, out: out + 1)
    return layer


@pytest.mark.parametrize(
    "make",
    [
        lambda: (
            make_task(model="lenet")
            .new_model()
            .apply(lambda m: getattr(m, "reset_parameters", int)())
        ),
        lambda: nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1, bias=False), nn.Tanh(), nn.AvgPool2d(3)),
        lambda: nn.Sequential(nn.MaxPool2d(2), nn.Linear(9, 5, bias=False), nn.Conv2d(3, 2, 1)),
        lambda: nn.Conv2d(3, 3, 3, padding=1, groups=3, padding_mode="reflect"),
        lambda: nn.Sequential(nn.Flatten(2), nn.Linear(324, 2)),
        lambda: Doubled(18, 3),
        hooked,
    ],
)
def test_members_give_what_each_model_gives(make):
    models, x = [make() for _ in range(3)], torch.randn(3, 5, 3, 18, 18)
    members = sb.Members(models)
    torch.testing.assert_close(members(x[0]), torch.stack([model(x[0]) for model in models]))
    torch.testing.assert_close(members.each(x), torch.stack([models[m](x[m]) for m in range(3)]))


def test_members_split_into_features_and_head():
    task = make_task()
    members, x = sb.Members(task.new_model() for _ in range(2)), task.val.inputs()
    torch.testing.assert_close(members.features(x)[1], members[1].features(x))
    torch.testing.assert_close(members.head(members.features(x)), members(x))


def test_a_joint_objective_reaches_every_member_and_extra_module():
    task = make_task(learning_rate=0.1, momentum=0, epochs=1, batch_size=100)
    models, extra = [nn.Linear(1, 1, bias=False) for _ in range(2)], nn.Linear(1, 1, bias=False)
    for module, value in zip([*models, extra], (1.0, 2.0, 3.0), strict=True):
        nn.init.constant_(module.weight, value)
    sb.train(
        models,
        task,
        joint_objective=lambda members, _: extra(members(torch.ones(1, 1)).prod(0)),
        extra_modules=[extra],
    )
    assert [m.weight.item() for m in (*models, extra)] == pytest.approx([0.4, 1.7, 2.8])


def test_weights_set_how_often_an_example_is_drawn():
    task = make_task(epochs=30)
    drawn = torch.cat(record_batches(task, task.new_model(), weights=[3, 1] + [0] * 98))
    assert set(drawn.tolist()) == {0, 1}
    assert (drawn == 0).float().mean() == pytest.approx(0.75, abs=0.03)


def test_schedule_optimizer_and_callbacks():
    task, model, epochs = make_task(epochs=4, batch_size=50), nn.Linear(1, 1, bias=False), []
    nn.init.zeros_(model.weight)
    sb.train(
        model,
        task,
        objective=lambda model, _: model.weight.sum(),
        optimizer=lambda parameters: torch.optim.SGD(parameters, lr=8),
        schedule=lambda done: 1 - done,
        callbacks=[epochs.append, lambda _: 0.9, lambda epoch: torch.tensor(epoch) == 2],
    )
    assert epochs == [1, 2]
    assert model.weight.item() == -(8 + 7 + 6 + 5)


def test_logged_values_are_averaged_into_the_epoch():
    task = make_task(epochs=1)

    def objective(model, batch):
        task.log(size=len(batch.x))
        return default_objective(task)(model, batch)

    sb.train(task.new_model(), task, objective=objective, callbacks=[lambda _: task.log(score=0.5)])
    task.log(after=torch.tensor(2))
    epoch, after = task._journal.history
    assert (epoch["size"], epoch["score"], after) == (25, 0.5, {"after": 2})


def test_a_diverged_member_is_named_and_harms_no_other():
    task, control = make_task(), make_task()
    models, expected = ([t.new_model() for _ in range(3)] for t in (task, control))
    sb.train(expected, control)

    def poison(epoch):
        if epoch == 1:
            models[1].head.bias.data[0] = torch.inf

    with pytest.warns(UserWarning, match="member 1 at step 5"):
        sb.train(models, task, callbacks=[poison])
    assert not sb.predict(models[1], task.val).any()
    assert_same(models[0], expected[0])
    assert_same(models[2], expected[2])
    assert task._journal.history[-1]["loss"][1] is None


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"objective": lambda model, batch: model(batch.x)}, r"scalar tensor, not shape \[32, 3\]"),
        ({"weights": [1, 2]}, r"shape \[2\] for 100 examples"),
        ({"weights": [-1] * 100}, "not negative"),
        ({"extra_modules": [nn.Linear(1, 1)]}, "joint_objective"),
    ],
)
def test_misuse_is_explained(options, fault):
    task = make_task()
    with pytest.raises(ValueError, match=fault):
        sb.train([task.new_model(), task.new_model()], task, **options)
