"""The compiled kernel gives what plain PyTorch gives."""

import copy
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad

import shortbench as sb
from shortbench.models.backend import Block, lenet_backend
from shortbench.models.kernel import operations
from shortbench.models.kernel.derivatives import conv_pool
from shortbench.models.kernel.threads import parallel_for
from toy import make_task


def plain_block(x, weight, bias, *, rectify):
    y = F.max_pool2d(F.conv2d(x, weight, bias), 2)
    return y.relu() if rectify else y


def derivatives(block, tensors, rectify):
    """The output, its gradients in both of autograd's modes, and their gradients."""
    generator = torch.Generator().manual_seed(0)

    def like(tensor):
        return torch.randint(-2, 3, tensor.shape, generator=generator).to(tensor.dtype)

    y = block(*tensors, rectify=rectify)
    dy = like(y).requires_grad_()
    once = torch.autograd.grad(y, tensors, dy, retain_graph=True)
    first = torch.autograd.grad(y, tensors, dy, create_graph=True)
    second = torch.autograd.grad(first, [*tensors[:2], dy], list(map(like, first)))
    return y, *once, *first, *second


def check_a_random_case(seed):
    """Small whole numbers make many ties and zeros, and sums that no order rounds."""
    draw, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    images = draw.choice([1, 2, 7, 8, 9, 15, 16, 17, 33, 50])
    channels, outputs = draw.choice([1, 2, 3, 6, 17]), draw.choice([1, 2, 5, 6, 16, 45])
    height, width = draw.randint(6, 33), draw.randint(6, 33)
    shapes = (images, channels, height, width), (outputs, channels, 5, 5), (outputs,)
    tensors = [torch.randint(-1, 2, shape, generator=generator).float() for shape in shapes]
    tensors[0][:, :, : height // 2] = 0
    if draw.random() < 0.3:
        tensors[0] = tensors[0].contiguous(memory_format=torch.channels_last)
    rectify = draw.random() < 0.5
    ours = derivatives(conv_pool, [t.clone().requires_grad_() for t in tensors], rectify)
    theirs = derivatives(plain_block, [t.double().requires_grad_() for t in tensors], rectify)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_dtype=False)


@pytest.mark.parametrize("seed", range(60))
def test_outputs_and_all_derivatives_are_exact_on_whole_numbers(seed):
    check_a_random_case(seed)


@pytest.mark.parametrize("rectify", [False, True])
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_what_is_not_finite_stays_so(value, rectify):
    torch.manual_seed(0)
    x, weight, bias = torch.rand(20, 3, 12, 12), torch.randn(6, 3, 5, 5), torch.randn(6)
    for image in range(16):  # so that it reaches every corner of a cell first
        x[image, image % 3, 3 + image // 4, 3 + image % 4] = value
    ours, theirs = (block(x, weight, bias, rectify=rectify) for block in (conv_pool, plain_block))
    assert not ours.isfinite().all()
    torch.testing.assert_close(ours, theirs, equal_nan=True)


def test_shapes_that_do_not_fit_never_reach_a_loop():
    x, weight, bias = torch.rand(20, 3, 12, 12), torch.rand(6, 3, 5, 5), torch.rand(6)
    y, winners = operations.choose(x, weight, bias, True)
    for misuse in (
        lambda: operations.choose(x[:, :2], weight, bias, True),
        lambda: operations.choose(x, weight, bias[:5], True),
        lambda: operations.choose(x[..., :5], weight, bias, True),
        lambda: operations.pick(x, weight, bias, winners[:1]),
        lambda: operations.to_weights(x[:19], y, winners),
        lambda: operations.to_inputs(weight, y, winners, 12, 10),
    ):
        with pytest.raises(ValueError, match="do not fit"):
            misuse()


@pytest.fixture
def blocks_run(monkeypatch):
    """Notes each block that the kernel runs."""
    seen, run = [], Block.run
    monkeypatch.setattr(Block, "run", lambda block, x: seen.append(block) or run(block, x))
    return seen


def plain(model):
    return nn.Sequential(*copy.deepcopy(model.features[1:]), copy.deepcopy(model.head))


def outputs_and_gradients(model, x):
    outputs = model(x := x.clone().requires_grad_())
    loss = outputs.square().mean() + sb.input_gradient(outputs, x).square().sum()
    return outputs, torch.autograd.grad(loss, [x, *model.parameters()])


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Sigmoid, nn.Tanh])
@pytest.mark.parametrize(
    ("shape", "width"),
    [((37, 3, 32, 32), 1), ((5, 1, 28, 21), 1), ((20, 3, 14, 14), 1), ((16, 3, 32, 32), 2.83)],
    ids=str,
)
def test_a_lenet_matches_its_layers(shape, width, activation, blocks_run):
    model = make_task(model="lenet", width=width).new_model(shape[1:])
    model.features[3], model.features[6] = activation(), activation()
    x = torch.rand(shape, generator=torch.manual_seed(0))
    torch.testing.assert_close(*(outputs_and_gradients(m, x) for m in (model, plain(model))))
    assert [block.rectify for block in blocks_run] == [activation is nn.ReLU] * 2


