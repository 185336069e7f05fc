"""Calling any model to predict: on its own device, in evaluation mode, whatever it returns."""

import inspect
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

# It is about hooks that fire twice, which does the one in `evaluating` no harm.
warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global hooks")


def call(model: Callable[..., Any], x: Any) -> Any:
    """Returns the model's scores or labels for a batch. A mapping is passed as keywords."""
    owner = getattr(model, "__self__", model)  # a module's bound method counts as the module
    tensors = chain(owner.parameters(), owner.buffers()) if isinstance(owner, nn.Module) else ()
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), None)

    def moved(part: Any) -> Any:
        if like is None or not isinstance(part, Tensor):
            return part
        return part.to(like.device, like.dtype if part.is_floating_point() else None)

    if isinstance(x, Mapping):
        return _scores_in(model(**{name: moved(part) for name, part in x.items()}))
    return _scores_in(model(moved(x)))


def _scores_in(output: Any) -> Any:
    if isinstance(output, Mapping):
        return output.get("logits", output)
    if isinstance(output, tuple):  # a loss, which is one number, may come first
        return next((part for part in output if getattr(part, "ndim", 0)), output)
    if isinstance(output, list) and output and isinstance(output[0], Mapping):
        return [answer["label"] for answer in output]  # as a pipeline of `transformers` gives them
    return getattr(output, "logits", output)


@contextmanager
def evaluating(*models: Any, keep_weights: bool = False) -> Iterator[None]:
    """Holds these in evaluation mode, and every other module that this thread calls.

    Each is left in the mode that it had. With `keep_weights` it also gets its tensors and its
    attributes back, which takes a copy of the tensors.
    """
    held, thread = set[int](), threading.get_ident()

    def hold(module: nn.Module, *_: Any) -> None:
        is_ready = id(module) in held and not getattr(module, "training", False)
        if is_ready or threading.get_ident() != thread:
            return
        # A frozen TorchScript module has no mode.
        modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
        if id(module) not in held:
            if keep_weights:
                stack.enter_context(_keeping_weights(module))
            stack.callback(_set_modes, modes)
            held.update(map(id, module.modules()))
        _set_modes([(part, False) for part, _ in modes])

    with ExitStack() as stack:
        for module in chain.from_iterable(map(_modules_named_by, models)):
            hold(module)
        # Each new hook would have a compiled model compiled again. The stance is the whole
        # process's, so threads that overlapped would put back each other's.
        if "torch._dynamo" in sys.modules and threading.current_thread() is threading.main_thread():
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        with register_module_forward_pre_hook(hold):
            yield


def _modules_named_by(model: Any) -> list[nn.Module]:
    """A function may call a module's `forward` or another of its methods, which no hook sees."""
    named = [getattr(model, "__self__", model)]
    with suppress(TypeError, ValueError):  # it is no function, or has a name that is not bound
        scopes = inspect.getclosurevars(model)
        named += [*scopes.nonlocals.values(), *scopes.globals.values()]
    return [each for each in named if isinstance(each, nn.Module)]


def _set_modes(modes: list[tuple[nn.Module, bool]]) -> None:
    """Parents come first, since a module's own `train` also switches its children."""
    for module, training in modes:
        if module.training != training:
            with suppress(NotImplementedError):  # as from a module of `torch.export`
                module.train(training)
            module.training = training


@contextmanager
def _keeping_weights(module: nn.Module) -> Iterator[None]:
    def tensors() -> dict[str, Tensor]:
        found = chain(module.named_parameters(), module.named_buffers())
        plain = ((k, v) for k, v in found if type(v) in (Tensor, nn.Parameter))
        return {k: v for k, v in plain if v.layout == torch.strided and not v.is_meta}

    # A buffer may be a cache, of which an attribute says how much is filled.
    attributes = [(vars(part), vars(part).copy()) for part in module.modules()]
    copies = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors().items()}
    try:
        yield
    finally:
        for current, earlier in attributes:
            current.update(earlier)
        for name, tensor in tensors().items():
            if name in copies and not torch.equal(tensor.cpu(), copies[name]):
                tensor.data = copies[name].to(tensor.device)
