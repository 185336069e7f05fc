"""Every shortcut to a result gives what the plain way gives."""

import copy
import threading

import pytest
import torch
from torch import nn

import shortbench as sb
from shortbench.models import narrow
from shortbench.training import loop
from shortbench.training.layout import Layout
from toy import make_task


@pytest.fixture(params=["products", "phases"])
def path(request, monkeypatch):
    """Takes one of the two paths, whatever the processor, and notes that it was taken."""
    products, taken = request.param == "products", []
    monkeypatch.setattr(narrow, "processor", lambda: "Intel" if products else "other")
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: True)
    name = "conv_pool" if products else "_by_phases"
    function = getattr(narrow, name)
    monkeypatch.setattr(narrow, name, lambda *args: taken.append(1) or function(*args))
    return taken


def plain(model):
    return nn.Sequential(*copy.deepcopy(model.features), copy.deepcopy(model.head))


def gradients(loss, model, **options):
    return torch.autograd.grad(loss, list(model.parameters()), **options)


@pytest.mark.parametrize("shape", [(32, 3, 32, 32), (45, 1, 28, 20), (70, 3, 18, 18)], ids=str)
@pytest.mark.parametrize("members", [1, 3])
def test_narrow_networks_match_their_layers(path, shape, members):
    task, x = make_task(model="lenet"), torch.rand(shape, generator=torch.manual_seed(0))
    x[:, :, 3:14, 3:14] = 0  # flat, so that pooling has ties
    models = [task.new_model(shape[1:]) for _ in range(members)]
    twin = plain(models[-1])
    torch.testing.assert_close(models[-1](x), twin(x))
    assert path
    batches = torch.stack([*torch.rand(members - 1, *shape), x])
    for ours in (sb.Members(models)(x)[-1], sb.Members(models).each(batches)[-1]):
        theirs = twin(x)
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(
            gradients(ours.square().mean(), models[-1]), gradients(theirs.square().mean(), twin)
        )


def test_a_gradient_of_gradients_matches(path):
    model = make_task(model="lenet").new_model((3, 32, 32))
    x = torch.rand(32, 3, 32, 32, generator=torch.manual_seed(0))

    def second(model):
        first = gradients(model(x).square().mean(), model, create_graph=True)
        return gradients(sum(g.square().sum() for g in first), model)

    torch.testing.assert_close(second(model), second(plain(model)))
    assert path


def test_a_hook_on_a_layer_still_runs(path):
    model, shapes = make_task(model="lenet").new_model(), []
    model.features[1].register_forward_hook(lambda _, __, out: shapes.append(out.shape))
    model(torch.rand(32, 3, 18, 18))
    assert (shapes, path) == ([(32, 6, 14, 14)], [])


@pytest.mark.parametrize("shared", [False, True])
def test_lanes_on_threads_give_the_results_of_one_thread(shared, monkeypatch):
    def trained(threads):
        torch.set_num_threads(threads)
        task, seen = make_task(model="lenet"), set()
        models = [task.new_model() for _ in range(4)]
        monkeypatch.setattr(loop, "choose_layout", lambda *_: Layout([[0, 1], [2, 3]], True))
        sb.train(
            models,
            task,
            shared_batches=shared,
            schedule=lambda _: seen.add(threading.get_ident()) or 1,
        )
        assert (len(seen), torch.get_num_threads()) == (threads, threads)
        return [model.state_dict() for model in models], task._journal.steps

    before = torch.get_num_threads()
    try:
        torch.testing.assert_close(trained(2), trained(1), rtol=0, atol=0)
    finally:
        torch.set_num_threads(before)


def test_bfloat16_steps_stay_near_float32_ones():
    def trained(precision):
        task = make_task(model="lenet", precision=precision)
        model = task.new_model()
        sb.train(model, task)
        return sb.predict(model, task.val)

    assert 0 < (trained("bfloat16") - trained("float32")).abs().max() < 0.05


def test_compiling_changes_no_result(monkeypatch):
    real, graphs = torch.compile, []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    def trained(compiled):
        task = make_task(compile=compiled, batch_size=50)
        models = [task.new_model() for _ in range(2)]
        sb.train(models, task)
        return [model.state_dict() for model in models]

    monkeypatch.setattr(torch, "compile", lambda function: real(function, backend=backend))
    torch.testing.assert_close(trained(True), trained(False))
    assert graphs
