"""Figures as files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pixclust.errors import require
from pixclust.io.files.atomic import Target, replacing
from pixclust.io.files.suffixes import output_format
from pixclust.runtime.process import fork_safe_lock

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Each format, with the metadata that leaves out the date: the same figure gives the same bytes.
_FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}

#: Matplotlib's settings and caches belong to the whole process.
_drawing = fork_safe_lock()


def check_target(target: Target, format: str | None = None) -> str:
    """The format that `save` would write, which is PNG for a stream unless `format` says otherwise."""
    return output_format(target, format, "a figure", list(_FORMATS), "png")


def save(figure: Figure, target: Target, *, format: str | None = None, dpi: float = 150) -> None:
    """Write a figure as PNG, SVG or PDF, replacing any file whole."""
    format = check_target(target, format)
    matplotlib = require("matplotlib", "plot", "Saving a figure")
    with _drawing, matplotlib.rc_context({"svg.hashsalt": "pixclust"}), replacing(target) as stream:
        figure.savefig(stream, format=format, dpi=dpi, metadata=_FORMATS[format])
