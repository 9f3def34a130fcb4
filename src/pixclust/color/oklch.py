"""Oklch: the lightness, chroma and hue of a color as people see them."""

import numpy as np

from pixclust.color.spaces import OKLAB_AXES, OKLAB_CONES
from pixclust.color.transforms import decode_srgb, encode_srgb


def to_oklch(colors: np.ndarray) -> np.ndarray:
    """(3, n) lightness from 0 to 1, chroma, and hue in degrees, of (n, 3) uint8 sRGB."""
    lightness, a, b = OKLAB_AXES @ np.cbrt(OKLAB_CONES @ decode_srgb(colors.T / 255))
    return np.array([lightness.clip(0, 1), np.hypot(a, b), np.degrees(np.arctan2(b, a))])


def from_oklch(lightness: np.ndarray, chroma: np.ndarray, hue: float) -> np.ndarray:
    """(n, 3) uint8 colors of one hue, clipped to sRGB."""
    oklab = [lightness, chroma * np.cos(np.radians(hue)), chroma * np.sin(np.radians(hue))]
    light = np.linalg.solve(OKLAB_CONES, np.linalg.solve(OKLAB_AXES, oklab) ** 3)
    return np.rint(255 * encode_srgb(light.T.clip(0, 1))).astype(np.uint8)
