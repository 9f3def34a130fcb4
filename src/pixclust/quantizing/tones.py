"""Fitting a photo's tones into a given palette that cannot span them.

Dithering cannot go lighter or darker than the palette, and shows little detail between entries that are far
apart. So luma is scaled into the palette's range, and partly equalized, which gives the commonest tones,
those of the subject, more of that range.
"""

from typing import NamedTuple

import numpy as np

from pixclust.pipeline.pictures import OPAQUE, packed, unpacked
from pixclust.quantizing.census import Counts
from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, store, take, where

#: The weights of red, green and blue in luma (BT.601), which add up to 256.
_RED, _GREEN, _BLUE = 77, 150, 29

#: The fraction of pixels at each end of the histogram that may stay outside the palette's range.
_CLIPPED = 0.005

#: A palette with a smaller range of luma differs in hue alone, and has no tones to fit into.
_LEAST_RANGE = 32

#: Equalization starts once the palette lacks the first of these stretches of luma, whether between two
#: entries or beyond its ends, and is at its most from the second.
_GAPS = (80, 120)
#: That most, as a fraction of full equalization, which would look harsh.
_MOST_EQUALIZED = 0.8
#: Equalization raises contrast by no more than about this factor, or noise in an even sky would show.
_CLIP_LIMIT = 3

#: Dark tones that are mixed from distant entries have too few light dots to draw detail. So the curve is
#: raised to the power of 1 less this, times the equalization and the widest step between entries.
_SHADOW_LIFT = 0.4

#: A curve that moves no tone of the picture by this many levels is not worth the change.
_LEAST_CHANGE = 20

#: A palette is a ramp, such as four greens, if no entry is this many levels away from a line through them.
_RAMP_WIDTH = 40


class Tones(NamedTuple):
    """A tone curve.

    Attributes:
        colors: (3, 256) float32, the RGB that a gray of each luma becomes.
        chroma: the fraction that a pixel keeps of its difference from gray.
        kept: the palette's own colors, which never change.
    """

    colors: np.ndarray
    chroma: np.float32
    kept: FixedColors

    def applied(self, pixels: np.ndarray) -> np.ndarray:
        """Contiguous packed pixels, with their tones changed."""
        out = np.empty_like(pixels)
        _apply(pixels.reshape(-1), self, out.reshape(-1))
        return out


def fitted_tones(visible: Counts, palette: np.ndarray) -> Tones | None:
    """The curve for a picture's colors and a (K, 4) palette, or None if it would hardly change them."""
    entries = palette[packed(palette) >= OPAQUE, :3].astype(int)
    entries = entries[_luma(entries).argsort(kind="stable")]
    steps = _luma(entries)
    if not len(steps) or np.ptp(steps) < _LEAST_RANGE:
        return None
    levels = np.arange(256)
    histogram = np.bincount(_luma(unpacked(visible.colors)), visible.weights, 256) / visible.weights.sum()
    low, high = histogram.cumsum().searchsorted([_CLIPPED, 1 - _CLIPPED])
    low, high = min(low, steps[0]), max(high, steps[-1])
    density = np.minimum(histogram[low : high + 1], _CLIP_LIMIT / (high - low))
    gap = max(np.diff(steps).max(), high - low - np.ptp(steps))
    amount = np.interp(gap, _GAPS, (0, _MOST_EQUALIZED))
    # What the limit cut off is spread evenly, as is the share that is not equalized.
    rising = (amount * density + (1 - amount * density.sum()) / len(density)).cumsum()
    shares = np.interp(levels, levels[low : high + 1], (rising - rising[0]) / np.ptp(rising))
    curve = steps[0] + np.ptp(steps) * shares ** (1 - _SHADOW_LIFT * amount * np.diff(steps).max() / 255)
    if np.abs(curve - levels)[low : high + 1].max() < _LEAST_CHANGE:
        return None
    colors = packed(palette)
    kept = FixedColors.of(colors, np.arange(len(colors)))
    if _is_ramp(entries):  # No mixture can show the picture's hues, and trying would only add noise.
        ramp = [np.interp(curve, steps, channel) for channel in entries.T]
        return Tones(np.array(ramp, np.float32), np.float32(0), kept)
    return Tones(np.array([curve] * 3, np.float32), np.float32(np.ptp(steps) / (high - low)), kept)


def _luma(colors: np.ndarray) -> np.ndarray:
    return colors[:, :3] @ np.array([_RED, _GREEN, _BLUE]) >> 8


def _is_ramp(entries: np.ndarray) -> bool:
    centered = entries - entries.mean(axis=0)
    axis = np.linalg.svd(centered, full_matrices=False)[2][0]
    return bool(np.linalg.norm(centered - np.outer(centered @ axis, axis), axis=1).max() < _RAMP_WIDTH)


@kernel
def _apply(pixels: np.ndarray, tones: Tones, out: np.ndarray) -> None:
    for start in range(0, len(pixels), LANES):
        color = load(pixels, start)
        luma = cast(
            ((color & 255) * _RED + (color >> 8 & 255) * _GREEN + (color >> 16 & 255) * _BLUE) >> 8, np.int32
        )
        toned = color & splat(OPAQUE)
        for channel in range(3):
            offset = cast(cast(color >> 8 * channel & 255, np.int32) - luma, np.float32)
            level = take(tones.colors[channel], luma) + offset * tones.chroma
            toned |= cast(cast(min(max(level, 0), 255) + 0.5, np.int32), np.uint32) << 8 * channel
        store(out, start, where(look_up(color, tones.kept)[0] | (color == 0), color, toned))
