"""The colors in which classes are shown, and which of them is darker."""

import colorsys

import numpy as np

from pixclust.color.spaces import LUMINANCE
from pixclust.color.transforms import decode_srgb

#: Stepping round the hue circle by the golden ratio keeps any number of hues apart.
_HUE_STEP = 0.381966

#: The saturations and values that neighboring hues take in turn.
_TONES = ((0.75, 0.7), (0.6, 0.95), (0.9, 0.45), (0.35, 0.9), (0.95, 0.9))


def distinct_colors(count: int) -> np.ndarray:
    """(count, 3) uint8 colors that are easy to tell apart, for classes that have none of their own."""
    colors = [colorsys.hsv_to_rgb((0.6 + i * _HUE_STEP) % 1, *_TONES[i % len(_TONES)]) for i in range(count)]
    return np.rint(255 * np.array(colors)).astype(np.uint8)


def picture_colors(values: np.ndarray, white: float) -> np.ndarray:
    """(n, 3) uint8 colors from (n, 1) gray or (n, 3) sRGB values."""
    return np.rint(np.broadcast_to(values * (255 / white), (len(values), 3)).clip(0, 255)).astype(np.uint8)


def darkest_first(values: np.ndarray, white: float | None) -> np.ndarray:
    """The order of (n, bands) values: by luminance if they are sRGB up to `white`, else by their mean."""
    srgb = white is not None and values.shape[1] == 3
    brightness = decode_srgb(values / white) @ LUMINANCE if srgb else values.mean(axis=1)
    is_tied = len(set(brightness.tolist())) < len(values)
    return np.lexsort([*values.T[::-1], brightness]) if is_tied else brightness.argsort()
