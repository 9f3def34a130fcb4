"""Lloyd's iteration: assign each point to its nearest center, then move each center to its points' mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import Codebook, nearest_of_first, place
from pixclust.image.blocks import first_bits
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, first_bit, load, square, store, total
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


class Stop(NamedTuple):
    """Stop after `max_iter` iterations, or one that moves no center further than `tol`, or one that lowers
    the error, with the part of it that is `hidden` in the points, by less than the share `gain`."""

    max_iter: int
    gain: float = 0.0
    tol: float = 0.0
    hidden: float = 0.0


class Log(NamedTuple):
    """Room for the (steps, K, dimensions) centers and the errors of a start and of its iterations."""

    centers: np.ndarray
    errors: np.ndarray

    @classmethod
    def of_errors(cls, max_iter: int) -> "Log":
        """A log that keeps no centers."""
        return cls(_NO_CENTERS, np.empty(max_iter + 1))


#: `assign(state, k, part)` gives points to the nearest of the first `k` centers, and returns their error.
Assign = Callable[[State, int, int], float]

#: One call of a kernel makes at most this many iterations, so that Ctrl-C is heard.
_STEPS_PER_CALL = 40

_NO_CENTERS = np.empty((0, 0, 0), np.float32)


class Lloyd:
    """The iteration on some points, from local centers. Distances and errors are local too."""

    def __init__(self, points: Points, centers: np.ndarray) -> None:
        k, n_dims = centers.shape
        n_parts = min(1 + len(points) * min(k, 32) * n_dims // _PART_WORK, len(points.groups), 64)
        self.assigner: Assign = _assign if n_parts == 1 else _assign_in_parallel
        self.state = State(
            points.groups,
            points.values,
            points.weights,
            Codebook.of(centers.copy()),
            np.full(len(points), -1, np.int32),
            np.empty(len(points), np.float32),
            np.zeros((n_parts, k, n_dims + 2)),
        )

    @classmethod
    def of_classes(cls, points: Points, labels: np.ndarray, k: int) -> "Lloyd":
        """The iteration from the means of `k` classes."""
        lloyd = cls(points, np.zeros((k, points.n_dims), np.float32))
        lloyd.state.labels[:], lloyd.state.distances[:] = labels, 1
        _add_all(lloyd.state)
        lloyd.update()
        return lloyd

    @property
    def n_parts(self) -> int:
        return len(self.state.sums)

    @property
    def centers(self) -> np.ndarray:
        return self.state.codebook.rows

    @property
    def class_sizes(self) -> np.ndarray:
        """The number of points in each class."""
        return np.add.reduce(self.state.sums[:, :, -1])

    def room_for(self, k: int) -> State:
        """An unset state of the same points, with room for `k` centers."""
        groups, values, weights, codebook, labels, distances, sums = self.state
        n_dims = values.shape[1]
        rows, packed = (
            np.zeros((k, n_dims), np.float32),
            np.zeros((-(-k // LANES), n_dims, LANES), np.float32),
        )
        room = np.empty_like(labels), np.empty_like(distances), np.empty((len(sums), k, n_dims + 2))
        return State(groups, values, weights, Codebook(rows, packed, codebook.n_dims), *room)

    def move_to(self, centers: np.ndarray) -> None:
        """Put the centers elsewhere. Points that keep their class cost the next assignment less."""
        self.state = self.state._replace(codebook=Codebook.of(centers.copy()))

    def assign(self) -> float:
        """Give each point to its nearest center, and return the weighted sum of squares."""
        return self.settle(0, 0.0)

    def update(self) -> float:
        """Move each center to its points' mean, and return the longest move.

        A center without points moves to the farthest point instead.
        """
        return float(_update(self.state, len(self.centers)))

    def settle(self, max_iter: int, gain: float) -> float:
        """Iterate until the error falls by less than the share `gain`, and return the error."""
        log = Log.of_errors(max_iter)
        return float(log.errors[min(self._iterate(Stop(max_iter, float(gain)), log), max_iter)])

    def descend(self, stop: Stop) -> tuple[list[np.ndarray], list[float], bool]:
        """The centers and the errors at the start and after each iteration, and whether they converged."""
        centers: list[np.ndarray] = []
        errors: list[float] = []
        while True:
            count = min(stop.max_iter - max(len(errors) - 1, 0), _STEPS_PER_CALL)
            log = Log(np.empty((count + 1, *self.centers.shape), np.float32), np.empty(count + 1))
            last = self._iterate(Stop(count, *stop[1:]), log)
            steps = slice(bool(errors), last + 1)
            centers += list(log.centers[steps].copy())
            errors += log.errors[steps].tolist()
            if last <= count or len(errors) > stop.max_iter:
                return centers, errors, last <= count

    def _iterate(self, stop: Stop, log: Log) -> int:
        return int(converge(self.assigner, self.state, len(self.centers), 0, stop, log))


def _assign_in_parallel(state: State, k: int, _: int) -> float:
    def assign_part(part: int) -> float:
        log = Log.of_errors(0)
        converge(_assign, state, k, part, Stop(0), log)
        return log.errors[0]

    return sum(parallel_map(assign_part, range(len(state.sums))))


@kernel
def converge(assign: Assign, state: State, k: int, part: int, stop: Stop, log: Log) -> int:
    """Assign the points, and iterate. Return the last step's number, or one more if it did not converge.

    Each iteration ends with an assignment that leaves none of the first `k` classes empty.
    """
    step, moved, latest = 0, np.inf, np.inf
    while True:
        error = assign(state, k, part)
        if step and 0 < error < latest and _has_empty(state.sums, k):
            _update(state, k)
            moved, latest = np.inf, error
            continue
        log.errors[step], latest = error + stop.hidden, np.inf
        if len(log.centers):
            _copy(state.codebook.rows, log.centers[step])
        gained = log.errors[step - 1] - log.errors[step] if step else -1.0
        if step and (moved <= stop.tol or 0 <= gained < stop.gain * log.errors[step]):
            return step
        step += 1
        if step > stop.max_iter:
            return step
        moved = _update(state, k)


@kernel
def _has_empty(sums: np.ndarray, k: int) -> bool:
    center = 0
    while center < k and over_parts(sums, center, sums.shape[2] - 1):
        center += 1
    return center < k


@kernel
def _copy(centers: np.ndarray, out: np.ndarray) -> None:
    for center in range(len(out)):
        dim = 0
        while dim < out.shape[1]:
            out[center, dim] = centers[center, dim]
            dim += 1


@inline
def _assign(state: State, k: int, part: int) -> float:
    n_groups, n_dims = len(state.groups), state.codebook.n_dims
    sums = state.sums[part]
    error = 0.0
    for index in range(n_groups * part // len(state.sums), n_groups * (part + 1) // len(state.sums)):
        start = index * LANES
        label, distance = nearest_of_first(state.groups[index], state.codebook, k)
        store(state.distances, start, distance)
        error += total(cast(distance, np.float64) * load(state.weights, start))
        old = load(state.labels, start)
        store(state.labels, start, label)
        moved = bitmask(label != old) & first_bits(len(state.labels) - start)
        while moved:
            lane = first_bit(moved)
            moved &= moved - 1
            point = np.uint64(start + lane)
            add_point(sums, np.uint32(state.labels[point]), state.values, point, state.weights[point], n_dims)
            if old[lane] >= 0:
                add_point(sums, np.uint32(old[lane]), state.values, point, -state.weights[point], n_dims)
    return error


@kernel
def _add_all(state: State) -> None:
    for point in range(len(state.labels)):
        own, weight = np.uint32(state.labels[point]), state.weights[point]
        add_point(state.sums[0], own, state.values, np.uint64(point), weight, state.codebook.n_dims)


@inline
def add_point(
    sums: np.ndarray, center: int | np.integer, values: np.ndarray, point: int, weight: float, n_dims: int
) -> None:
    """Add a point to a center's sums; with a negative weight, take it out."""
    for dim in range(np.uint64(n_dims)):
        sums[center, dim] += weight * values[point, dim]
    sums[center, n_dims] += weight
    sums[center, n_dims + 1] += 1 if weight > 0 else -1


@kernel
def _update(state: State, k: int) -> float:
    centers, sums = state.codebook.rows, state.sums
    n_dims = centers.shape[1]
    longest = 0.0
    for center in range(k):
        weight = over_parts(sums, center, n_dims)
        empty = over_parts(sums, center, n_dims + 1) == 0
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
                state.values[farthest, dim] if empty else np.float32(over_parts(sums, center, dim) / weight)
            )
            moved += square(np.float64(mean) - centers[center, dim])
            place(state.codebook, center, dim, mean)
        longest = max(longest, moved)
    return np.sqrt(longest)


@inline
def over_parts(sums: np.ndarray, center: int, column: int) -> float:
    """One of a center's `State.sums`, over all the parts."""
    result, part = 0.0, 0
    while part < len(sums):
        result += sums[part, center, column]
        part += 1
    return result