def hooked(model, x):
    conv = next(layer for layer in model.modules() if isinstance(layer, nn.Conv2d))
    conv.register_forward_hook(lambda _, __, out: -out)
    return model(x)


def forward_mode(model, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(model(forward_ad.make_dual(x, x))).tangent


def mapped_backward(model, x):
    y = model(x := x.clone().requires_grad_()).sum(0)
    return torch.vmap(lambda v: torch.autograd.grad(y, x, v, retain_graph=True))(torch.eye(3))


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:`torch.jit.script`")
@pytest.mark.parametrize(
    "use",
    [
        hooked,
        forward_mode,
        mapped_backward,
        lambda model, x: model(x[:0]),
        lambda model, x: model.double()(x.double()),
        lambda model, x: torch.func.grad(lambda x: model(x).sum())(x),
        lambda model, x: torch.autograd.functional.jacobian(model, x, vectorize=True),
        lambda model, x: torch.autograd.functional.hessian(
            lambda scale: model(x * scale).square().sum(), torch.ones(3, 1, 1), vectorize=True
        ),
    ],
)
def test_what_works_on_plain_layers_works_on_a_lenet(use):
    model = make_task(model="lenet").new_model()
    twin, x = plain(model), torch.rand(4, 3, 18, 18, generator=torch.manual_seed(0))
    torch.testing.assert_close(use(model, x), use(twin, x))


def own_lenet():
    layers = nn.Conv2d(3, 4, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(196, 3)
    return nn.Sequential(*layers)


@pytest.mark.parametrize("recipe", [{}, {"backend": "pytorch"}, {"precision": "bfloat16"}], ids=str)
def test_the_backend_that_is_named_is_the_one_that_trains(recipe, blocks_run):
    task = make_task(model="lenet", epochs=1, **recipe)
    named = lenet_backend(task.recipe, task.device)
    assert named == ("pytorch" if recipe else "numba")
    for model in (task.new_model(), own_lenet()):
        blocks_run.clear()
        sb.train(model, task)
        assert bool(blocks_run) == (named == "numba")
    assert lenet_backend(task.recipe, torch.device("cuda")) == "pytorch"


def test_both_backends_start_and_train_alike():
    def trained(backend):
        task = make_task(model="lenet", backend=backend)
        models = [task.new_model(), task.new_model()]
        sb.train(models, task, joint_objective=lambda m, b: task.loss(m(b.x), b.y).mean())
        return [model.state_dict() for model in models]

    ours = trained("auto")
    torch.testing.assert_close(ours, trained("pytorch"))
    layers = ["features.1", "features.4", "features.8", "features.10", "head"]
    assert list(ours[0]) == [f"{layer}.{name}" for layer in layers for name in ("weight", "bias")]


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_threads_change_no_bit(threads):
    torch.manual_seed(0)
    tensors = [torch.randn(s).requires_grad_() for s in ((150, 3, 16, 16), (6, 3, 5, 5), (6,))]
    results = []
    for count in (1, 2, 3, 7):
        threads(count)
        results.append(derivatives(conv_pool, tensors, True))
    torch.testing.assert_close(results[1:], results[:1] * 3, rtol=0, atol=0)


def test_threads_share_a_loop_and_pass_on_its_errors(threads):
    threads(2)
    ranges = []
    parallel_for(6, lambda *span: ranges.append(span))
    assert sorted(ranges) == [(0, 3), (3, 6)]
    with pytest.raises(ZeroDivisionError):
        parallel_for(6, lambda first, _: 1 / (first - 3))


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=os.environ | {"OMP_NUM_THREADS": "1", **environment},
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return printed.strip()


@pytest.mark.slow
def test_the_most_basic_processor_gets_the_same_and_stays_in_bounds(tmp_path):
    code = """
import test_kernel
for seed in range(30):
    test_kernel.check_a_random_case(seed)
print(test_kernel.operations.LANES)
"""
    (blocked := tmp_path / "a file").touch()  # so that the cache cannot be written, either
    options = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}
    assert output_of(start(code, SHORTBENCH_CACHE=str(blocked), **options)) == "8"


COMPILES = """
from numba.core import event
from shortbench.models.kernel.compiling import compiled
from shortbench.models.kernel.forward import aligned_zeros

with event.install_recorder("numba:compile") as recorder:
    size = len(compiled(aligned_zeros.py_func, "(intp,)")(5))
print(size, bool(recorder.buffer))
"""


@pytest.mark.slow
def test_one_process_compiles_for_all_and_mends_a_damaged_cache(cache):
    together = [start(COMPILES), start(COMPILES)]
    assert sorted(map(output_of, together)) == ["5 False", "5 True"]
    for path in cache.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    assert output_of(start(COMPILES)) == "5 True"


TRAINS = """
import sys
import shortbench as sb, toy
from numba.core import event

task = toy.make_task(model="lenet")
with event.install_recorder("numba:compile") as recorder, task._journal.counting_own_loops():
    sb.train(task.new_model(), task)
print(bool(recorder.buffer), "torch._dynamo" in sys.modules)
"""


@pytest.mark.slow
def test_a_second_process_trains_without_compiling_or_importing_dynamo():
    output_of(start(TRAINS))
    assert output_of(start(TRAINS)) == "False False"
