"""Bars and countdowns, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shortbench.support.console import note

_SECONDS_TO_FIRST_LINE = 15.0
_SECONDS_BETWEEN_LINES = 30.0

_bars_allowed = True


def forbid_bars() -> None:
    """Report progress in lines, for a process that shares its terminal with others."""
    global _bars_allowed
    _bars_allowed = False


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


class Countdown:
    """Says how long the rest of some runs will take, as they finish."""

    def __init__(self, runs: int, at_once: int) -> None:
        self._runs, self._at_once = runs, at_once
        self._start, self._done = time.monotonic(), 0
        self._due = self._start

    def count(self) -> None:
        self._done += 1
        if (left := self._runs - self._done) and (now := time.monotonic()) >= self._due:
            self._due = now + _SECONDS_TO_FIRST_LINE
            seconds = (now - self._start) * left / max(self._done, self._at_once)
            note(
                f"{self._done} of {self._runs} runs done, "
                f"about {duration(seconds)} left if the rest take as long"
            )


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. Draws a bar on a terminal, and writes a line now and then to a log."""
    if not (_bars_allowed and sys.stderr.isatty()):
        yield _line_reporter(description, total)
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
    from rich.progress import TimeRemainingColumn as Remaining

    text = TextColumn("{task.description}", markup=False)
    columns = (text, BarColumn(), TaskProgressColumn(), Remaining(), TextColumn("left"))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        job = bar.add_task(description, total=total)
        yield lambda n: bar.advance(job, n)


def _line_reporter(description: str, total: int) -> Callable[[int], None]:
    start = time.monotonic()
    due = start + _SECONDS_TO_FIRST_LINE
    done = 0

    def advance(n: int) -> None:
        nonlocal done, due
        done += n
        if (now := time.monotonic()) >= due and 0 < done < total:
            left = (now - start) * (total - done) / done
            note(f"{description}: {done / total:.0%}, about {duration(left)} left")
            due = now + _SECONDS_BETWEEN_LINES

    return advance
