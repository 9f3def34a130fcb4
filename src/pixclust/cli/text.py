"""Results as text for a terminal. Rich would take a tenth of the whole command's time to import."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import click

#: Control characters, halves of surrogate pairs (bytes of a name that are not UTF-8), and line separators.
_ESCAPED_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_SWATCH_WIDTH = 4


class Swatch(NamedTuple):
    """A table cell that shows an 8-bit color, and then its hex code."""

    color: Iterable[int]


def plain(text: object) -> str:
    """`text` with what a terminal would obey, such as an escape code in a file's name, spelled out."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _ESCAPED_CATEGORIES else letter
        for letter in str(text)
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns of `Swatch`es and text. A heading that starts with ">" aligns its column right."""
    lines = [[click.style(plain(heading.lstrip(">")), bold=True) for heading in headings]]
    lines += [[_swatch(cell) if isinstance(cell, Swatch) else plain(cell) for cell in row] for row in rows]
    for column, heading in enumerate(headings):
        widest = max(_width(line[column]) for line in lines)
        for line in lines:
            gap = " " * (widest - _width(line[column]))
            line[column] = gap + line[column] if heading.startswith(">") else line[column] + gap
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _swatch(swatch: Swatch) -> str:
    red, green, blue, *_ = channels = [int(channel) for channel in swatch.color]
    color: Any = (red, green, blue)
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":  # It has only the 256-color cube.
        color = 16 + sum(
            step * max(0, round((c - 55) / 40)) for step, c in zip((36, 6, 1), color, strict=True)
        )
    return f"#{bytes(channels).hex()} {click.style(' ' * _SWATCH_WIDTH, bg=color)}"


def _width(cell: str) -> int:
    letters = (letter for letter in click.unstyle(cell) if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)
