"""Lloyd's iteration: assign each point to its nearest center, then move each center to its points' mean."""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import Codebook, nearest, place
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, first_bit, lane_numbers, load, square, store, total
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Points

#: The multiplications in one thread's part of the points: enough to be worth waking it. The parts do not
#: depend on the number of threads, so neither do the sums.
_PART_WORK = 1 << 23


class State(NamedTuple):
    """Points and where they belong.

    Attributes:
        labels, distances: each point's center (-1 before the first assignment) and squared distance to it.
        sums: (parts, K, dimensions + 2): for each part of the points and each center, the weighted sum of its
            points, their weight and their number. Only points that change their center change these.
    """

    groups: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    codebook: Codebook
    labels: np.ndarray
    distances: np.ndarray
    sums: np.ndarray


class Lloyd:
    """The iteration on some points, from local centers. Distances and errors are local too."""

    def __init__(self, points: Points, centers: np.ndarray) -> None:
        k, n_dims = centers.shape
        self.n_parts = min(1 + len(points) * min(k, 32) * n_dims // _PART_WORK, len(points.groups), 64)
        self.state = State(
            points.groups,
            points.values,
            points.weights,
            Codebook.of(centers.copy()),
            np.full(len(points), -1, np.int32),
            np.empty(len(points), np.float32),
            np.zeros((self.n_parts, k, n_dims + 2)),
        )

    @property
    def centers(self) -> np.ndarray:
        return self.state.codebook.rows

    @property
    def class_weights(self) -> np.ndarray:
        return self.state.sums[:, :, -2].sum(axis=0)

    @property
    def class_sizes(self) -> np.ndarray:
        """The number of points in each class."""
        return self.state.sums[:, :, -1].sum(axis=0)

    def has_empty(self) -> bool:
        return not self.class_sizes.all()

    def move_to(self, centers: np.ndarray) -> None:
        self.state = self.state._replace(codebook=Codebook.of(centers))

    def assign(self) -> float:
        """Give each point to its nearest center, and return the weighted sum of squares."""
        if self.n_parts == 1:
            return float(_settle(self.state, 0, 0, 0.0))
        return sum(parallel_map(lambda part: _settle(self.state, part, 0, 0.0), range(self.n_parts)))

    def update(self) -> float:
        """Move each center to its points' mean, and return the longest move.

        A center without points moves to the farthest point instead.
        """
        return float(_update(self.state))

    def settle(self, max_iter: int, gain: float) -> float:
        """Iterate until the error falls by no more than the share `gain`, and return the error."""
        if self.n_parts == 1:
            return float(_settle(self.state, 0, max_iter, gain))
        error = self.assign()
        for _ in range(max_iter):
            self.update()
            before, error = error, self.assign()
            if before - error <= gain * error:
                break
        return error


@kernel
def _settle(state: State, part: int, max_iter: int, gain: float) -> float:
    """Assign one part of the points. If that is all of them, `max_iter` iterations may follow."""
    before = np.inf
    while True:
        error = _assign(state, part)
        if max_iter == 0 or before - error <= gain * error:
            return error
        _update(state)
        before = error
        max_iter -= 1


@inline
def _assign(state: State, part: int) -> float:
    n_groups, n_dims, _ = state.groups.shape
    sums = state.sums[part]
    error = 0.0
    for index in range(n_groups * part // len(state.sums), n_groups * (part + 1) // len(state.sums)):
        start = index * LANES
        label, distance = nearest(state.groups[index], state.codebook)
        store(state.distances, start, distance)
        error += total(cast(distance, np.float64) * load(state.weights, start))
        old = load(state.labels, start)
        store(state.labels, start, label)
        moved = bitmask((label != old) & (lane_numbers() < min(LANES, len(state.labels) - start)))
        while moved:
            lane = first_bit(moved)
            moved &= moved - 1
            point = np.uint64(start + lane)
            add_point(sums, np.uint32(state.labels[point]), state.values, point, state.weights[point], n_dims)
            if old[lane] >= 0:
                add_point(sums, np.uint32(old[lane]), state.values, point, -state.weights[point], n_dims)
    return error


@inline
def add_point(
    sums: np.ndarray, center: int | np.integer, values: np.ndarray, point: int, weight: float, n_dims: int
) -> None:
    """Add a point to a center's sums; with a negative weight, take it out."""
    dim = 0
    while dim < n_dims:
        sums[center, dim] += weight * values[point, dim]
        dim += 1
    sums[center, n_dims] += weight
    sums[center, n_dims + 1] += 1 if weight > 0 else -1


@kernel
def _update(state: State) -> float:
    centers, sums = state.codebook.rows, state.sums
    k, n_dims = centers.shape
    longest = 0.0
    for center in range(k):
        weight = _over_parts(sums, center, n_dims)
        empty = _over_parts(sums, center, n_dims + 1) == 0
        farthest = 0
        if empty:
            for point in range(len(state.distances)):
                farthest = point if state.distances[point] > state.distances[farthest] else farthest
            if state.distances[farthest] == 0:
                continue
            state.distances[farthest] = 0
            for part in range(len(sums)):
                for column in range(n_dims + 1):
                    sums[part, center, column] = 0  # rounding may have left a trace of the points it had
        moved = 0.0
        for dim in range(n_dims):
            mean = (
                state.values[farthest, dim] if empty else np.float32(_over_parts(sums, center, dim) / weight)
            )
            moved += square(np.float64(mean) - centers[center, dim])
            place(state.codebook, center, dim, mean)
        longest = max(longest, moved)
    return np.sqrt(longest)


@inline
def _over_parts(sums: np.ndarray, center: int, column: int) -> float:
    result, part = 0.0, 0
    while part < len(sums):
        result += sums[part, center, column]
        part += 1
    return result
