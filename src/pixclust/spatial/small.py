"""Small regions join the neighbor with which they share the longest border."""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.disjoint_sets import root_of
from pixclust.runtime.kernel import inline, kernel
from pixclust.spatial.components import STEP_PIXELS, components, look_up
from pixclust.spatial.graph import strides_of

#: Peak memory per pixel, reached when every pixel is its own region.
BYTES_PER_PIXEL = 32


class _Regions(NamedTuple):
    """The state of merging. The pixels of each region form a circular linked list, called its ring.

    Attributes:
        numbers, rings: for each pixel, its original region and the next pixel in its ring.
        firsts, sizes, parents, labels: for each region, one of its pixels, its size, its parent in the
            union-find forest, and its label.
        borders: scratch space, for the length that each neighbor shares with the region being merged.
    """

    numbers: np.ndarray
    rings: np.ndarray
    firsts: np.ndarray
    sizes: np.ndarray
    parents: np.ndarray
    borders: np.ndarray
    labels: np.ndarray


def without_small_regions(labels: np.ndarray, min_region: int, frames: bool = False) -> np.ndarray:
    """Merge each region of fewer than `min_region` pixels into a neighbor, if it has one.

    Smaller regions go first. Nodata, the largest value of the type, stays and is nobody's neighbor.
    """
    # With a rim of nodata, the kernels need no bounds checks.
    rim = [(0, 0)] * frames + [(1, 1)] * (labels.ndim - frames)
    padded = np.pad(labels, rim, constant_values=np.iinfo(labels.dtype).max)
    numbers, count = components(padded, frames)
    flat, index = padded.reshape(-1), numbers.dtype
    regions = _Regions(
        numbers.reshape(-1),
        np.empty(flat.size, index),
        np.empty(count, index),
        np.zeros(count, index),
        np.arange(count, dtype=index),
        np.zeros(count, index),
        np.empty(count, labels.dtype),
    )
    for start in range(0, flat.size, STEP_PIXELS):
        _thread_rings(regions, flat, start, min(start + STEP_PIXELS, flat.size))
    strides = strides_of(padded.shape)[frames:]
    steps = np.array([sign * stride for stride in strides for sign in (-1, 1)])
    # The size limit doubles each round, so that smaller regions go first without any sorting.
    limit, min_region = 1, min(min_region, flat.size)
    while limit < min_region:
        limit, region = min(2 * limit, min_region), 0
        while region < count:
            region = _absorb(regions, steps, limit, region)
    _inherit(regions)
    look_up(numbers, regions.labels, padded)
    return np.ascontiguousarray(padded[tuple(slice(before, -after or None) for before, after in rim)])


@kernel
def _thread_rings(regions: _Regions, labels: np.ndarray, start: int, stop: int) -> None:
    numbers, rings = regions.numbers, regions.rings
    while start < stop:
        region, last = numbers[start], start
        while last + 1 < stop and numbers[np.uint64(last + 1)] == region:
            rings[np.uint64(last)] = last + 1
            last += 1
        if region >= 0:
            rings[last] = start
            if regions.sizes[region]:
                _splice(rings, regions.firsts[region], last)
            else:
                regions.firsts[region], regions.labels[region] = start, labels[start]
            regions.sizes[region] += last + 1 - start
        start = last + 1


@inline
def _splice(rings: np.ndarray, one: int, other: int) -> None:
    rings[one], rings[other] = rings[other], rings[one]


@kernel
def _absorb(regions: _Regions, steps: np.ndarray, limit: int, region: int) -> int:
    """Merge regions smaller than `limit`, from `region` on, for about `STEP_PIXELS`. Return the next one."""
    sizes, parents, borders = regions.sizes, regions.parents, regions.borders
    work = 0
    while region < len(sizes) and work < STEP_PIXELS:
        if parents[region] == region and sizes[region] < limit:
            size, pixel, best = sizes[region], regions.firsts[region], -1
            work += size
            for _ in range(size):
                for step in steps:
                    other = _neighbor(regions, pixel + step, region)
                    if other >= 0:
                        borders[other] += 1
                        if best < 0 or (borders[other], sizes[other]) > (borders[best], sizes[best]):
                            best = other
                pixel = regions.rings[pixel]
            if best >= 0:
                _join(regions, steps, region, best)
        region += 1
    return region


@inline
def _neighbor(regions: _Regions, pixel: int, region: int) -> int:
    number = regions.numbers[np.uint64(pixel)]
    root = root_of(regions.parents, number) if number >= 0 else -1
    return -1 if root == region else root


@inline
def _join(regions: _Regions, steps: np.ndarray, region: int, best: int) -> None:
    """Merge a region into `best`. Its other neighbors with that label now touch `best`, so they merge too."""
    pixel = regions.firsts[region]
    for _ in range(regions.sizes[region]):
        for step in steps:
            other = _neighbor(regions, pixel + step, region)
            if other >= 0:
                regions.borders[other] = 0
                if other != best and regions.labels[other] == regions.labels[best]:
                    _adopt(regions, best, other)
        pixel = regions.rings[pixel]
    _adopt(regions, best, region)


@inline
def _adopt(regions: _Regions, parent: int, child: int) -> None:
    regions.parents[child] = parent
    regions.sizes[parent] += regions.sizes[child]
    _splice(regions.rings, regions.firsts[parent], regions.firsts[child])


@kernel
def _inherit(regions: _Regions) -> None:
    for region in range(len(regions.labels)):
        regions.labels[region] = regions.labels[root_of(regions.parents, region)]
