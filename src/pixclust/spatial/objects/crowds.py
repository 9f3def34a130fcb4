"""Splitting a crowd: things that are packed in a glow, so that the class holds them all as one object.

Its shape has no necks, so it is cut by a watershed of the image's own values, and each part is trimmed to
the upper half of its peak.
"""

import numpy as np

from pixclust.spatial.cells import add_to_regions
from pixclust.spatial.components import components
from pixclust.spatial.cues import convolve
from pixclust.spatial.objects.splitting import split_objects
from pixclust.spatial.smoothing import gaussian

#: The valley between two peaks must be lower than both by this share of their height above the background.
_VALLEY_DEPTH = 0.12

#: A peak under this share of the median peak's height is only a brighter part of the glow.
_FAINTEST = 2 / 3

#: The background is the mean of what lies outside the class, up to this many pixels around the object's box.
_MARGIN = 4

#: `split_objects` ignores ripples of about 1, so the object's mean height is scaled to be far above that.
_MEAN_HEIGHT = 1000

#: Heights are clipped to this many times the object's mean, so that an infinite pixel does no harm.
_HIGHEST = 1000

#: The smoothing reaches this many standard deviations.
_TRUNCATE = 2.5


def box_around(inside: np.ndarray) -> tuple[slice, ...]:
    """The window of the true pixels, with some background around it."""
    axes = set(range(inside.ndim))
    spans = [np.flatnonzero(inside.any(axis=tuple(axes - {axis}))) for axis in sorted(axes)]
    ends = [(max(int(span[0]) - _MARGIN, 0), int(span[-1]) + 1 + _MARGIN) for span in spans]
    return tuple(
        slice(start, min(stop, side)) for (start, stop), side in zip(ends, inside.shape, strict=True)
    )


def contrast(pixels: np.ndarray, own: np.ndarray, ground: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """float32: how far (..., bands) pixels lie from the mean of `ground`, which is 0, toward `own`'s at 1."""
    sums = np.zeros((2, 1 + pixels.shape[-1]))
    add_to_regions(pixels, ((ground | own) & valid).view(np.int8) - 1 + (own & valid), sums)
    low, high = sums[:, 1:] / sums[:, :1]
    size = abs(high - low).max() or 1.0
    direction = (high - low) / size
    direction /= size * max(direction @ direction, 1)
    with np.errstate(all="ignore"):  # Pixels that were left out may hold anything.
        heights = np.einsum("...b,b->...", pixels, direction) - low @ direction
        return np.where(valid, heights, 1).clip(-_HIGHEST, _HIGHEST).astype(np.float32, order="C")


def peaks_of(
    heights: np.ndarray, own: np.ndarray, spacing: tuple[float, ...], sigma: float
) -> tuple[np.ndarray, np.ndarray]:
    """Number the peaks within `own`, after smoothing by `sigma`, and give their heights.

    The rest is -1, as are the faint peaks.
    """
    heights = _smoothed(heights, [sigma / step for step in spacing])
    relief = np.pad(np.maximum(heights * _MEAN_HEIGHT, 1) * own, 1)
    basins, count = split_objects(relief, spacing, _VALLEY_DEPTH)
    numbers, values = basins[own], heights[own]
    tops, floors = np.full(count, -np.inf, np.float32), np.full(count, np.inf, np.float32)
    np.maximum.at(tops, numbers, values)
    np.minimum.at(floors, numbers, values)
    basins[own] = np.where(values >= ((tops + floors) / 2)[numbers], numbers, -1)
    # The upper half of a basin may be in pieces, of which only the one with the peak is kept.
    pieces, n_pieces = components(basins.view(f"u{basins.itemsize}"))
    at_top = values == tops[numbers]
    kept = np.empty(count, pieces.dtype)
    kept[numbers[at_top]] = pieces[own][at_top]
    renumbered = np.full(n_pieces + 1, -1, pieces.dtype)
    spots = np.flatnonzero(tops > _FAINTEST * np.median(tops))
    renumbered[kept[spots]] = spots
    return renumbered[pieces], tops


def _smoothed(heights: np.ndarray, sigmas: list[float]) -> np.ndarray:
    """A Gaussian blur, with a standard deviation for each axis."""
    reaches = [round(_TRUNCATE * sigma) for sigma in sigmas]
    padded = np.pad(heights, [(reach, reach) for reach in reaches], "edge")
    flat, spare = padded.reshape(-1), np.zeros(padded.size, np.float32)
    for sigma, reach, stride in zip(sigmas, reaches, np.array(padded.strides) // 4, strict=True):
        weights = gaussian(sigma, reach)
        # Each result is stored at its first tap, which takes away the padding before it.
        convolve(flat, int(stride), weights / weights.sum(), spare[: len(flat) - 2 * reach * stride])
        flat, spare = spare, flat
    return flat.reshape(padded.shape)[tuple(map(slice, heights.shape))]
