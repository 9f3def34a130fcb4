"""The map of mean shift's basins: a few *anchors*, of which the nearest gives a point its mode."""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.arranging import nearest_of
from pixclust.cluster.nearest import Codebook, nearest_to_lane, squared_distance
from pixclust.cluster.soft import distance_to_own
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    first_bit,
    fma,
    highest,
    load,
    reinterpret,
    scratch,
    splat,
    store,
    take,
    where,
)
from pixclust.summary.points import Points

#: In more dimensions than this, pixels seldom share a cell of a grid.
MOST_GRID_DIMS = 4

#: The memo has 2 ** _SLOT_BITS entries.
_SLOT_BITS = 17
#: An entry is a cell's hash, with its mode plus one in this number of low bits.
_MODE_BITS = 13

#: Adding this rounds a float32 to a whole number, whose bits then count the cells.
_WHOLE = 1.5 * 2**23

#: The hash's multiplier for each dimension. These low-discrepancy steps (powers of the root of x^4 = x + 1)
#: put neighboring cells in different slots. Under a random hash, the cells of noise keep evicting each other.
_SPREADS = (np.array([*1.2207440846057596 ** -np.arange(1, 4), np.pi - 3]) * 2.0**64).astype(np.uint64)

#: Without a grid, labeling measures every pixel against every anchor, so anchors are added in small batches.
_FEW_ANCHORS = 8
#: On rough points that stops once only this fraction of the weight has a wrong mode: more anchors would fit
#: the sample, and not the image.
_MISLABELED = 0.01

#: One call of a kernel makes about this many multiplications, so that Ctrl-C is heard.
_CALL_WORK = 1 << 28


def anchors_of(points: Points, modes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The modes and enough points to label the rest rightly (Hart's condensing), and the mode of each."""
    given, distances = nearest_of(points, modes)
    # Among equal weights the order is pseudo-random, so that the first anchors lie along all the borders.
    jitter = 1 + np.arange(len(points), dtype=np.uint64) * _SPREADS[0] * 2.0**-65
    weights = (points.weights / points.weights.max() * jitter).astype(np.float32)
    allowed = _MISLABELED * points.weights.sum() if points.rough and not grid_width(points) else 0
    chosen: list[int] = []
    batch = np.empty(
        _FEW_ANCHORS if allowed else max(1, _CALL_WORK // max(points.groups.size, 1 << 18)), np.int64
    )
    while points.weights[given != labels].sum() > allowed and (
        count := _add_anchors(points.groups, points.values, weights, labels, given, distances, batch)
    ):
        chosen += batch[:count].tolist()
    anchors = np.concatenate([modes, points.values[chosen]])
    return anchors, np.concatenate([np.arange(len(modes)), labels[chosen]])


@kernel
def _add_anchors(
    groups: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    given: np.ndarray,
    distances: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """Make anchors of the worst points that are `given` a wrong label, until `chosen` is full or none is."""
    for count in range(len(chosen)):
        worst, point = np.float32(0), 0
        for at in range(0, len(labels), LANES):
            harm = where(load(given, at) != load(labels, at), load(weights, at), 0)
            harm = where(load(distances, at) > 0, harm, 0)
            if bitmask(harm > worst):
                worst = highest(harm)
                point = at + first_bit(bitmask(harm == worst))
        if not worst:
            return count
        chosen[count] = point
        for index in range(len(groups)):
            at = index * LANES
            distance, before = squared_distance(groups[index], values[point]), load(distances, at)
            store(given, at, where(distance < before, labels[point], load(given, at)))
            store(distances, at, min(distance, before))
    return len(chosen)


def grid_width(points: Points) -> float:
    """The local width of a grid for these points: half their cells', if the memo has room. 0 is no grid."""
    if points.n_dims > MOST_GRID_DIMS:
        return 0.0
    return points.cell / 2 if len(points) << points.n_dims <= 1 << (_SLOT_BITS - 2) else points.cell


class ModeGrid(NamedTuple):
    """Local anchors and modes, and a memo of the mode of each cell of a grid that a pixel has fallen in.

    Threads fill the memo as they go. An entry is one word, set by its cell alone, so races are harmless.
    """

    anchors: Codebook
    anchor_modes: np.ndarray
    modes: np.ndarray
    width: np.float32
    memo: np.ndarray

    @classmethod
    def of(cls, anchors: Codebook, anchor_modes: np.ndarray, modes: np.ndarray, width: float) -> "ModeGrid":
        return cls(anchors, anchor_modes, modes, np.float32(width), np.zeros(1 << _SLOT_BITS, np.uint64))

    def __reduce__(self) -> tuple:
        # A pickle leaves the memo out, because joblib and Dask may load arrays as read-only.
        return ModeGrid.of, (self.anchors, self.anchor_modes, self.modes, self.width)


@inline
def mode_on_grid(group: np.ndarray, grid: ModeGrid) -> tuple[Lanes, Lanes]:
    """The mode of the middle of each lane's cell, and the lane's squared distance to that mode."""
    n_dims = grid.modes.shape[1]
    middles, labels = scratch((MOST_GRID_DIMS, LANES), np.float32), scratch(LANES, np.int32)
    keys, key = scratch(LANES, np.uint64), splat(np.uint64(0))
    for dim in range(n_dims):
        cell = fma(load(group, dim), 1 / grid.width, _WHOLE)
        store(middles, dim, (cell - _WHOLE) * grid.width)
        key += cast(reinterpret(cell, np.uint32), np.uint64) * _SPREADS[dim]
    found = take(grid.memo, cast(key >> (64 - _SLOT_BITS), np.uint32)) ^ (key >> _MODE_BITS << _MODE_BITS)
    store(labels, 0, found - 1)
    store(keys, 0, key)
    unknown = bitmask(found - 1 >= len(grid.modes))
    while unknown:
        lane = first_bit(unknown)
        unknown &= unknown - 1
        labels[lane] = _remembered(keys[lane], middles, lane, grid)
    return load(labels, 0), distance_to_own(group, load(labels, 0), grid.modes)


@inline
def _remembered(key: np.uint64, middles: np.ndarray, lane: int, grid: ModeGrid) -> int:
    """The mode of one lane's cell, which an earlier lane may just have put in the memo."""
    slot, cell = key >> np.uint64(64 - _SLOT_BITS), key >> np.uint64(_MODE_BITS) << np.uint64(_MODE_BITS)
    known = (grid.memo[slot] ^ cell) - np.uint64(1)
    if known < np.uint64(len(grid.modes)):
        return int(known)
    mode = grid.anchor_modes[nearest_to_lane(middles, lane, grid.anchors)]
    grid.memo[slot] = cell | np.uint64(mode + 1)
    return int(mode)
