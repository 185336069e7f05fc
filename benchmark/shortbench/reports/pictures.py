"""Saving figures."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to

# Without a date or a library version, the same figure gives the same bytes.
_METADATA = {
    ".png": {"Software": None},
    ".pdf": {"Creator": None, "Producer": None, "CreationDate": None},
}


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in _METADATA:
        raise UsageError(f"A picture's name ends in .png or .pdf, and {path} does not.")


def save_picture(figure: Figure, path: Path) -> None:
    suffix, buffer = path.suffix.lower(), io.BytesIO()
    figure.savefig(buffer, format=suffix[1:], dpi=110, metadata=_METADATA[suffix])
    with writing_to(path, "--out"):
        write_atomically(path, buffer.getvalue())
