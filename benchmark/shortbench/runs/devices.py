"""The device that `--device` names, and the hardware and libraries that a run happens on."""

import os
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from shortbench.runs.records import Environment
from shortbench.support.console import warn
from shortbench.support.errors import UsageError, unknown
from shortbench.support.machine import processor

_version = cache(version)


def parse_device(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:0", "mps"])
    return torch.device(name)


def choose_device(name: str) -> torch.device:
    """It asks CUDA nothing where the CPU is named."""
    if name == "auto":
        name = next((kind for kind in ("cuda", "mps") if _is_available(kind)), "cpu")
        cause = _why_unusable() if name == "cpu" else _lacks_code(torch.device(name))
        if cause:
            warn(f"Training on the CPU, since PyTorch cannot use this machine's GPU: {cause}")
            name = "cpu"
    device = parse_device(name)
    if device.type != "cpu" and not _is_available(device.type):
        cause = f" {_why_unusable()}".rstrip() if device.type == "cuda" else ""
        raise UsageError(
            f"PyTorch finds no {device.type.upper()} device here.{cause} Use --device cpu."
        )
    if device.index is not None and device.index >= torch.cuda.device_count():
        raise UsageError(f"There is no {name}: this machine has {torch.cuda.device_count()} GPUs.")
    if cause := _lacks_code(device):
        raise UsageError(f"PyTorch cannot use {name}: {cause} Or use --device cpu.")
    return device


def _lacks_code(device: torch.device) -> str:
    """Says so if this build has nothing for the GPU. Machine code (sm) runs on later GPUs of its
    generation, and PTX (compute) on all later ones. A build for AMD lists neither."""
    built = torch.cuda.get_arch_list() if device.type == "cuda" else []
    codes = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built))
    if not codes:
        return ""
    major, minor = torch.cuda.get_device_capability(device)
    for kind, first, second in codes:
        if (int(first), int(second)) <= (major, minor) and (kind != "sm" or int(first) == major):
            return ""
    return (
        f"the {torch.cuda.get_device_name(device)} is sm_{major}{minor}, and this build has code "
        f"only for {', '.join(built)}. Install one that has it, from pytorch.org."
    )


def _is_available(kind: str) -> bool:
    return torch.cuda.is_available() if kind == "cuda" else torch.backends.mps.is_available()


def _why_unusable() -> str:
    """The reason is empty where there is no GPU, or where the user has hidden it."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not (torch.cuda.device_count() or any(Path("/dev").glob("nvidia[0-9]*"))):
        return ""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return f"{str(error).splitlines()[0].rstrip('.')}."
    return "It gives no reason."


def describe(device: torch.device, backend: str) -> Environment:
    libraries = {name: _version(name) for name in ("shortbench", "torch", "numpy")}
    return Environment(
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else processor(),
        threads=torch.get_num_threads(),
        backend=backend,
        versions={"python": platform.python_version(), **libraries},
    )
