import gc
from types import ModuleType

import pytest
import torch
import torch.nn.functional as F

import shortbench as sb
from shortbench.data.changes import recipe_changes
from shortbench.methods.prediction import PredictorError
from shortbench.support.errors import UndeclaredError
from toy import make_task

REQUESTS = [
    ("groups", lambda task: task.train.metadata["group"]),
    ("groups", lambda task: task.val.subset(slice(5)).metadata["group"]),
    ("groups", lambda task: next(task.batches()).group),
    ("groups", lambda task: task.num_groups),
    ("ood_validation", lambda task: task.ood_val),
    ("ood_validation", lambda task: task.with_recipe(epochs=1).ood_val),
    ("unlabeled_ood", lambda task: task.unlabeled_ood),
]


@pytest.mark.parametrize(("use", "request_"), REQUESTS)
def test_a_method_gets_exactly_what_it_declares(use, request_):
    assert request_(make_task({use})) is not None
    with pytest.raises(UndeclaredError, match=f'uses = {{"{use}"}}'):
        request_(make_task({"groups", "ood_validation", "unlabeled_ood"} - {use}))


def test_unlabeled_data_has_no_labels_and_no_groups():
    task = make_task({"unlabeled_ood", "groups"})
    split = task.unlabeled_ood
    assert torch.equal(split.images, sb.get_dataset("toy").split("ood_val").images)
    assert {(int(y), len(metadata)) for _, y, metadata in split} == {(-1, 0)}
    with pytest.raises(UndeclaredError, match="ood_validation"):
        _ = next(task.batches(split)).y


def test_other_metadata_is_never_given():
    task = make_task({"groups"})
    assert list(task.train[0][2]) == ["group"]
    with pytest.raises(UndeclaredError, match="cannot read the metadata column"):
        task.train.metadata["colour"]


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
@pytest.mark.parametrize(
    ("name", "attribute", "environment"),
    [
        ("waterbirds@2", "place", None),
        ("waterbirds@3", "place", None),
        ("colored_mnist@1", "red", "group"),
        ("colored_mnist@3", "red", "environment"),
        ("mnist_cifar_partial@2", "background_class", None),
        ("mnist_cifar_partial@3", "background_class", None),
        ("pacs_photo@2", None, "group"),
    ],
)
def test_the_attribute_and_the_environment_have_one_name_everywhere(
    fake_sources, name, attribute, environment
):
    data = sb.get_dataset(name, sources=fake_sources)
    given, undeclared = make_task({"groups"}, data).val.metadata, make_task((), data).val.metadata
    for key, column in {"attribute": attribute, "environment": environment}.items():
        assert (key in given, key in undeclared) == (column is not None, False)
        if column:
            assert torch.equal(given[key], data.split("val").metadata[column])
        with pytest.raises(UndeclaredError, match=r'uses = {"groups"}'):
            undeclared[key]


def test_several_attributes_are_one_attribute_together():
    rows = torch.arange(120)
    attributes = {"place": (rows // 2 % 2).tolist(), "light": (rows // 4 % 3).tolist()}
    roles = ["train"] * 72 + ["val"] * 24 + ["test"] * 24
    inputs, labels = rows[:, None].float().numpy(), (rows % 2).tolist()
    data = sb.make_dataset("both", inputs, labels, attributes=attributes, split=roles)
    train = make_task({"groups"}, data).train
    assert train.metadata["attribute"][:12].tolist() == [0, 0, 3, 3, 1, 1, 4, 4, 2, 2, 5, 5]
    assert torch.equal(train.metadata["group"], 6 * train.labels + train.metadata["attribute"])


def test_no_reference_leads_from_a_task_to_other_data():
    data = sb.get_dataset("toy")
    task = make_task(dataset=data)
    seen, pending = {}, [task]
    while pending:
        item = pending.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType) and not callable(item):
            seen[id(item)] = item
            pending += gc.get_referents(item)
    tensors = [item for item in seen.values() if isinstance(item, torch.Tensor)]
    assert sorted(len(tensor) for tensor in tensors) == [60, 60, 100, 100]
    assert all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in tensors)

    task.train.images.zero_()
    assert data.split("train").images.any()


