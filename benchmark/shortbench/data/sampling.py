"""Random draws that give the same rows on every machine and library version."""

import zlib

import numpy as np
from numpy.random import RandomState

from shortbench.data.sources.images import Integers


def stream(seed: int, purpose: str) -> RandomState:
    """Each purpose has its own stream, so a parameter changes only the draws that depend on it.

    NumPy promises to keep the output of `RandomState`, but not that of `Generator`.
    """
    return RandomState([seed, zlib.crc32(purpose.encode())])


def integers(random: RandomState, below: int, count: int) -> Integers:
    return random.randint(below, size=count, dtype=np.int64)  # the default type varies by system
