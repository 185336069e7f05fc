"""Notes, warnings and progress, on standard error."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from traceback import walk_stack

from shortbench.support.errors import ShortbenchWarning

_SECONDS_TO_FIRST_LINE = 15.0
_SECONDS_BETWEEN_LINES = 30.0

_bars_allowed = True


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Warns from the first caller outside the package, so that the user sees their own line."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe()))
    inside = takewhile(lambda module: module.startswith(("shortbench.", "contextlib")), modules)
    warnings.warn(message, ShortbenchWarning, stacklevel=len(list(inside)) + 1)


def use_plain_warnings() -> None:
    """Show each warning once and without a source location, as a command should."""
    note_once = cache(note)
    warnings.showwarning = lambda message, *_, **__: note_once(f"Warning: {message}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def forbid_bars() -> None:
    """Report progress in lines, for a process that shares its terminal with others."""
    global _bars_allowed
    _bars_allowed = False


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`, which moves a bar on a terminal, and now and then logs a line."""
    if not (_bars_allowed and sys.stderr.isatty()):
        yield in_lines(description, total)
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        job = bar.add_task(escape(description), total=total)
        yield lambda n: bar.advance(job, n)


def in_lines(description: str, total: int, at_once: int = 1) -> Callable[[int], None]:
    """Returns `advance(n)`, for work of which `at_once` units go on at the same time."""
    start = time.monotonic()
    due = start + _SECONDS_TO_FIRST_LINE
    done = 0

    def advance(n: int) -> None:
        nonlocal done, due
        done += n
        # The first units include the start-up, and would overstate the time by far.
        is_under_way = done >= min(total / 10, 5 * at_once)
        if (now := time.monotonic()) >= due and is_under_way and 0 < done < total:
            left = (now - start) * (total - done) / max(done, at_once)
            note(f"{description}: {done / total:.0%}, about {duration(left)} left at this pace")
            due = now + _SECONDS_BETWEEN_LINES

    return advance
