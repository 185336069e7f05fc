"""Saving figures."""

import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from shortbench.support.errors import UsageError
from shortbench.support.files import write_atomically, writing_to

# Okabe and Ito's, which colour-blind readers can tell apart, without the yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP<X"

# Without a date or a library version, the same figure gives the same bytes.
_METADATA = {
    ".png": {"Software": None},
    ".pdf": {"Creator": None, "Producer": None, "CreationDate": None},
}


def style_of(number: int) -> tuple[str, str]:
    """Returns a colour and a marker, so that series differ in grey too."""
    return _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]


def on_scale(low: float, high: float) -> tuple[float, float]:
    """Fits an axis to percentages, which an interval may pass. A marker at 100 stays whole."""
    margin = 0.02 * (min(high, 100) - max(low, 0))
    return max(low, -margin), min(high, 100 + margin)


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in _METADATA:
        raise UsageError(f"A picture's name ends in .png or .pdf, and {path} does not.")


def render_picture(figure: Figure, kind: str, metadata: Mapping[str, str] | None = None) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # many venues refuse Type 3 fonts
        figure.savefig(
            buffer, format=kind, dpi=110, metadata={**_METADATA[f".{kind}"], **(metadata or {})}
        )
    return buffer.getvalue()


def save_picture(figure: Figure, path: Path) -> None:
    with writing_to(path, "--out"):
        write_atomically(path, render_picture(figure, path.suffix[1:].lower()))
