"""Colors as people write them."""

import re
from collections.abc import Iterable

import numpy as np

from pixclust.errors import OptionError

#: No way of writing a color is longer, even with every digit of its floats.
_LONGEST = 120

#: A message quotes no more than this.
_QUOTED = 40


def named_colors() -> dict[str, tuple[int, ...]]:
    """The CSS color names, with their red, green and blue."""
    from PIL import ImageColor

    return {name: ImageColor.getrgb(name) for name in ImageColor.colormap}


def parse_color(text: str, suggested: Iterable[str] = ()) -> tuple[int, ...]:
    """The 8-bit (red, green, blue), and alpha if it is given, of a hex code, CSS name or CSS function.

    An error suggests a similar name from CSS, or from `suggested`, which the caller reads by itself.
    """
    import difflib

    if color := color_if_any(text):
        return color
    close = difflib.get_close_matches(_plain(text), [*named_colors(), *suggested], 1, 0.5)
    hint = f"Did you mean {close[0]!r}?" if close else "Give a CSS name, or a hex code such as #008080."
    if "(" in text:
        hint = "Write it as rgb(0 128 128), hsl(180 100% 25%) or oklch(54% 0.09 195)."
    raise OptionError(f"{text[:_QUOTED]!r} is not a color. {hint}")


def color_if_any(text: str) -> tuple[int, ...] | None:
    """As `parse_color`, but None for what is no color, without the slow search for a name like it."""
    from PIL import ImageColor

    plain = _plain(text)
    if plain == "transparent":
        return (0, 0, 0, 0)
    if "(" in plain and not plain.startswith(("hsv", "hsb")):  # Those two are Pillow's, not CSS.
        from pixclust.color.css import function_color

        return function_color(" ".join(text.split())[:_LONGEST])
    try:
        color = ImageColor.getrgb("#" + plain if re.fullmatch("[0-9a-f]{6}([0-9a-f]{2})?", plain) else plain)
    except ValueError:
        return None
    return color if 0 <= min(color) <= max(color) <= 255 else None


def css_name(text: str) -> str:
    """The CSS color name that `text` spells, or "" if it is none."""
    from PIL import ImageColor

    return plain if (plain := _plain(text)) in ImageColor.colormap else ""


def _plain(text: str) -> str:
    return "".join(text.lower().split())[:_LONGEST]


def hex_code(color: Iterable[int]) -> str:
    """`#rrggbb`, or `#rrggbbaa`, for 8-bit channels."""
    return "#" + bytes(map(int, color)).hex()


def hex_codes(colors: np.ndarray) -> list[str]:
    """`hex_code` of each of (n, 3 or 4) uint8 colors, in one pass."""
    return ["#" + digits for digits in colors.tobytes().hex(" ", colors.shape[1]).split()]
