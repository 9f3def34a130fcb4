"""How a picture's 8-bit colors relate to its file as stored: its depth, its gamut and its indices."""

import math

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.image.image import ColorTable, Image
from pixclust.image.selection import is_missing, probe_windows, probes
from pixclust.io.color.icc import between_profiles
from pixclust.pipeline.pictures import among, packed, packed_frames, unpacked

#: The root mean square error of rounding to 8 bits, where black to white is 1.
_ROUNDING = 1 / 255 / math.sqrt(12)

#: A value this near to a whole 8-bit level is that level. It is half of a 16-bit step.
_SAME_LEVEL = 0.5 / 257

#: Clipping is measured on this many windows, spread over the picture, and on every so many of their pixels.
_CLIPPING_WINDOWS, _CLIPPING_STEP = 16, 31


def loss_of(image: Image) -> float:
    """The root mean square error that the picture has before any palette: 0 if its 8 bits are its file's."""
    if image.converted:
        return max(_ROUNDING, _clipping(image))
    if image.dtype.itemsize == 1:
        return 0.0
    for pixels in probes(image):
        pixels = pixels[~is_missing(pixels, image).any(axis=-1)]
        levels = pixels.astype(float) * (255 / white_level(image.dtype))
        if (np.abs(levels - levels.round().clip(0, 255)) > _SAME_LEVEL).any():
            return _ROUNDING
    return 0.0


def _clipping(image: Image) -> float:
    """The error of a wide picture's sRGB pixels, measured in its own gamut."""
    if (stored := image.stored) is None:
        return 0.0
    parts = (np.asarray(stored.data[window]) for window in probe_windows(image)[:_CLIPPING_WINDOWS])
    pixels = np.concatenate([part.reshape(-1, part.shape[-1])[::_CLIPPING_STEP, :3] for part in parts])
    back = between_profiles(None, stored.profile, stored.conversion(pixels))
    return float(np.sqrt(np.square(back.astype(float) - pixels).mean()) / white_level(image.dtype))


def recolored(colors: np.ndarray, source: bytes | None, target: bytes | None) -> np.ndarray:
    """(n, 4) uint8 `colors`, converted from one ICC profile to another. None is sRGB."""
    if source == target or not len(colors):
        return colors
    return np.column_stack([between_profiles(source, target, colors[:, :3]), colors[:, 3]])


def own_table(image: Image, needed: np.ndarray, most: int | None) -> ColorTable | None:
    """An indexed picture's own indices and colors, if `most` entries hold them and the `needed` colors."""
    if image.color_table is None or image.frames:
        return None
    indices, colors = image.color_table()
    colors = colors[:most].copy()
    if indices.shape != image.shape or indices.max() >= len(colors):
        return None
    frame = next(packed_frames(image))
    if image.converted:
        shown = packed(colors)
        shown[indices] = frame
        colors = unpacked(shown)
    # The caller may have changed the pixels since they were read.
    if not np.array_equal(packed(colors)[indices], frame) or not among(packed(needed), packed(colors)).all():
        return None
    return ColorTable(np.array(indices, np.uint8), colors)
