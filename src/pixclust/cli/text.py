"""Results as text for a terminal. Rich would take a tenth of the whole command's time to import."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import click

#: Control characters, halves of surrogate pairs (bytes of a name that are not UTF-8), and line separators.
_ESCAPED_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_SWATCH_WIDTH = 4


class Swatch(NamedTuple):
    """A table cell that shows a hex code, and then its color."""

    code: str


def plain(text: object) -> str:
    """`text` with what a terminal would obey, such as an escape code in a file's name, spelled out."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _ESCAPED_CATEGORIES else letter
        for letter in str(text)
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def outcome(source: str, output: str | None, found: str) -> str:
    """One line: the input, any output, and what was `found`."""
    return plain(f"{source} -> {output}: {found}" if output else f"{source}: {found}")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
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
    red, green, blue = bytes.fromhex(swatch.code[1:7])
    color: int | tuple[int, int, int] = red, green, blue
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":  # It has only the 256-color cube.
        red, green, blue = (max(0, round((channel - 55) / 40)) for channel in (red, green, blue))
        color = 16 + 36 * red + 6 * green + blue
    return f"{swatch.code} {click.style(' ' * _SWATCH_WIDTH, bg=color)}"


def _width(cell: str) -> int:
    letters = (letter for letter in click.unstyle(cell) if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)