def test_losses_are_per_example_and_match_torch():
    outputs, y = torch.randn(2, 5, 3), torch.tensor([0, 2, 1, 1, 0])
    for member, loss in zip(outputs, make_task().loss(outputs, y), strict=True):
        torch.testing.assert_close(loss, F.cross_entropy(member, y, reduction="none"))
    mse = make_task(loss="mse").loss(torch.tensor([[1.0, 2.0, 0.0]]), torch.tensor([0]))
    assert mse.tolist() == pytest.approx([4 / 3])
    # The softmax is (0.5, 0.25, 0.25), so the squared errors are 0.25, 0.0625 and 0.0625.
    brier = make_task(loss="brier").loss(torch.tensor([[2.0, 1, 1]]).log(), torch.tensor([0]))
    assert brier.tolist() == pytest.approx([0.375 / 3])


def test_a_change_of_loss_brings_its_rate_unless_one_was_chosen():
    recipe = sb.get_dataset("digits_photos@1").spec.recipe
    assert recipe.replace(loss="cross_entropy").learning_rate == 0.1
    assert recipe.replace(loss="cross_entropy").replace(loss="mse").learning_rate == 1.0
    assert recipe.replace(learning_rate=0.5).replace(loss="cross_entropy").learning_rate == 0.5


@pytest.mark.parametrize(
    "changes", [{}, {"learning_rate": 1.0}, {"loss": "cross_entropy"}, {"epochs": 2, "width": 2}]
)
def test_a_recipes_changes_are_those_that_were_made(changes):
    recipe = sb.get_dataset("digits_photos@1").spec.recipe
    assert recipe_changes(recipe, recipe.replace(**changes)) == changes


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_lenet_is_lenet(activation):
    model = make_task(dataset="digits_photos@1", activation=activation).new_model()
    assert sum(p.numel() for p in model.parameters()) == 62_006
    w, bend = list(model.parameters()), getattr(torch, activation)
    x = h = torch.rand(4, 3, 32, 32)
    for k in (0, 2):
        h = F.max_pool2d(bend(F.conv2d(h, w[k], w[k + 1])), 2)
    h = bend(F.linear(bend(F.linear(h.flatten(1), w[4], w[5])), w[6], w[7]))
    plain = F.linear(h, w[8], w[9])
    torch.testing.assert_close(model.features(x), h)
    torch.testing.assert_close(model(x), plain)
    ours, theirs = (torch.autograd.grad(out.square().sum(), w) for out in (model(x), plain))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("model", ["lenet", "mlp"])
@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_smooth_activations_get_xavier_weights(model, activation):
    built = make_task(dataset="digits_photos@1", model=model, activation=activation).new_model()
    assert type(built.features[-1]).__name__.lower() == activation
    parameters = list(built.parameters())
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        bound = (6 / (weight[0].numel() + weight[:, 0].numel())) ** 0.5
        assert 0.9 * bound < weight.abs().max() <= bound
        assert not bias.any()


def test_an_architecture_without_a_choice_of_activation_refuses_one():
    with pytest.raises(sb.ShortbenchError, match="is for lenet and mlp, not for linear"):
        make_task(model="linear", activation="tanh").new_model()
    assert make_task(activation="tanh").with_recipe(model="linear").recipe.activation == "relu"


def test_batches_cover_the_split_in_a_new_order_each_time():
    task = make_task()
    first, second = (torch.cat([batch.index for batch in task.batches()]) for _ in range(2))
    assert sorted(first.tolist()) == list(range(100))
    assert first.tolist() != second.tolist()


def test_predict_keeps_row_order_and_the_mode_of_the_model():
    split = sb.get_dataset("digits_photos@1").split("val")
    model = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Flatten())
    assert torch.equal(sb.predict(model, split), split.images.flatten(1) / 255)
    assert model[0].training


@pytest.mark.parametrize(
    ("member", "fault"),
    [
        (lambda x: torch.ones(len(x), 2) / 2, r"shape \[60, 2\].*Expected \[60, 3\]"),
        (lambda x: torch.zeros(len(x)), "one column for each class"),
        (lambda x: torch.ones(3) / 3, "one row for each"),
        (lambda x: torch.full((len(x), 3), torch.nan), "NaN"),
        (lambda x: torch.ones(len(x), 3), "not probabilities.*sum to between 3 and 3"),
        (lambda x: torch.tensor([2.0, -1, 0]).expand(len(x), 3), "not probabilities.*lowest is -1"),
        (lambda x: {"out": x}, "returned a dict"),
        (lambda x: None, "returned a NoneType"),
    ],
)
def test_a_faulty_member_is_named(member, fault):
    with pytest.raises(PredictorError, match=fault):
        make_task().score(member)
