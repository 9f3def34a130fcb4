"""The nearest entry of a large palette, for colors that have little in common.

`cluster.nearest` rules out entries for 64 colors at once, which fails if those are scattered, as the pixels
of an icon or of 64 rows are. Here the lanes hold entries instead, and each color is compared only with the
groups of them whose bounding box is near: one or two, as a palette is sorted by opacity and brightness.
"""

import numpy as np

from pixclust.cluster.nearest import Codebook, nearest
from pixclust.limits import MAX_COLORS
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    first_bit,
    fma,
    lane_numbers,
    load,
    lowest,
    reinterpret,
    scratch,
    splat,
    store,
    where,
)

_MOST_GROUPS = MAX_COLORS // LANES

#: Positive floats sort as their bits do, so the lowest 8 bits of a squared distance can carry an entry's
#: index. That is a *match*, and this is the worst.
_NO_MATCH = 0x7FFF_FFFF


@inline
def nearest_entries(colors: np.ndarray, wanted: int, codebook: Codebook, boxes: np.ndarray) -> Lanes:
    """The nearest entry, as int32, for the lanes whose bits are set in `wanted`. The others get any.

    `boxes` is (groups, 2, dimensions): the least and the largest values in each group of entries.
    """
    if len(boxes) == 1:
        return nearest(colors, codebook)[0]
    matches = scratch(LANES, np.int32)
    _search(colors, wanted, codebook, boxes, matches)
    return where(load(matches, 0) == _NO_MATCH, 0, load(matches, 0) & 255)


@kernel
def _search(
    colors: np.ndarray, wanted: int, codebook: Codebook, boxes: np.ndarray, matches: np.ndarray
) -> None:
    """Try each color's nearest box, and then the others that are no farther than what it held."""
    bounds = scratch((_MOST_GROUPS, LANES), np.int32)
    first = splat(np.int32(_NO_MATCH))
    store(matches, 0, first)
    for part in range(len(boxes)):
        distance = splat(np.float32(0))
        for dim in range(codebook.n_dims):
            value = load(colors, dim)
            gap = value - min(max(value, boxes[part, 0, dim]), boxes[part, 1, dim])
            distance = fma(gap, gap, distance)
        store(bounds, part, reinterpret(distance, np.int32) & -256 | part)
        first = min(first, load(bounds, part))
    for turn in range(2 * len(boxes)):
        part = turn - len(boxes) * (turn >= len(boxes))
        bound = load(bounds, part)
        if turn == part:
            lanes = wanted & bitmask(bound == first)
        else:
            lanes = wanted & bitmask(where(bound == first, _NO_MATCH, bound) < load(matches, 0))
        while lanes:
            lane = np.uint64(first_bit(lanes))
            lanes &= lanes - 1
            distance = splat(np.float32(0))
            for dim in range(3):
                gap = load(codebook.groups[part], dim) - colors[dim, lane]
                distance = fma(gap, gap, distance)
            if codebook.n_dims == 4:
                gap = load(codebook.groups[part], 3) - colors[3, lane]
                distance = fma(gap, gap, distance)
            matches[lane] = min(matches[lane], lowest(_matches(distance)) + np.int32(part * LANES))


@inline
def _matches(distances: Lanes) -> Lanes:
    return reinterpret(distances, np.int32) & -256 | lane_numbers()


@inline
def nearest_entry(groups: np.ndarray, a: float, b: float, c: float) -> int:
    """The nearest to one color, of up to 256 grouped entries whose spare lanes are far away."""
    least = splat(np.int32(_NO_MATCH))
    for part in range(len(groups)):
        group = groups[part]
        x, y, z = load(group, 0) - a, load(group, 1) - b, load(group, 2) - c
        least = min(least, _matches(fma(x, x, fma(y, y, z * z))) + part * LANES)
    return lowest(least) & 255
