"""Colors as people write them."""

import difflib
import re
from collections.abc import Iterable

from pixclust.errors import OptionError


def named_colors() -> dict[str, tuple[int, ...]]:
    """The CSS color names, with their red, green and blue."""
    from PIL import ImageColor

    return {name: ImageColor.getrgb(name) for name in ImageColor.colormap}


def parse_color(text: str) -> tuple[int, ...]:
    """The 8-bit (red, green, blue), and alpha if it is given, of a hex code, CSS name or `rgb(...)`."""
    from PIL import ImageColor

    plain = "".join(text.lower().split())
    try:
        color = ImageColor.getrgb("#" + plain if re.fullmatch("[0-9a-f]{6}([0-9a-f]{2})?", plain) else plain)
    except ValueError:
        color = None
    if color is None or max(color) > 255:
        close = difflib.get_close_matches(plain, ImageColor.colormap, 1, 0.5)
        hint = f"Did you mean {close[0]!r}?" if close else "Give a CSS name, or a hex code such as #008080."
        raise OptionError(f"{text!r} is not a color. {hint}")
    return color


def hex_code(color: Iterable[int]) -> str:
    """`#rrggbb`, or `#rrggbbaa`, for 8-bit channels."""
    return "#" + bytes(map(int, color)).hex()
