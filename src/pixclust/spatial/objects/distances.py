"""The exact Euclidean distance transform of Felzenszwalb and Huttenlocher (2012), one axis at a time."""

import math

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, first_bit, load, splat, store, where
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.components import STEP_PIXELS


def distances(inside: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """float32: the distance from each pixel to the nearest that is not `inside`, or infinity if all are."""
    squares, flags = np.empty(inside.shape, np.float32), np.ascontiguousarray(inside).view(np.uint8)
    _sweep(flags.reshape(len(flags), -1), np.float32(spacing[0]), squares.reshape(len(flags), -1))
    for axis in range(1, inside.ndim):
        lines = squares.reshape(math.prod(inside.shape[:axis]), inside.shape[axis], -1)
        _spread_along(lines, float(spacing[axis]) ** 2)
    return np.sqrt(squares, out=squares)


def _spread_along(squares: np.ndarray, weight: float) -> None:
    length = squares.shape[1]
    n_lines, step = squares.size // length, max(1, STEP_PIXELS // length)
    parallel_map(
        lambda first: _spread(squares, weight, first, min(first + step, n_lines), np.empty((3, length + 1))),
        range(0, n_lines, step),
    )


@kernel
def _sweep(inside: np.ndarray, step: float, squares: np.ndarray) -> None:
    """The squared distances within each column, by one pass down and one up."""
    height, width = inside.shape
    for y in range(height):
        for x in range(0, width, LANES):
            above = load(squares[y - 1], x) if y else splat(np.float32(np.inf))
            store(squares[y], x, where(load(inside[y], x) != 0, above + step, 0))
    for y in range(height - 1, -1, -1):
        for x in range(0, width, LANES):
            if y:
                store(squares[y - 1], x, min(load(squares[y - 1], x), load(squares[y], x) + step))
            store(squares[y], x, load(squares[y], x) * load(squares[y], x))


@kernel
def _spread(squares: np.ndarray, weight: float, first: int, stop: int, work: np.ndarray) -> None:
    """Lower each value of these lines to the least of `other + weight * offset ** 2` along its line."""
    flat, length, stride = squares.reshape(-1), squares.shape[1], squares.shape[2]
    for line in range(first, stop):
        origin, start = line // stride * length * stride + line % stride, 0
        while start < length:
            if stride == 1 and flat[origin + start] == 0:
                start += first_bit(bitmask(load(flat, origin + start) > 0))
                continue
            # Nothing beyond a zero is nearer than that zero, so each run between zeros is done by itself.
            end = start
            while end < length and flat[np.uint64(origin + end * stride)] > 0:
                end += 1
            if end > start:
                _lower_envelope(flat, origin, stride, max(start - 1, 0), min(end + 1, length), weight, work)
            start = end + 1


@kernel
def _lower_envelope(
    flat: np.ndarray, origin: int, stride: int, start: int, stop: int, weight: float, work: np.ndarray
) -> None:
    # The parabolas that are lowest somewhere: each one's position, its height, and where it takes over.
    places, heights, starts = work[0], work[1], work[2]
    count = 0
    for at in range(start, stop):
        height, crossing = np.float64(flat[origin + at * stride]), -np.inf
        if height == np.inf:
            continue
        while count:
            last = places[count - 1]
            crossing = ((height - heights[count - 1]) / (weight * (at - last)) + at + last) / 2
            if crossing > starts[count - 1]:
                break
            count -= 1
        places[count], heights[count], starts[count] = at, height, crossing
        count += 1
    starts[count], lowest = np.inf, 0
    for at in range(start, stop if count else start):
        while starts[lowest + 1] < at:
            lowest += 1
        flat[origin + at * stride] = heights[lowest] + weight * (at - places[lowest]) ** 2
