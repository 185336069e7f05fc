import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector as vector

import shortbench as sb
from shortbench_baselines.gradient_diversity import GradientDiversity, blurred
from shortbench_baselines.gradient_penalty import GradientPenalty
from shortbench_baselines.input_dropout import InputDropout
from shortbench_baselines.spectral_decoupling import SpectralDecoupling
from toy import gradient_of, make_task, one_step


def plain_gradient(model, x):
    """Example by example."""
    rows = []
    for example in x:
        example = example.clone().requires_grad_()
        (outputs,) = model(example[None])
        top = outputs[1] - outputs[0] if len(outputs) == 2 else outputs.max()
        rows.append(torch.autograd.grad(top, example, create_graph=True)[0])
    return torch.stack(rows)


def plain_overlap(method, heads, x):
    rectify = {"absolute": torch.abs, "positive": torch.relu, "signed": lambda g: g}[method.rectify]
    factor = x if method.gradient == "times_input" else 1
    gradients = [rectify(plain_gradient(head, x) * factor).flatten(2) for head in heads]
    places = torch.cartesian_prod(*(torch.arange(side).double() for side in x.shape[2:]))
    distance = torch.cdist(places, places)
    near = (
        torch.exp(-0.5 * (distance / method.blur) ** 2) if method.blur else (distance == 0).double()
    )
    pairs = [(a @ near * b).sum((1, 2)).mean() for a, b in itertools.combinations(gradients, 2)]
    return sum(pairs) / len(pairs)


@pytest.mark.parametrize("blur", [0, 0.7])
@pytest.mark.parametrize("gradient", ["plain", "times_input"])
@pytest.mark.parametrize("rectify", ["absolute", "positive", "signed"])
@pytest.mark.parametrize(("model", "classes"), [("mlp", 2), ("lenet", 3)])
def test_the_overlap_and_its_gradients_match_a_plain_version(
    model, classes, rectify, gradient, blur, monkeypatch
):
    monkeypatch.setattr("shortbench_baselines.gradient_diversity.GRADIENTS_AT_ONCE", 12)
    task = make_task(model=model)
    task.num_classes = classes
    heads = nn.ModuleList(task.new_model((2, 8, 6)) for _ in range(4)).double()
    x = torch.rand(5, 2, 8, 6, dtype=torch.double)
    method = GradientDiversity(rectify=rectify, gradient=gradient, blur=blur)
    ours, plain = (
        method.overlap(sb.Members(heads), x, nn.Identity()),
        plain_overlap(method, heads, x),
    )
    assert plain != 0
    assert ours.item() == pytest.approx(plain.item(), rel=1e-9)
    both = [
        vector(
            g.contiguous()
            for g in torch.autograd.grad(v, list(heads.parameters()), materialize_grads=True)
        )
        for v in (ours, plain)
    ]
    torch.testing.assert_close(*both, rtol=1e-7, atol=1e-14)


@pytest.mark.parametrize("sigma", [0.3, 0.7, 1.0])
def test_blurring_a_point_gives_no_subnormal_numbers(sigma):
    point = torch.zeros(1, 16, 16)
    point[0, 0, 0] = 1
    spread = blurred(point, sigma)
    assert spread[spread > 0].min() >= torch.finfo().smallest_normal


@pytest.mark.slow
def test_diversity_finds_the_block_that_an_ensemble_misses(real_sources):
    def hard_block(method):
        result = sb.evaluate(
            method,
            "collages_2block",
            settings={"recipe.epochs": 4},
            select="ood_validation",
            sources=real_sources,
        )
        return result.summary["selected_cifar_accuracy"].mean

    assert hard_block("deep_ensemble:members=16") < 0.53
    assert hard_block("gradient_diversity:members=16") > 0.6


@pytest.mark.parametrize(
    ("kind", "norm"),
    [
        ("l1", lambda g, x: g.norm(1)),
        ("l1_product", lambda g, x: (x * g).norm(1)),
        ("l2", lambda g, x: g.norm() ** 2),
        ("l2_positive", lambda g, x: g[g > 0].norm() ** 2),
        ("l2_product", lambda g, x: (x * g).norm() ** 2),
    ],
)
def test_a_gradient_penalty_takes_the_step_of_its_formula(kind, norm):
    model, train, step = one_step(GradientPenalty(kind=kind, weight=3))
    x = train.inputs()
    loss = F.cross_entropy(model(x), train.labels) + 3 * norm(plain_gradient(model, x), x) / 100
    torch.testing.assert_close(step, gradient_of(loss, model))


def test_spectral_decoupling_takes_the_step_of_its_formula():
    model, train, step = one_step(SpectralDecoupling(weight=3))
    logits = model(train.inputs())
    loss = F.cross_entropy(logits, train.labels) + 3 * logits.norm() ** 2 / 100
    torch.testing.assert_close(step, gradient_of(loss, model))


def test_input_dropout_hides_its_share_of_the_pixels():
    task, twin = make_task(epochs=1), make_task()
    task.train = task.train.subset(slice(1))
    (after,) = InputDropout(rate=0.8).fit(task).members
    unchanged = (after.features[1].weight == twin.new_model().features[1].weight).all(0)
    assert unchanged.float().mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "inputs", "networks"), [("lenet", None, 1), ("lenet", "pixels", 3), ("mlp", None, 0)]
)
def test_diverse_heads_share_a_convolutional_model(model, inputs, networks):
    task = make_task(model=model, epochs=1)
    heads = GradientDiversity(members=3, inputs=inputs).fit(task).members
    layers = set(nn.ModuleList(heads).modules())
    first_layers = [each for each in layers if getattr(each, "in_channels", None) == 3]
    assert len(first_layers) == networks


def test_ninety_six_heads():
    result = sb.evaluate("gradient_diversity:members=96", "toy", settings={"recipe.epochs": 10})
    assert result.runs[0].members == 96
    assert result.summary["id_accuracy"].mean > 0.9
