"""The climb of mean shift: a point moves to the mean of the points within reach, until it rests."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import squared_distance
from pixclust.image.blocks import grouped
from pixclust.runtime.hashing import scramble
from pixclust.runtime.kernel import in_strips, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    first_bit,
    fma,
    lane_numbers,
    load,
    splat,
    square,
    store,
    total,
)
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Points

#: A point has converged when it moves less than this fraction of the bandwidth.
_AT_REST = 1e-3
MOST_MOVES = 300

#: A point that comes within this fraction of the bandwidth of an earlier point's path ends where that one
#: did. Most then take two or three moves instead of fifteen.
_SAME_TRAIL = 0.12

#: Paths are looked up in cells this fraction of that distance wide, so most that are found lie nearer still.
_TRAIL_CELL = 0.8

#: Paths are kept in a hash table with this number of places for each point. New places overwrite old ones.
_MARKS_PER_POINT = 16
#: The most coordinates in that table.
_MOST_TRAIL = 1 << 21

#: Points are split among threads in parts, each with its own table. There is about one for each `_PART_WORK`
#: multiplications in a move of all points, whatever the number of threads.
_PART_WORK = 1 << 22
_MOST_PARTS = 4

#: One call of the kernel makes about this many multiplications, so that Ctrl-C is heard.
_CALL_WORK = 1 << 31

_LINE_BYTES = 64


class Rests(NamedTuple):
    """Where points end.

    Attributes:
        places: (rests, dimensions), local.
        densities: the weight within the bandwidth of each.
        of_points: the rest of each point.
        converged: whether all came to rest within `MOST_MOVES`.
    """

    places: np.ndarray
    densities: np.ndarray
    of_points: np.ndarray
    converged: bool


class _Density(NamedTuple):
    """The points, and as groups the lowest and the highest corner of each of their groups."""

    groups: np.ndarray
    weights: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    bandwidth: float
    rim: float


class _Trail(NamedTuple):
    """A hash table of places that were passed, with the first point (plus one) that passed each."""

    places: np.ndarray
    climbers: np.ndarray


class _Work(NamedTuple):
    """Room for the numbers of the groups within reach of a place, and for their weights there."""

    near: np.ndarray
    weights: np.ndarray


def climb(points: Points, bandwidth: float, rim: float) -> Rests:
    """Let every point climb. At the edge of reach, weights fade over the width `rim`.

    It is much faster if points that are near in space are near in their order.
    """
    size, n_dims = points.values.shape
    groups, weights = _aligned(points.groups.shape), _aligned((len(points.groups), LANES))
    groups[:] = points.groups
    weights.reshape(-1)[:size] = points.weights / points.weights.max()
    corners = grouped(groups.min(axis=2)), grouped(groups.max(axis=2))
    field = _Density(groups, weights, *corners, bandwidth, rim)
    places, densities, ends = points.values.copy(), np.empty(size), np.empty(size, np.int32)
    n_parts = min(1 << (size * groups.size // _PART_WORK).bit_length(), _MOST_PARTS)
    slots = 1 << min(_MARKS_PER_POINT * size // n_parts + 256, _MOST_TRAIL // n_dims).bit_length()
    trails = [
        _Trail(np.empty((slots, n_dims), np.float32), np.zeros(slots, np.int32)) for _ in range(n_parts)
    ]
    cuts = [size * part // n_parts for part in range(n_parts + 1)]
    done = cuts[:-1]

    def go_on(part: int) -> None:
        work, own = _Work(np.empty(len(groups), np.uint32), _aligned(weights.shape)), places[: cuts[part + 1]]
        done[part] = _climb_some(field, trails[part], done[part], work, own, densities, ends)

    while done != cuts[1:]:
        parallel_map(go_on, range(n_parts))
    own = ends == np.arange(size)
    restless = (densities[own] < 0).any()
    return Rests(places[own], abs(densities[own]), (own.cumsum() - 1)[ends], not restless)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Float32 zeros that start on a cache line. Loads that straddle two make the climb a sixth slower."""
    size = math.prod(shape)
    room = np.zeros(size + _LINE_BYTES // 4, np.float32)
    return room[-room.ctypes.data % _LINE_BYTES // 4 :][:size].reshape(shape)


@kernel
def _climb_some(
    field: _Density,
    trail: _Trail,
    first: int,
    work: _Work,
    places: np.ndarray,
    densities: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Move `places` from `first` on, and return where to go on.

    A point's end is the number of the point at whose place it rests. The density of a point that never rested
    is negative.
    """
    spent = 0
    for point in range(first, len(places)):
        if spent > _CALL_WORK:
            return point
        place, ends[point] = places[point], point
        for _ in range(MOST_MOVES):
            leader = _follow(trail, place, point, _SAME_TRAIL * field.bandwidth)
            if leader != point:
                ends[point] = ends[leader]
                break
            density, moved = _shift(field, place, work)
            spent += field.groups.size
            if moved <= square(_AT_REST * field.bandwidth):
                densities[point] = density
                break
            densities[point] = -density
    return len(places)


@inline
def _follow(trail: _Trail, place: np.ndarray, point: int, near: float) -> int:
    """The point that passed near this place before. If there is none, leave a mark and return `point`.

    The table's cells lie along the sums of three runs of dimensions: more would rarely all agree.
    """
    key, dim = np.uint64(0), 0
    for run in range(1, 4):
        along, begin = 0.0, dim
        while 3 * dim < run * len(place):
            along += place[dim]
            dim += 1
        cell = np.floor(along / (_TRAIL_CELL * near * np.sqrt(max(dim - begin, 1))))
        key = scramble(np.int64(key) + np.int64(min(max(cell, -1e18), 1e18)))
    slot = key & np.uint64(len(trail.climbers) - 1)
    gap, dim = 0.0, 0
    while dim < len(place) and trail.climbers[slot]:
        gap += square(np.float64(place[dim] - trail.places[slot, dim]))
        dim += 1
    if trail.climbers[slot] and gap <= near * near:
        return int(trail.climbers[slot] - 1)
    trail.climbers[slot], dim = point + 1, 0
    while dim < len(place):
        trail.places[slot, dim] = place[dim]
        dim += 1
    return point


@inline
def _shift(field: _Density, place: np.ndarray, work: _Work) -> tuple[float, float]:
    """Move `place` to the mean of the points within reach. Return their weight, and the squared move."""
    n_dims, fade = len(place), 2 * field.bandwidth * field.rim
    reach = np.float32(square(field.bandwidth) - fade / 2)
    slope = np.float32(min(1 / fade, 1e38))
    n_near = 0
    for part in range(len(field.lows)):
        outside = splat(np.float32(0))
        for dim in range(n_dims):
            gap = max(
                max(load(field.lows[part], dim) - place[dim], place[dim] - load(field.highs[part], dim)),
                0,
            )
            outside = fma(gap, gap, outside)
        near = bitmask((outside <= reach + fade) & (lane_numbers() < len(field.groups) - part * LANES))
        while near:
            work.near[n_near] = part * LANES + first_bit(near)
            near &= near - 1
            n_near += 1
    mass = _weigh((field.groups, field.weights, work.weights), work.near[:n_near], place, reach, slope)
    density, moved = np.float64(total(mass)), 0.0
    for dim in range(n_dims if density else 0):
        pull, before = splat(np.float32(0)), place[dim]
        for turn in range(n_near):
            pull = fma(load(field.groups[work.near[turn]], dim) - before, load(work.weights, turn), pull)
        place[dim] += total(pull) / density
        moved += square(np.float64(place[dim] - before))
    return density, moved


@in_strips
def _weigh(
    arrays: tuple[np.ndarray, np.ndarray, np.ndarray],
    near: np.ndarray,
    place: np.ndarray,
    reach: np.float32,
    slope: np.float32,
) -> Lanes:
    """Of groups and their weights, write the part within reach for each that is `near`, and sum those."""
    groups, weights, out = arrays
    mass = splat(np.float32(0))
    for turn in range(len(near)):
        group = groups[near[turn]]
        if len(place) == 3:  # Colors are much faster without a loop.
            x, y, z = load(group, 0) - place[0], load(group, 1) - place[1], load(group, 2) - place[2]
            distance = fma(z, z, fma(y, y, x * x))
        else:
            distance = squared_distance(group, place)
        weight = min(max(fma(reach - distance, slope, 1), 0), 1) * load(weights, near[turn])
        store(out, turn, weight)
        mass += weight
    return mass
