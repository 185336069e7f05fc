"""A run's randomness, split so that no member's draws depend on the other members."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn

M = TypeVar("M", bound=nn.Module)


def derive(*path: int) -> int:
    """Returns a seed that is independent of the one for any other path."""
    return int(np.random.SeedSequence([len(path), *path]).generate_state(1)[0])


def seed_torch(seed: int, device: torch.device) -> None:
    """A run on the CPU leaves the GPUs' generators alone, since seeding them is slow."""
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)


class Seeds:
    """The k-th model of a run has the k-th stream: for its weights, then for each epoch."""

    def __init__(self, seed: int) -> None:
        self._streams = (_stream(seed, number) for number in itertools.count())
        self._outside_train = next(self._streams)
        self._of_model: WeakKeyDictionary[nn.Module, Iterator[int]] = WeakKeyDictionary()

    def build(self, make: Callable[[], M]) -> M:
        stream = next(self._streams)
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            torch.default_generator.manual_seed(next(stream))
            model = make()
        self._of_model[model] = stream
        return model

    def next_epoch(self, model: nn.Module | None = None) -> int:
        return next(self._outside_train if model is None else self._stream_of(model))

    def _stream_of(self, model: nn.Module) -> Iterator[int]:
        """A wrapper continues the stream of the model inside it, and so sees the same batches."""
        for module in model.modules():
            if module in self._of_model:
                return self._of_model[module]
        return self._of_model.setdefault(model, next(self._streams))


def _stream(seed: int, number: int) -> Iterator[int]:
    return (derive(seed, number, draw) for draw in itertools.count())
