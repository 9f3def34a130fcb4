"""CSS's color functions, such as `rgb(0 128 128)` and `oklch(54% 0.09 195 / 50%)`."""

import colorsys
import math
import re

import numpy as np

from pixclust.color.spaces import OKLAB_AXES, OKLAB_CONES
from pixclust.color.transforms import encode_srgb

#: For each function, the number that 100% stands for in each channel. None marks a hue.
_FULL: dict[str, tuple[float | None, ...]] = {
    "rgb": (255, 255, 255),
    "hsl": (None, 100, 100),
    "hwb": (None, 100, 100),
    "lab": (100, 125, 125),
    "lch": (100, 150, None),
    "oklab": (1, 0.4, 0.4),
    "oklch": (1, 0.4, None),
}

#: A call of one of those functions, with its name and its arguments as groups.
FUNCTION = re.compile(rf"\b({'|'.join(_FULL)})a?\s*\(([^()]*)\)", re.IGNORECASE)

#: The degrees in each unit of a hue.
_DEGREES = {"": 1, "deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}

#: Lab in CSS and in Adobe's files is relative to D50. This takes its XYZ, with white at 1, to linear sRGB.
_D50_TO_SRGB = np.array(
    [
        [3.1338561, -1.6168667, -0.4906146],
        [-0.9787684, 1.9161415, 0.033454],
        [0.0719453, -0.2289914, 1.4052427],
    ]
) * (0.96422, 1, 0.82521)

#: No chroma is more than this many times its 100%. The limit also keeps cubes from overflowing.
_MOST_CHROMA = 4


def function_color(text: str) -> tuple[int, ...] | None:
    """The 8-bit sRGB color of a call, with alpha if it has one; None if it is not a valid call.

    Colors outside sRGB are clipped to it. A channel outside its own range is taken for a typing mistake.
    """
    if not (call := FUNCTION.fullmatch(text.strip().lower())):
        return None
    name, (channels, slash, opacity) = call[1], call[2].partition("/")
    words = [word.strip() for word in channels.split(",")] if "," in channels else channels.split()
    if len(words) not in ((3,) if slash else (3, 4)):
        return None
    try:
        color = _srgb(name, *map(_value, words[:3], _FULL[name]))
        alpha = [_opacity(word, not slash) for word in ([opacity.strip()] if slash else words[3:])]
    except ValueError:
        return None
    # Halves round up, as in browsers, even where the arithmetic left them a little short.
    return tuple(math.floor(255 * value + 0.5 + 1e-9) for value in (*color, *alpha))


def from_lab(lightness: float, a: float, b: float) -> np.ndarray:
    """The sRGB, from 0 to 1, of a CIELAB color relative to D50."""
    roots = (lightness + 16) / 116 + np.array([a / 500, 0, -b / 200])
    return encode_srgb(_D50_TO_SRGB @ np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841))


def _value(word: str, full: float | None) -> float:
    """A channel's number, or a hue's share of a turn."""
    if word == "none":
        return 0.0
    units = _DEGREES if full is None else {"": 1, "%": full / 100}
    parts = re.fullmatch(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?)([a-z%]*)", word)
    if not parts or parts[2] not in units:
        raise ValueError(word)
    value = float(parts[1]) * units[parts[2]]
    return value / 360 % 1 if full is None else value


def _opacity(word: str, may_be_byte: bool) -> float:
    """From 0 to 1. After a comma, Pillow and Qt also write it as a whole number up to 255."""
    value = _value(word, 1)
    return _share(value, 255 if may_be_byte and word.isdigit() and value > 1 else 1)


def _share(value: float, full: float) -> float:
    if not 0 <= round(value / full, 6) <= 1:
        raise ValueError(value)
    return value / full


def _srgb(name: str, first: float, second: float, third: float) -> tuple[float, ...]:
    if name == "rgb":
        return tuple(_share(value, 255) for value in (first, second, third))
    if name == "hsl":
        return colorsys.hls_to_rgb(first, _share(third, 100), _share(second, 100))
    if name == "hwb":
        white, black = _share(second, 100), _share(third, 100)
        pure, whole = colorsys.hsv_to_rgb(first, 1, 1), max(1, white + black)
        return tuple((value * (whole - white - black) + white) / whole for value in pure)
    if name.endswith("lch"):
        second, third = second * math.cos(math.tau * third), second * math.sin(math.tau * third)
    white, chroma = (full or 0 for full in _FULL[name][:2])
    _share(first, white)
    _share(math.hypot(second, third), _MOST_CHROMA * chroma)
    if not name.startswith("ok"):
        return tuple(from_lab(first, second, third))
    cones = np.linalg.solve(OKLAB_AXES, [first, second, third]) ** 3
    return tuple(encode_srgb(np.linalg.solve(OKLAB_CONES, cones)))
