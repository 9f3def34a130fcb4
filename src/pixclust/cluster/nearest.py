"""The nearest center to each lane of a group: the inner loop of fitting and of labeling."""

from typing import NamedTuple

import numpy as np

from pixclust.image.blocks import grouped
from pixclust.runtime.kernel import Kernel, inline
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    first_bit,
    fma,
    highest,
    lane_numbers,
    load,
    lowest,
    scratch,
    splat,
    square,
    take,
    where,
)

#: With more centers than this, it pays to rule out those that cannot be nearest to any lane of a group.
PRUNE_ABOVE_K = 20

#: Up to this number of dimensions, a group is bounded by a box. In more, a ball is tighter.
_BOXED_DIMS = 4

#: A center is ruled out only by more than float32 could round away, so the result equals brute force.
_MARGIN = 1e-5

#: Added to the margin, because squares below it have lost their relative precision.
_TINY = np.finfo(np.float32).tiny


class Codebook(NamedTuple):
    """Local centers, as (K, dimensions) rows and again as groups."""

    rows: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, centers: np.ndarray) -> "Codebook":
        return cls(centers, grouped(centers))


@inline
def place(codebook: Codebook, center: int, dim: int, value: float) -> None:
    """Set one coordinate of a center, in both forms."""
    codebook.rows[center, dim] = codebook.groups[center // LANES, dim, center % LANES] = value


@inline
def squared_distance(group: np.ndarray, center: np.ndarray) -> Lanes:
    """From each lane of a group to one center."""
    distance = splat(np.float32(0))
    for dim in range(len(center)):
        gap = load(group, dim) - center[dim]
        distance = fma(gap, gap, distance)
    return distance


@inline
def nearest(group: np.ndarray, codebook: Codebook) -> tuple[Lanes, Lanes]:
    """Each lane's nearest center (the first, of equally near ones) as int32, and its squared distance."""
    k, n_dims = codebook.rows.shape
    box, boxed = scratch((2, _BOXED_DIMS), np.float32), n_dims <= _BOXED_DIMS
    favorite, reach, prune = codebook.rows[0], np.float32(0), k > PRUNE_ABOVE_K
    if prune:
        favorite = codebook.rows[nearest_to_lane(group, LANES // 2, codebook)]
        for dim in range(n_dims if boxed else 0):
            box[0, dim], box[1, dim] = lowest(load(group, dim)), highest(load(group, dim))
        if not boxed:
            # A center more than twice as far from the favorite as any lane is cannot be nearer to one.
            reach = highest(squared_distance(group, favorite)) * np.float32(4 + _MARGIN * n_dims) + _TINY
    label, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for part in range(len(codebook.groups)):
        candidates, centers = bitmask(lane_numbers() < k - part * LANES), codebook.groups[part]
        if prune and boxed:
            candidates &= _rivals(centers, favorite, box)
        elif prune:
            candidates &= bitmask(squared_distance(centers, favorite) <= reach)
        while candidates:
            center = part * LANES + first_bit(candidates)
            candidates &= candidates - 1
            distance = squared_distance(group, codebook.rows[center])
            closer = distance < best
            label, best = where(closer, center, label), min(distance, best)
    return label, best


@inline
def nearest_to_lane(group: np.ndarray, lane: int, codebook: Codebook) -> int:
    """The center nearest to one lane of a group."""
    parts, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for part in range(len(codebook.groups)):
        distance = squared_distance(codebook.groups[part], group[: codebook.rows.shape[1], lane])
        parts, best = where(distance < best, part, parts), min(distance, best)
    lane = first_bit(bitmask(best <= lowest(best))) % LANES
    return min(parts[lane] * LANES + lane, len(codebook.rows) - 1)


@inline
def _rivals(centers: np.ndarray, favorite: np.ndarray, box: np.ndarray) -> int:
    """A bit for each of a group of centers that may beat the favorite somewhere in the box."""
    theirs = ours = splat(np.float32(0))
    for dim in range(len(favorite)):
        center = load(centers, dim)
        corner = where(center > favorite[dim], splat(box[1, dim]), box[0, dim])
        theirs = fma(corner - center, corner - center, theirs)
        ours = fma(corner - favorite[dim], corner - favorite[dim], ours)
        ours += np.float32(_MARGIN) * square(box[1, dim] - box[0, dim])
    return bitmask(theirs <= ours * (1 + _MARGIN) + _TINY)


class Regrouping(NamedTuple):
    """A classifier, the class that each of its labels belongs to, and the (dimensions, K) class centers."""

    classify: Kernel
    parameters: object
    classes: np.ndarray
    centers: np.ndarray


@inline
def regrouped(group: np.ndarray, regrouping: Regrouping) -> tuple[Lanes, Lanes]:
    """Each lane's class, and its squared distance to that class's center."""
    label = take(regrouping.classes, regrouping.classify(group, regrouping.parameters)[0])
    distance = splat(np.float32(0))
    for dim in range(len(regrouping.centers)):
        gap = load(group, dim) - take(regrouping.centers[dim], label)
        distance = fma(gap, gap, distance)
    return label, distance
