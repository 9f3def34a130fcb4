"""Starting centers."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pixclust.checks import one_of
from pixclust.cluster.nearest import squared_distance
from pixclust.errors import OptionError
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, cast, load, store, total
from pixclust.summary.points import Points

STARTS = ("split", "k-means++", "random")

#: The name of a start, or (K, bands) centers. Methods hold centers as tuples, so that they stay hashable.
Init = str | tuple[tuple[float, ...], ...]

#: What users may pass for one. Centers of one band may be a flat list.
InitLike = Literal["split", "k-means++", "random"] | Sequence[Sequence[float]] | Sequence[float] | np.ndarray

#: A cluster's principal axis is estimated from about this many of its points. More do not lower the error.
_PROBES = 32

#: The splitting kernel returns to Python after this much work, so that Ctrl-C is heard.
_VALUES_PER_CALL = 1 << 22


def checked_init(init: object) -> Init:
    """Validate a method's `init`. Centers of one band may come as a flat list."""
    if isinstance(init, str):
        return one_of("init", init, STARTS)
    try:
        centers = np.array(init, float)
    except (TypeError, ValueError):
        centers = np.zeros(0)
    if centers.ndim not in (1, 2) or not centers.size or not np.isfinite(centers).all():
        raise OptionError(f"init must be one of {', '.join(STARTS)}, or finite centers with one row each.")
    return tuple(map(tuple, centers.reshape(len(centers), -1).tolist()))


def start(points: Points, k: int, init: InitLike, seed: int | tuple[int, int]) -> tuple[Points, np.ndarray]:
    """Return the points, perhaps in an order that is faster to search, and local centers to start from."""
    if not isinstance(init, str):
        return points, np.array(init, np.float32)
    k = min(k, len(points))
    if init == "split":
        return _split(points, k)
    random = np.random.default_rng(seed)
    if init == "k-means++":
        return points, _plus_plus(points, k, random)
    return points, points.values[
        random.choice(len(points), k, replace=False, p=points.weights / points.weights.sum())
    ]


def _plus_plus(points: Points, k: int, random: "np.random.Generator") -> np.ndarray:
    """Greedy k-means++: of a few points drawn by their squared distance, keep the one that helps most."""
    distances, running = np.full(len(points), np.inf, np.float32), points.weights.cumsum()
    chosen: list[int] = []
    while len(chosen) < k and running[-1]:
        draws = random.random(2 + int(math.log(k)) if chosen else 1) * running[-1]
        drawn = running.searchsorted(draws, "right")
        chosen.append(_keep_best(points.groups, points.values, points.weights, drawn, distances, running))
    return points.values[chosen]


@kernel
def _keep_best(
    groups: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    drawn: np.ndarray,
    distances: np.ndarray,
    running: np.ndarray,
) -> int:
    """Return the `drawn` point that leaves least error, and update the distances and their running sum."""
    best, least = drawn[0], np.inf
    for point in drawn:
        error = 0.0
        for index in range(len(groups)):
            distance = min(squared_distance(groups[index], values[point]), load(distances, index * LANES))
            error += total(cast(distance, np.float64) * load(weights, index * LANES))
        if error < least:
            best, least = point, error
    for index in range(len(groups)):
        distance = min(squared_distance(groups[index], values[best]), load(distances, index * LANES))
        store(distances, index * LANES, distance)
    error = 0.0
    for point in range(len(weights)):
        error += weights[point] * distances[point]
        running[point] = error
    return best


def _split(points: Points, k: int) -> tuple[Points, np.ndarray]:
    """Cut the cluster with the largest sum of squares across its principal axis, until there are `k`."""
    order = np.arange(len(points), dtype=np.uint32)
    means, work = np.empty((k, points.n_dims)), np.empty((2, points.n_dims))
    spans, squares = np.empty((k, 3), np.int64), np.empty(k)
    count, arrays = 0, (points.values, points.weights, order, means, spans, squares, work)
    while not count or (count < k and squares[:count].max() > 0):
        count = _split_some(*arrays, count, _VALUES_PER_CALL)
    return points.take(order), means[:count].astype(np.float32)


