"""Everyday color words, each of which means a family of colors and not one value.

A family is one or more boxes in Oklch that hold its typical colors. A color is named after the nearest box.
"""

import re
from typing import NamedTuple

import numpy as np

from pixclust.color.oklch import to_oklch

#: The lowest and the highest value.
Span = tuple[float, float]

#: The hues of black, gray and white.
_ANY = (0, 360)

#: Outside a box, these steps in lightness, in the root of chroma, and in degrees of hue count the same. The
#: root is taken because a little chroma turns gray into a color, but changes no vivid color's name.
_LIGHTNESS_STEP, _CHROMA_STEP, _HUE_STEP = 0.055, 0.036, 10

#: In `typicality`, the lead of a nearer family adds this many times to a color's squared distance.
_RIVAL_WEIGHT = 4


class _Box(NamedTuple):
    """Hues are in degrees, and may run past 360."""

    hue: Span
    lightness: Span
    chroma: Span


class _Family(NamedTuple):
    """Its typical colors, and the lightnesses below which it is called dark and above which light."""

    boxes: list[_Box]
    plain: Span = (0, 1)


_FAMILIES = {
    "black": _Family([_Box(_ANY, (0, 0.21), (0, 0.015))]),
    "gray": _Family(
        [_Box(_ANY, (0.36, 0.74), (0, 0.008)), _Box(_ANY, (0.74, 0.81), (0, 0.001))], (0.48, 0.76)
    ),
    "white": _Family([_Box(_ANY, (0.96, 1), (0, 0.007))]),
    "red": _Family(
        [_Box((21, 31), (0.45, 0.63), (0.17, 1)), _Box((16, 28), (0.3, 0.45), (0.13, 1))], (0.48, 1)
    ),
    "orange": _Family(
        [_Box((44, 58), (0.63, 0.8), (0.16, 1)), _Box((50, 68), (0.73, 0.82), (0.15, 1))], (0.65, 0.82)
    ),
    "yellow": _Family(
        [_Box((86, 108), (0.79, 1), (0.15, 1)), _Box((98, 110), (0.94, 1), (0.11, 1))], (0.78, 1)
    ),
    "green": _Family([_Box((126, 162), (0.32, 0.92), (0.07, 1))], (0.48, 0.8)),
    "blue": _Family(
        [_Box((230, 270), (0.3, 0.8), (0.075, 1)), _Box((220, 260), (0.8, 0.9), (0.055, 1))], (0.42, 0.74)
    ),
    "purple": _Family(
        [_Box((300, 317), (0.3, 0.8), (0.08, 1)), _Box((317, 330), (0.3, 0.45), (0.08, 1))], (0.38, 0.68)
    ),
    "pink": _Family(
        [_Box((340, 360), (0.6, 0.8), (0.13, 1)), _Box((338, 372), (0.75, 0.9), (0.065, 1))], (0.6, 0.88)
    ),
    "brown": _Family(
        [_Box((36, 66), (0.3, 0.52), (0.055, 0.1)), _Box((66, 76), (0.3, 0.45), (0.055, 0.1))], (0.38, 0.58)
    ),
    "beige": _Family([_Box((65, 95), (0.77, 0.92), (0.035, 0.07))], (0.72, 0.92)),
    "olive": _Family([_Box((104, 113), (0.44, 0.64), (0.065, 0.125))], (0.44, 0.68)),
    "teal": _Family([_Box((184, 204), (0.38, 0.66), (0.06, 1))], (0.45, 1)),
    "turquoise": _Family([_Box((180, 200), (0.74, 0.92), (0.09, 1))]),
}

#: All the boxes as one array of (3 spans, 2 ends, boxes, 1), and where each family's boxes start in it.
_SPANS = np.array([box for family in _FAMILIES.values() for box in family.boxes]).transpose(1, 2, 0)[
    ..., None
]
_FIRST_BOXES = np.cumsum([0, *(len(family.boxes) for family in _FAMILIES.values())])[:-1]

#: Other ways to say the words of a name.
_SYNONYMS = {"grey": "gray", "violet": "purple", "pale": "light", "deep": "dark"}

#: Every name of a family or of one of its shades.
EVERYDAY_NAMES = [shade + word for word in _FAMILIES for shade in ("", "light ", "dark ")]


def everyday_name(text: str) -> str | None:
    """`text` as `names_of` spells it, if it is a family's word with or without "light" or "dark"."""
    name = " ".join(_SYNONYMS.get(word, word) for word in re.split(r"[\s_-]+", text.strip().lower()))
    return name if name in EVERYDAY_NAMES else None


def names_of(colors: np.ndarray) -> list[str]:
    """What people call each of (n, 3 or 4) uint8 colors, such as "brown" or "dark red"."""
    looks, words, names = to_oklch(colors[:, :3]), list(_FAMILIES), []
    nearest = _squared_distances(looks).argmin(axis=0)
    for index, lightness, is_clear in zip(nearest, looks[0], (colors[:, 3:] == 0).any(axis=1), strict=True):
        dark, light = _FAMILIES[words[index]].plain
        shade = "dark " if lightness < dark else "light " if lightness > light else ""
        names.append("transparent" if is_clear else shade + words[index])
    return names


def typicality(colors: np.ndarray, name: str) -> np.ndarray:
    """(n,), from 0 to 1: how typical each of (n, 3) uint8 colors is of a name from `everyday_name`."""
    shade, _, word = name.rpartition(" ")
    looks, (boxes, (dark, light)) = to_oklch(colors), _FAMILIES[word]
    to_all = _squared_distances(looks)
    distances = to_all[list(_FAMILIES).index(word)]
    # A color that another word fits better, such as a magenta for purple, hardly counts.
    distances = distances + _RIVAL_WEIGHT * (distances - to_all.min(axis=0))
    if shade:
        # A family that has no name for this shade still has a darker and a lighter end.
        dark = dark or min(box.lightness[0] for box in boxes)
        light = light if light < 1 else max(box.lightness[1] for box in boxes)
        span = (0, dark) if shade == "dark" else (light, 1)
        distances += (_outside(looks[0], *span) / _LIGHTNESS_STEP) ** 2
    return np.exp((distances.min() - distances) / 2)


def _outside(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return np.maximum(np.maximum(low - values, values - high), 0)


def _squared_distances(looks: np.ndarray) -> np.ndarray:
    """(families, n), in steps, from each color to the nearest box of each family."""
    (lightness, chroma, hue), ((first, last), lightnesses, chromas) = looks, _SPANS
    from_middle = abs((hue - (first + last) / 2 + 180) % 360 - 180)
    distances = (
        (_outside(from_middle, 0, (last - first) / 2) / _HUE_STEP) ** 2
        + (_outside(lightness, *lightnesses) / _LIGHTNESS_STEP) ** 2
        + (_outside(np.sqrt(chroma), *np.sqrt(chromas)) / _CHROMA_STEP) ** 2
    )
    return np.minimum.reduceat(distances, _FIRST_BOXES)
