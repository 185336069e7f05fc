"""Exceptions that the command line prints as a message, with no traceback."""

import difflib
from collections.abc import Collection, Iterable, Sequence

_MOST_LISTED = 10


class ShortbenchError(Exception):
    """A failure whose message names its cause and the way out."""

    exit_status = 1


class UsageError(ShortbenchError):
    """A mistake in what was asked for."""

    exit_status = 2


class UnreadableError(UsageError):
    """The files are there, but do not hold the images that they should."""


class InapplicableError(UsageError):
    """A method needs something that the dataset does not have."""


class UndeclaredError(Exception):
    """A method reached for side information that is not in its `uses`.

    Not a `ShortbenchError`: its traceback points at the line of the method that asked.
    """

    @classmethod
    def of(cls, what: str, use: str) -> "UndeclaredError":
        return cls(f'To read {what}, declare it in the method\'s class: uses = {{"{use}"}}')


class ShortbenchWarning(UserWarning):
    """Something that the work survives, but that its user should know."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """Returns the error for a name that is not among `choices`, with the likeliest one."""
    names = sorted(choices)
    guess = did_you_mean(name, names)
    return UsageError(f"Unknown {kind} {name!r}.{guess} Choices: {', '.join(names) or 'none'}.")


def did_you_mean(name: str, choices: Sequence[str]) -> str:
    """Returns a sentence to append, or nothing if no choice is close."""
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def missing_column(
    table: object, name: str, columns: Iterable[str], in_use: Collection[object] = ()
) -> UsageError:
    """Returns the error for a column that a table lacks, with the likeliest one not `in_use`."""
    names = sorted(columns)
    guess = did_you_mean(name, [other for other in names if other not in in_use])
    found = ", ".join(names) or "none"
    return UsageError(f"There is no column {name!r} in {table}.{guess} Its columns: {found}.")


def first_few(lines: Sequence[str]) -> list[str]:
    """Lists the first few of what may be many faults."""
    rest = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], *[f"… and {rest} more."] * (rest > 0)]
