"""Splitting objects that touch, by a watershed of the distance to the background.

Each pixel climbs to a peak of the distance. Neighboring peaks then merge, highest saddle first, unless the
lower peak stands well above the saddle between them, which means that a neck separates two bodies.
"""

import itertools
import math

import numpy as np

from pixclust.runtime.disjoint_sets import root_of
from pixclust.runtime.kernel import kernel
from pixclust.spatial.components import STEP_PIXELS, components
from pixclust.spatial.objects.distances import distances


def split_objects(numbers: np.ndarray, spacing: tuple[float, ...], depth: float) -> tuple[np.ndarray, int]:
    """Split the objects that `numbers` holds (-1 is background), and number and count the connected parts.

    A neck must be narrower than the smaller body by the share `depth` of that body's width.
    """
    inside = numbers >= 0
    if inside.all():
        return numbers, 1
    # With a rim of background, every pixel of an object has all its neighbors.
    padded = np.pad(numbers, 1, constant_values=-1)
    owners, heights = padded.reshape(-1), np.pad(distances(inside, spacing), 1).reshape(-1)
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=numbers.ndim) if any(step)])
    offsets = steps @ (np.array(padded.strides) // padded.itemsize)
    closeness = (1 / np.linalg.norm(steps * spacing, axis=1)).astype(np.float32)
    spans = [(start, min(start + STEP_PIXELS, owners.size)) for start in range(0, owners.size, STEP_PIXELS)]

    peaks = np.full_like(owners, -1)
    for span in spans:
        _point_uphill(owners, heights, offsets, closeness, span, peaks)
    forward = offsets[offsets > 0]
    pairs, saddles = np.empty((min(STEP_PIXELS, owners.size) * len(forward), 2), peaks.dtype), []
    levels = np.empty(len(pairs), np.float32)
    for span in spans:
        count = _find_saddles(owners, heights, forward, span, peaks, pairs, levels)
        saddles.append((pairs[:count].copy(), levels[:count].copy()))
    pairs, levels = (np.concatenate(parts) for parts in zip(*saddles, strict=True))
    # Along a ridge of even width, the grid makes the distance ripple by a pixel, or half a long voxel.
    ripple = max(float(min(spacing)), math.hypot(*spacing) / 2)
    _merge(pairs, levels, np.argsort(-levels, kind="stable"), heights, ripple, depth, peaks)
    for span in spans:
        _point_to_peaks(span, peaks)
    parts = peaks.reshape(padded.shape)[(slice(1, -1),) * numbers.ndim]
    return components(parts.astype(np.uint32 if parts.itemsize == 4 else np.uint64))


@kernel
def _point_uphill(
    owners: np.ndarray,
    heights: np.ndarray,
    offsets: np.ndarray,
    closeness: np.ndarray,
    span: tuple[int, int],
    peaks: np.ndarray,
) -> None:
    """Point each pixel to its steepest neighbor in the same object, or to itself if none is higher."""
    for pixel in range(span[0], span[1]):
        owner = owners[np.uint64(pixel)]
        if owner < 0:
            continue
        height, best, steepest = heights[pixel], pixel, np.float32(0)
        for index in range(len(offsets)):
            other = pixel + offsets[index]
            slope = (heights[np.uint64(other)] - height) * closeness[index]
            if (slope > steepest) & (owners[np.uint64(other)] == owner):
                best, steepest = other, slope
        peaks[pixel] = best


@kernel
def _find_saddles(
    owners: np.ndarray,
    heights: np.ndarray,
    offsets: np.ndarray,
    span: tuple[int, int],
    peaks: np.ndarray,
    pairs: np.ndarray,
    levels: np.ndarray,
) -> int:
    """List and count the adjacent pixels that lead to different peaks: those peaks, and the lower height."""
    count = 0
    for pixel in range(span[0], span[1]):
        if owners[np.uint64(pixel)] < 0:
            continue
        peak = root_of(peaks, pixel)
        peaks[pixel] = peak
        for offset in offsets:
            other = np.uint64(pixel + offset)
            if peaks[other] != peak and owners[other] == owners[pixel]:
                peaks[other] = root_of(peaks, pixel + offset)
                if peaks[other] != peak:
                    pairs[count, 0], pairs[count, 1] = peak, peaks[other]
                    levels[count] = min(heights[pixel], heights[other])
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
    for pixel in range(span[0], span[1]):
        if peaks[np.uint64(pixel)] >= 0:
            peaks[pixel] = root_of(peaks, pixel)
