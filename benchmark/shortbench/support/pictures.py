"""Saving figures."""

import io
from collections.abc import Mapping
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


def render_picture(figure: Figure, kind: str, metadata: Mapping[str, str] | None = None) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=kind, dpi=110, metadata={**_METADATA[f".{kind}"], **(metadata or {})}
    )
    return buffer.getvalue()


def save_picture(figure: Figure, path: Path) -> None:
    with writing_to(path, "--out"):
        write_atomically(path, render_picture(figure, path.suffix[1:].lower()))
