"""Loading a user's file of weights into a network, and accounting for every tensor."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PosixPath, WindowsPath
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from shortbench.support.errors import UsageError

_WRAPPERS = ("module", "_orig_mod")
"""What `DataParallel` and `torch.compile` add to a tensor's name."""
_PREFERRED = ("state_dict_ema.", "model_ema.", "state_dict.", "model.")
"""Of a file's several networks, the one that timm would take."""
_OTHERWISE = "For another layout, build the backbone in a Python file."


def load_checkpoint(network: nn.Module, file: Path, title: str, heads: Sequence[str]) -> None:
    """The network may lie anywhere in the file. Only its `heads` may be left over."""
    tensors = dict(_tensors_in(_read(file, title)))
    state = _under(_prefix(tensors, list(network.state_dict()), file), tensors)
    try:
        missing, unused = network.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise _not_weights(file, title, error) from error
    if missing:
        raise UsageError(
            f"{file} lacks {len(missing)} of the tensors of {title}, such as {missing[0]}. "
            f"{_OTHERWISE}"
        )
    if unused := [name for name in unused if not name.startswith(tuple(f"{h}." for h in heads))]:
        raise UsageError(
            f"{file} has {len(unused)} tensors that {title} has no place for, such as {unused[0]}. "
            f"Is it of another architecture? {_OTHERWISE}"
        )


def _read(file: Path, title: str) -> Any:
    """It runs none of the file's code. A training script's scores and options are plain data."""
    rebuilders: list[Any] = [x.__reduce__()[0] for x in (np.float64(), np.zeros(0))]
    numbers = [type(np.dtype(code)) for code in "?bBhilqefd"]
    plain: list[Any] = [argparse.Namespace, PosixPath, WindowsPath, np.ndarray, np.dtype, *numbers]
    for function in rebuilders:
        plain += [function, (function, f"numpy.core.multiarray.{function.__name__}")]  # NumPy 1's
    try:
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        with torch.serialization.safe_globals(plain):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch and safetensors each have their ways to refuse a file
        raise _not_weights(file, title, error) from error


def _not_weights(file: Path, title: str, error: Exception) -> UsageError:
    # Before its cause, PyTorch advises running the file's code.
    cause = " ".join(str(error).rpartition("WeightsUnpickler error:")[2].split())[:200]
    return UsageError(f"{file} is not a state_dict of {title} ({cause}). {_OTHERWISE}")


def _tensors_in(content: Any, *path: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield ".".join(part for part in path if part not in _WRAPPERS), content
    elif isinstance(content, Mapping):
        for key, inner in content.items():
            yield from _tensors_in(inner, *path, *str(key).split("."))


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _prefix(tensors: Mapping[str, Tensor], wanted: Sequence[str], file: Path) -> str:
    """Returns what stands before the names of the network's tensors."""
    starts = [name.removesuffix(wanted[0]) for name in tensors if name.endswith(wanted[0])]
    found = {start: sum(start + name in tensors for name in wanted) for start in starts}
    best = [start for start in found if found[start] == max(found.values())] or [""]
    first, *others = [start for start in _PREFERRED if start in best][:1] or best
    for other in others:
        pairs = ((tensors.get(first + name), tensors.get(other + name)) for name in wanted)
        if any(a is not None and b is not None and not torch.equal(a, b) for a, b in pairs):
            raise UsageError(
                f"{file} holds several networks, such as {first}* and {other}*. Save one alone."
            )
    return first
