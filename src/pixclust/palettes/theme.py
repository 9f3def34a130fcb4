"""A background, a text color and an accent from a palette, with the contrast that WCAG 2 asks for."""

from typing import Literal

import numpy as np

from pixclust.checks import one_of
from pixclust.color.oklch import from_oklch, to_oklch
from pixclust.color.transforms import decode_srgb
from pixclust.palettes.colors import ColorList

Scheme = Literal["auto", "light", "dark"]

#: What the colors of a theme are for, in order.
ROLES = ("background", "text", "accent")

#: The weights of red, green and blue as WCAG rounds them, so that checkers find the same ratios.
_WCAG_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])

#: WCAG's contrast for body text at level AAA.
_TEXT_CONTRAST = 7

#: WCAG's contrast for body text at level AA, so that links may have the accent's color.
_ACCENT_CONTRAST = 4.5

#: The background's contrast with white, if it is dark, or else with black. It leaves room for a vivid accent.
_DARK_ROOM, _LIGHT_ROOM = 12, 16

#: The lightness in Oklch above which a color is light.
_LIGHT = 0.6

#: A background has this fraction of the largest share, at least, so that a small accent does not fill a page.
_LARGE = 0.15

#: The most chroma in Oklch that text has, so that it is not taken for the accent.
_TEXT_CHROMA = 0.035

#: An accent is chosen by its chroma times this power of its share. It is low, as accents are often small.
_SHARE_POWER = 0.1

#: Within this lightness of white or black, where sRGB has little chroma, an adjusted color fades to them.
_FADE = 0.3


def contrast_ratio(colors: np.ndarray, other: np.ndarray) -> np.ndarray:
    """WCAG's ratio, from 1 to 21, between 8-bit sRGB colors along the last axis."""
    first, second = (decode_srgb(each / 255) @ _WCAG_LUMINANCE + 0.05 for each in (colors, other))
    return np.maximum(first / second, second / first)


def theme_colors(palette: ColorList, scheme: Scheme) -> np.ndarray:
    """(3, 3) uint8, a color for each of `ROLES`. See `Palette.theme`."""
    one_of("scheme", scheme, ("auto", "light", "dark"))
    colors = palette.colors[:, :3]
    shares = np.ones(len(colors)) if palette.shares is None else np.asarray(palette.shares)
    shares = shares * (palette.colors[:, 3:] / 255).prod(axis=1)
    lightness, chroma, hue = to_oklch(colors)
    is_light = lightness > _LIGHT
    wants_light = 2 * shares[is_light].sum() > shares.sum() if scheme == "auto" else scheme == "light"
    # The lightness, black's or white's, toward which text moves away from the background.
    ink = 0 if wants_light else 1

    largest = np.lexsort([shares, (is_light == wants_light) & (shares > _LARGE * shares.max())])[-1]
    room = _LIGHT_ROOM if wants_light else _DARK_ROOM
    background = _adjusted(colors[largest], 1 - ink, np.full(3, 255 * ink), room)

    is_plain = (chroma <= _TEXT_CHROMA) & (is_light != wants_light) & (shares > 0)
    if is_plain.any():
        text = colors[(is_plain * contrast_ratio(colors, background)).argmax()]
    else:
        tint = np.minimum(chroma[[largest]], _TEXT_CHROMA) / 2
        text = from_oklch(np.array([abs(ink - _FADE / 3)]), tint, hue[largest])[0]

    # The distance in a and b from the background's color favors another hue over a shade of it.
    opponent = chroma * np.exp(1j * np.radians(hue))
    accent = colors[((chroma + abs(opponent - opponent[largest]) / 2) * shares**_SHARE_POWER).argmax()]
    return np.array(
        [
            background,
            _adjusted(text, ink, background, _TEXT_CONTRAST),
            _adjusted(accent, ink, background, _ACCENT_CONTRAST),
        ]
    )


def _adjusted(color: np.ndarray, end: int, other: np.ndarray, contrast: float) -> np.ndarray:
    """`color`, moved toward the lightness `end` (0 or 1) just until it has that contrast with `other`."""
    lightness, chroma, hue = to_oklch(color[None])[:, 0]
    steps = np.linspace(lightness, end, 256)
    fading = np.minimum(abs(steps - end) / np.clip(abs(lightness - end), 1e-6, _FADE), 1)
    tried = np.concatenate([color[None], from_oklch(steps, chroma * fading, hue)])
    return tried[(contrast_ratio(tried, other) >= contrast).argmax()]
