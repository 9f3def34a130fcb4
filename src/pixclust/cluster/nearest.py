"""The nearest center to each lane of a group: the inner loop of fitting and of labeling."""

from typing import Any, NamedTuple

import numpy as np

from pixclust.image.blocks import grouped
from pixclust.runtime.kernel import inline
from pixclust.runtime.lanes import (
    LANES,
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

#: Ruling centers out costs as much as measuring a dozen, and a group's bounds say little in many dimensions.
_PRUNE_ABOVE_K = 20
_PRUNE_UP_TO_DIMS = 4

#: A center is ruled out only by more than float32 could round away, so the result equals brute force.
_MARGIN = 1e-5


class Codebook(NamedTuple):
    """Local centers, as (K, dimensions) rows and again as groups."""

    rows: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, centers: np.ndarray) -> "Codebook":
        return cls(centers, grouped(centers))


@inline
def squared_distance(group: np.ndarray, center: np.ndarray) -> Any:
    """From each lane of a group to one center."""
    distance = splat(np.float32(0))
    for dim in range(len(center)):
        gap = load(group, dim) - center[dim]
        distance = fma(gap, gap, distance)
    return distance


@inline
def nearest(group: np.ndarray, codebook: Codebook) -> tuple[Any, Any]:
    """Each lane's nearest center (the first, of equally near ones) as int32, and its squared distance."""
    k, n_dims = codebook.rows.shape
    box = scratch((3, _PRUNE_UP_TO_DIMS), np.float32)
    prune = k > _PRUNE_ABOVE_K and n_dims <= _PRUNE_UP_TO_DIMS
    favorite = _favorite(group, codebook, box) if prune else 0
    label, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for part in range(len(codebook.groups)):
        candidates = bitmask(lane_numbers() < k - part * LANES)
        if prune:
            candidates &= _rivals(codebook.groups[part], codebook.rows[favorite], box)
        while candidates:
            center = part * LANES + first_bit(candidates)
            candidates &= candidates - 1
            distance = squared_distance(group, codebook.rows[center])
            closer = distance < best
            label, best = where(closer, center, label), min(distance, best)
    return label, best


@inline
def _favorite(group: np.ndarray, codebook: Codebook, box: np.ndarray) -> int:
    """Write the group's lowest, highest and middle values to `box`; return the center nearest the middle."""
    n_dims = codebook.rows.shape[1]
    for dim in range(n_dims):
        box[0, dim], box[1, dim] = lowest(load(group, dim)), highest(load(group, dim))
        box[2, dim] = (box[0, dim] + box[1, dim]) * np.float32(0.5)
    parts, best = splat(np.int32(0)), splat(np.float32(np.inf))
    for part in range(len(codebook.groups)):
        distance = squared_distance(codebook.groups[part], box[2, :n_dims])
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
    return bitmask(theirs <= ours * (1 + _MARGIN))


class Regrouping(NamedTuple):
    """A classifier, the class that each of its labels belongs to, and the (dimensions, K) class centers."""

    classify: Any
    parameters: Any
    classes: np.ndarray
    centers: np.ndarray


@inline
def regrouped(group: np.ndarray, regrouping: Regrouping) -> tuple[Any, Any]:
    """Each lane's class, and its squared distance to that class's center."""
    label = take(regrouping.classes, regrouping.classify(group, regrouping.parameters)[0])
    distance = splat(np.float32(0))
    for dim in range(len(regrouping.centers)):
        gap = load(group, dim) - take(regrouping.centers[dim], label)
        distance = fma(gap, gap, distance)
    return label, distance
