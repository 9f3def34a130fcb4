"""The colors that a search asks for, and their shares, from the ways that people write them."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pixclust.checks import number
from pixclust.color.families import EVERYDAY_NAMES, everyday_name
from pixclust.color.names import parse_color
from pixclust.errors import OptionError
from pixclust.limits import MAX_SEARCH_COLORS
from pixclust.palettes.colors import ColorList

#: What `colors=` takes: a color, a list of colors or of (color, share), a mapping to shares, or a `Palette`.
Wanted = str | Sequence[object] | Mapping[Any, float] | np.ndarray | ColorList

#: The name of a family of colors, or one color's red, green and blue.
Color = str | tuple[int, ...]

#: A color and its share.
Wish = tuple[Color, float]


def as_wishes(colors: Any) -> list[Wish]:
    """Read `colors`. Those without a share divide what is left; shares that pass 1 in all are proportions."""
    if isinstance(getattr(colors, "colors", None), np.ndarray):  # A palette.
        shares = [None] * len(colors.colors) if colors.shares is None else colors.shares
        colors = list(zip(colors.colors, shares, strict=True))
    elif isinstance(colors, Mapping):
        colors = list(colors.items())
    elif not isinstance(colors, list | tuple | set | np.ndarray) or _is_rgb(colors):
        colors = [colors]
    if not 1 <= len(colors) <= MAX_SEARCH_COLORS:
        raise OptionError(f"A search takes 1 to {MAX_SEARCH_COLORS} colors, not {len(colors)}.")
    wishes = [_wish(entry) for entry in colors]
    given = sum(share for _, share in wishes if share is not None)
    n_open = sum(share is None for _, share in wishes)
    if n_open and given >= 1:
        raise OptionError(
            f"The shares add up to {given:g}, which leaves nothing for the colors that have none. "
            "Give shares below 1, such as 0.2 or 20%, or one for every color."
        )
    return [
        (color, (1 - given) / n_open if share is None else share / max(1, given)) for color, share in wishes
    ]


def _is_rgb(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_sequence and len(value) in (3, 4) and all(isinstance(each, numbers.Integral) for each in value)


def _wish(entry: Any) -> tuple[Color, float | None]:
    color, share = entry, None
    if isinstance(entry, str) and (parts := re.fullmatch(r"(.*)[:=]\s*([0-9]*[.]?[0-9]+)\s*(%?)\s*", entry)):
        color, share = parts[1], float(parts[2]) / (100 if parts[3] else 1)
    elif isinstance(entry, list | tuple) and len(entry) == 2:
        color, share = entry
    if isinstance(color, str):
        color = everyday_name(color) or parse_color(color, EVERYDAY_NAMES)[:3]
    elif _is_rgb(color) and 0 <= min(color) <= max(color) <= 255:
        color = tuple(map(int, color[:3]))
    else:
        raise OptionError(f"{color!r} is not a color. Give a name, a hex code or three numbers to 255.")
    return color, None if share is None else number("A share", share, above=True)
