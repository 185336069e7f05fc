"""The device that `--device` names, and the hardware and libraries that a run happens on."""

import platform
import re
from importlib.metadata import version

import torch

from shortbench.schemas.run import Environment
from shortbench.support.errors import UsageError, unknown
from shortbench.support.machine import processor


def parse_device(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", name, ["auto", "cpu", "cuda", "cuda:0", "mps"])
    return torch.device(name)


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, present in available.items() if present), "cpu")
    device = parse_device(name)
    if not available.get(device.type, True):
        raise UsageError(f"PyTorch finds no {device.type.upper()} device here. Use --device auto.")
    if device.index is not None and device.index >= torch.cuda.device_count():
        raise UsageError(f"There is no {name}: this machine has {torch.cuda.device_count()} GPUs.")
    return device


def describe(device: torch.device) -> Environment:
    libraries = {name: version(name) for name in ("shortbench", "torch", "numpy")}
    return Environment(
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else processor(),
        threads=torch.get_num_threads(),
        versions={"python": platform.python_version(), **libraries},
    )