@kernel
def _split_some(
    values: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    means: np.ndarray,
    spans: np.ndarray,
    squares: np.ndarray,
    work: np.ndarray,
    done: int,
    budget: int,
) -> int:
    """Go on from `done` clusters until about `budget` values are cut, and return their new number.

    Cluster c holds the points `order[spans[c, 0] : spans[c, 1]]`; `spans[c, 2]` is its farthest.
    """
    if not done:
        spans[0, 0], spans[0, 1] = 0, len(order)
        squares[0], spans[0, 2] = _describe(values, weights, order, means[0])
    for count in range(max(done, 1), len(means)):
        worst = 0
        for cluster in range(count):
            worst = cluster if squares[cluster] > squares[worst] else worst
        if squares[worst] == 0 or budget <= 0:
            return count
        members = order[spans[worst, 0] : spans[worst, 1]]
        budget -= len(members) * values.shape[1]
        _principal_axis(values, weights, members, means[worst], spans[worst, 2], work[0], work[1])
        middle = spans[worst, 0] + _partition(values, members, means[worst], work[0])
        spans[count, 0], spans[count, 1], spans[worst, 1] = middle, spans[worst, 1], middle
        for cluster in (worst, count):
            members = order[spans[cluster, 0] : spans[cluster, 1]]
            squares[cluster], spans[cluster, 2] = _describe(values, weights, members, means[cluster])
    return len(means)


@kernel
def _describe(
    values: np.ndarray, weights: np.ndarray, members: np.ndarray, mean: np.ndarray
) -> tuple[float, int]:
    """Write the members' mean. Return their sum of squares, and the member that adds most to it."""
    for dim in range(len(mean)):
        weight = moment = 0.0
        first = np.float64(values[members[0], dim])
        for point in members:
            weight += weights[point]
            moment += weights[point] * (values[point, dim] - first)
        mean[dim] = first + moment / weight
    squares, largest, farthest = 0.0, -1.0, 0
    for point in members:
        part = weights[point] * _along(values, point, mean, mean, True)
        squares += part
        if part > largest:
            largest, farthest = part, point
    return squares, farthest


@inline
def _along(values: np.ndarray, point: int, mean: np.ndarray, axis: np.ndarray, itself: bool) -> float:
    """A point's offset from the mean, times `axis` or times itself."""
    product, dim = 0.0, 0
    while dim < len(mean):
        offset = values[point, dim] - mean[dim]
        product += offset * (offset if itself else axis[dim])
        dim += 1
    return product


@inline
def _principal_axis(
    values: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    mean: np.ndarray,
    farthest: int,
    axis: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Power iteration from the direction of the farthest member, which always takes part."""
    for dim in range(len(axis)):
        axis[dim], pull[dim] = values[farthest, dim] - mean[dim], 0
    every = 1 + len(members) // _PROBES
    for _ in range(3):
        for probe in range(-1, len(members) // every):
            point = np.uint32(farthest) if probe < 0 else members[probe * every]
            reach = weights[point] * _along(values, point, mean, axis, False) * (1 if probe < 0 else every)
            dim = 0
            while dim < len(axis):
                pull[dim] += reach * (values[point, dim] - mean[dim])
                dim += 1
        longest = 1e-300
        for dim in range(len(axis)):
            longest = max(longest, abs(pull[dim]))
        for dim in range(len(axis)):
            axis[dim], pull[dim] = pull[dim] / longest, 0


@inline
def _partition(values: np.ndarray, members: np.ndarray, mean: np.ndarray, axis: np.ndarray) -> int:
    """Move the members behind the mean to the front, and return their number, leaving neither side empty."""
    behind = 0
    for index in range(len(members)):
        point = members[index]
        members[index], members[behind] = members[behind], point
        behind += _along(values, point, mean, axis, False) < 0
    return min(max(behind, 1), len(members) - 1)
