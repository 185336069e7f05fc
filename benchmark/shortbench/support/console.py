"""Notes and warnings, on standard error."""

import sys
import warnings
from functools import cache

from shortbench.support.errors import ShortbenchWarning


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    warnings.warn(message, ShortbenchWarning, stacklevel=2)


def use_plain_warnings() -> None:
    """Show each warning once and without a source location, as a command should."""
    note_once = cache(note)
    warnings.showwarning = lambda message, *_, **__: note_once(f"Warning: {message}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
