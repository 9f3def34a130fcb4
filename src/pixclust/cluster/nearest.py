"""The nearest center to each lane of a group: the inner loop of fitting and of labeling."""

from typing import NamedTuple

import numpy as np

from pixclust.image.blocks import first_bits, grouped
from pixclust.runtime.kernel import Const, Kernel, in_strips, inline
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
    """Local centers, as (K, dimensions) rows and again as groups. Few dimensions are compiled in."""

    rows: np.ndarray
    groups: np.ndarray
    n_dims: int

    @classmethod
    def of(cls, centers: np.ndarray) -> "Codebook":
        n_dims = centers.shape[1]
        return cls(centers, grouped(centers), Const(n_dims) if n_dims <= _BOXED_DIMS else n_dims)


@inline
def place(codebook: Codebook, center: int, dim: int, value: float) -> None:
    """Set one coordinate of a center, in both forms."""
    codebook.rows[center, dim] = codebook.groups[center // LANES, dim, center % LANES] = value


@inline
def squared_distance(group: np.ndarray, center: np.ndarray) -> Lanes:
    """From each lane of a group to one center."""
    distance = splat(np.float32(0))
    for dim in range(len(center)):
        distance = _with_gap(distance, group, center, dim)
    return distance


@inline
def _with_gap(distance: Lanes, group: np.ndarray, center: np.ndarray, dim: int) -> Lanes:
    gap = load(group, dim) - center[dim]
    return fma(gap, gap, distance)


@inline
def nearest(group: np.ndarray, codebook: Codebook) -> tuple[Lanes, Lanes]:
    """Each lane's nearest center (the first, of equally near ones) as int32, and its squared distance."""
    return nearest_of_first(group, codebook, len(codebook.rows))


@inline
def nearest_of_first(group: np.ndarray, codebook: Codebook, k: int) -> tuple[Lanes, Lanes]:
    """`nearest`, among the first `k` centers."""
    n_dims = codebook.n_dims
    box, boxed = scratch((2, _BOXED_DIMS), np.float32), n_dims <= _BOXED_DIMS
    favorite, reach, prune = codebook.rows[0], np.float32(0), k > PRUNE_ABOVE_K
    if prune:
        favorite = codebook.rows[_nearest_to_lane(group, LANES // 2, codebook, k)]
        for dim in range(n_dims if boxed else 0):
            box[0, dim], box[1, dim] = lowest(load(group, dim)), highest(load(group, dim))
        if not boxed:
            # A center more than twice as far from the favorite as any lane is cannot be nearer to one.
            reach = highest(squared_distance(group, favorite)) * np.float32(4 + _MARGIN * n_dims) + _TINY
    label, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for part in range((k + LANES - 1) // LANES):
        candidates, centers = first_bits(k - part * LANES), codebook.groups[part]
        if prune and boxed:
            candidates &= bitmask(_handicap(centers, favorite, box, n_dims) <= 0)
        elif prune:
            candidates &= bitmask(squared_distance(centers, favorite) <= reach)
        label, best = _nearer(group, codebook, part * LANES, candidates, label, best)
    return label, best


@in_strips
def _nearer(
    group: np.ndarray, codebook: Codebook, first: int, candidates: int, label: Lanes, best: Lanes
) -> tuple[Lanes, Lanes]:
    """Improve each lane's center and distance by the centers from `first` on whose bits are set."""
    n_dims = codebook.n_dims
    while candidates:
        one = first + first_bit(candidates)
        candidates &= candidates - 1
        center, distance = codebook.rows[one], splat(np.float32(0))
        if n_dims <= _BOXED_DIMS:  # The compiler does not unroll loops.
            distance = _with_gap(distance, group, center, 0)
            distance = _with_gap(distance, group, center, 1) if n_dims > 1 else distance
            distance = _with_gap(distance, group, center, 2) if n_dims > 2 else distance
            distance = _with_gap(distance, group, center, 3) if n_dims > 3 else distance
        else:
            # Each addition waits for the one before, so two centers take little longer than one.
            earlier, to_earlier = one, distance
            one = first + first_bit(candidates) if candidates else earlier
            candidates &= candidates - 1
            for dim in range(n_dims):
                to_earlier = _with_gap(to_earlier, group, center, dim)
                distance = _with_gap(distance, group, codebook.rows[one], dim)
            label, best = where(to_earlier < best, earlier, label), min(to_earlier, best)
        label, best = where(distance < best, one, label), min(distance, best)
    return label, best


@inline
def nearest_to_lane(group: np.ndarray, lane: int, codebook: Codebook) -> int:
    """The center nearest to one lane of a group."""
    return _nearest_to_lane(group, lane, codebook, len(codebook.rows))


@inline
def _nearest_to_lane(group: np.ndarray, lane: int, codebook: Codebook, k: int) -> int:
    found, best = 0, np.float32(np.inf)
    for part in range((k + LANES - 1) // LANES):
        distance = squared_distance(codebook.groups[part], group[: codebook.n_dims, lane])
        distance = where(lane_numbers() < k - part * LANES, distance, np.inf)
        least = lowest(distance)
        center = part * LANES + first_bit(bitmask(distance == least))
        found, best = center if least < best else found, min(least, best)
    return found


@in_strips
def _handicap(centers: np.ndarray, favorite: np.ndarray, box: np.ndarray, n_dims: int) -> Lanes:
    """For a group of centers, a number that is positive if the favorite is nearer to all of the box."""
    theirs = ours = splat(np.float32(0))
    slack = _TINY
    for dim in range(n_dims):
        center = load(centers, dim)
        corner = where(center > favorite[dim], splat(box[1, dim]), box[0, dim])
        theirs = fma(corner - center, corner - center, theirs)
        ours = fma(corner - favorite[dim], corner - favorite[dim], ours)
        slack += np.float32(_MARGIN) * square(box[1, dim] - box[0, dim])
    return theirs - fma(ours, 1 + _MARGIN, slack)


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
