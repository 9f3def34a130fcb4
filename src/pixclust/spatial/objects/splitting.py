"""Splitting objects that touch, by a watershed of the distance to the background.

Each pixel climbs to a peak of the distance. Neighboring peaks then merge, highest saddle first, unless the
lower peak stands well above the saddle between them, which means that a neck separates two bodies.
"""

import itertools
import math

import numpy as np

from pixclust.runtime.disjoint_sets import root_of
from pixclust.runtime.hashing import scramble
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, first_bit, lane_numbers, load, splat, store, where
from pixclust.spatial.components import STEP_PIXELS, components
from pixclust.spatial.objects.distances import distances

#: The slots in the table of the pairs of peaks that met lately: more than meet along a few rows.
_RECENT_PAIRS = 1 << 13


def relief_of(inside: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """The distance to the background, within a rim of zeros that gives every pixel all its neighbors."""
    # The rim is cleared last, as it is no real background.
    relief = distances(np.pad(inside, 1, "edge"), spacing)
    for axis in range(relief.ndim):
        relief.swapaxes(0, axis)[[0, -1]] = 0
    return relief


def without_rim(array: np.ndarray) -> np.ndarray:
    return array[(slice(1, -1),) * array.ndim]


def split_objects(relief: np.ndarray, spacing: tuple[float, ...], depth: float) -> tuple[np.ndarray, int]:
    """Number and count the connected parts of a finite `relief_of` some objects. The background is -1.

    A neck must be narrower than the smaller body by the share `depth` of that body's width.
    """
    heights = relief.reshape(-1)
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=relief.ndim) if any(step)])
    offsets = steps @ (np.array(relief.strides) // relief.itemsize)
    closeness = (1 / np.linalg.norm(steps * spacing, axis=1)).astype(np.float32)
    starts = range(offsets.max(), heights.size, STEP_PIXELS)
    spans = [(start, min(start + STEP_PIXELS, heights.size)) for start in starts]

    peaks = np.full(heights.size, -1, np.int32 if heights.size < 1 << 31 else np.int64)
    for span in spans:
        _point_uphill(heights, offsets, closeness, span, peaks)
    for span in spans:
        _point_to_peaks(span, peaks)
    pairs, levels = _saddles(heights, offsets[offsets > 0], spans, peaks)
    # Along a ridge of even width, the grid makes the distance ripple by a pixel, or half a long voxel.
    ripple = max(float(min(spacing)), math.hypot(*spacing) / 2)
    _merge(pairs, levels, np.argsort(-levels, kind="stable"), heights, ripple, depth, peaks)
    for span in spans:
        _point_to_peaks(span, peaks)
    return components(without_rim(peaks.view(f"u{peaks.itemsize}").reshape(relief.shape)))


def _saddles(
    heights: np.ndarray, offsets: np.ndarray, spans: list[tuple[int, int]], peaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) peaks whose slopes meet, and the heights at which they do. A pair may recur."""
    most = min(STEP_PIXELS, heights.size) * len(offsets)
    pairs, levels, found = np.empty((most, 2), peaks.dtype), np.empty(most, np.float32), []
    for span in spans:
        recent = np.full(_RECENT_PAIRS, -1)
        kept = levels[: _find_saddles(heights, offsets, span, peaks, recent, pairs, levels)].nonzero()[0]
        found.append((pairs.take(kept, axis=0), levels.take(kept)))
    return np.concatenate([part for part, _ in found]), np.concatenate([part for _, part in found])


@kernel
def _point_uphill(
    heights: np.ndarray, offsets: np.ndarray, closeness: np.ndarray, span: tuple[int, int], peaks: np.ndarray
) -> None:
    """Point each pixel of an object to its steepest neighbor, or to itself if none is higher."""
    for start in range(span[0], span[1], LANES):
        here = load(heights, start)
        if not bitmask(here > 0):
            continue
        best, steepest = splat(np.int32(0)), splat(np.float32(0))
        for index in range(len(offsets)):
            slope = (load(heights, start + offsets[index]) - here) * closeness[index]
            best, steepest = where(slope > steepest, offsets[index], best), max(slope, steepest)
        store(peaks, start, where(here > 0, cast(best + lane_numbers(), np.int64) + start, -1))


@kernel
def _find_saddles(
    heights: np.ndarray,
    offsets: np.ndarray,
    span: tuple[int, int],
    peaks: np.ndarray,
    recent: np.ndarray,
    pairs: np.ndarray,
    levels: np.ndarray,
) -> int:
    """Only a pair's highest saddle counts. A lower one that `recent` finds in the list gets level 0."""
    count = 0
    for start in range(span[0], span[1], LANES):
        here, inside = load(peaks, start), bitmask(load(heights, start) > 0)
        if not inside:
            continue
        for offset in offsets:
            there = load(peaks, start + offset)
            meeting = inside & bitmask((there >= 0) & (here != there))
            while meeting:
                pixel = start + first_bit(meeting)
                meeting &= meeting - 1
                one, other = peaks[pixel], peaks[pixel + offset]
                level = min(heights[pixel], heights[pixel + offset])
                slot = scramble(np.int64(one) << 32 ^ other) & np.uint64(_RECENT_PAIRS - 1)
                last = recent[slot]
                if last >= 0 and pairs[last, 0] == one and pairs[last, 1] == other:
                    if level <= levels[last]:
                        continue
                    levels[last] = 0
                pairs[count, 0], pairs[count, 1], levels[count], recent[slot] = one, other, level, count
                count += 1
    return count


@kernel
def _merge(
    pairs: np.ndarray,
    levels: np.ndarray,
    order: np.ndarray,
    heights: np.ndarray,
    ripple: float,
    depth: float,
    peaks: np.ndarray,
) -> None:
    for saddle in order:
        high, low = root_of(peaks, pairs[saddle, 0]), root_of(peaks, pairs[saddle, 1])
        if heights[high] < heights[low]:
            high, low = low, high
        if heights[low] - levels[saddle] <= max(ripple, depth * heights[low]):
            peaks[low] = high


@kernel
def _point_to_peaks(span: tuple[int, int], peaks: np.ndarray) -> None:
    for start in range(span[0], span[1], LANES):
        pending = bitmask((load(peaks, start) >= 0) & (lane_numbers() < min(LANES, span[1] - start)))
        while pending:
            pixel = start + first_bit(pending)
            pending &= pending - 1
            peaks[pixel] = root_of(peaks, pixel)
