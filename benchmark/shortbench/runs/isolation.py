"""A method runs in the same conditions whoever calls it, and leaves the process as it was."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from shortbench.methods.method import Method
from shortbench.support.loading import users_code


@contextmanager
def isolated(method: Method, seed: int, device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.enter_context(torch.enable_grad())
        _leave_autocast(stack, device)
        stack.enter_context(users_code(f"The method {type(method).__name__}"))
        _make_exact(stack)
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        yield


def _leave_autocast(stack: ExitStack, device: torch.device) -> None:
    """Autocast keeps its copies of the weights until its outermost block ends. So a block around
    the whole run, ours or the caller's, would have every step compute with the first weights."""
    stack.callback(torch.set_autocast_enabled, device.type, torch.is_autocast_enabled(device.type))
    stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
    torch.set_autocast_enabled(device.type, False)
    torch.set_autocast_cache_enabled(False)


def _make_exact(stack: ExitStack) -> None:
    """The record says float32, so nothing may round to TF32 or bfloat16 unasked.

    PyTorch has an older and a newer set of switches, and raises where it reads an older one that
    disagrees with the newer. So both are set, and the newer are set and put back last.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    newer = (backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn)
    for operation in newer:
        stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
    for name, value in {"allow_tf32": False, "benchmark": False, "deterministic": True}.items():
        with suppress(RuntimeError):
            stack.callback(setattr, cudnn, name, getattr(cudnn, name))
        setattr(cudnn, name, value)
    with suppress(RuntimeError):
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")
    for operation in newer:
        operation.fp32_precision = "ieee"
