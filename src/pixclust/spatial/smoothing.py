"""Neighbors vote on each pixel's class: blur every class's memberships, and take the largest.

The work goes tile by tile and visits only the classes near each tile, so it hardly grows with K. A pixel's
votes are always added in the same order, and absent ones are exactly 0, so no tile or window changes it.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    fma,
    lane_numbers,
    load,
    splat,
    store,
    take,
    where,
)

#: The Gaussian is cut off at this many sigmas, where it has fallen to 1%.
_SIGMAS = 3

#: The least length of a tile along a blurred axis.
_TILE_SIDE = 32
#: The same in units of the blur's radius, so that little of the margin is computed twice.
_REACHES_PER_TILE = 6

#: One kernel call makes about this many operations on lanes at worst, so that Ctrl-C is heard.
_STEP_WORK = 1 << 25

_HARD = np.zeros(0, np.float32)


class _Votes(NamedTuple):
    """(planes, rows, columns) labels with nodata on either side, and flat memberships if they are soft."""

    labels: np.ndarray
    memberships: np.ndarray
    nodata: int
    weights: tuple[np.ndarray, np.ndarray, np.ndarray]


class _Work(NamedTuple):
    """Room for one tile: a flag for each class, a row of votes, and then groups for each plane."""

    present: np.ndarray
    line: np.ndarray
    across: np.ndarray
    down: np.ndarray
    best: np.ndarray
    winners: np.ndarray


def reach(sigmas: Sequence[float]) -> tuple[int, ...]:
    """How many pixels away, along each axis, a vote can come from."""
    return tuple(math.ceil(_SIGMAS * sigma) for sigma in sigmas)


def smoothed(
    labels: np.ndarray, k: int, sigmas: Sequence[float], memberships: np.ndarray | None = None
) -> np.ndarray:
    """The class with the most votes at each pixel, under a Gaussian with one sigma for each axis.

    A pixel votes with its (*shape, K) `memberships`, or wholly for its label. Nodata, the largest value of
    the labels' type, does not vote and stays.
    """
    if labels.ndim > 3:  # Frames of volumes.
        parts = zip(labels, [None] * len(labels) if memberships is None else memberships, strict=True)
        return np.stack([smoothed(part, k, sigmas[1:], shares) for part, shares in parts])
    shape, sigmas = (1, 1, *labels.shape)[-3:], (0, 0, *sigmas)[-3:]
    reaches = [min(far, length - 1) for far, length in zip(reach(sigmas), shape, strict=True)]
    weights: Any = tuple(map(gaussian, sigmas, reaches))
    nodata = int(np.iinfo(labels.dtype).max)
    padded = np.full((*shape[:2], shape[2] + 2 * reaches[2] + 2 * LANES), nodata, labels.dtype)
    padded[..., reaches[2] : reaches[2] + shape[2]] = labels.reshape(shape)
    shares = _HARD if memberships is None else np.ascontiguousarray(memberships, np.float32).reshape(-1)

    sides = [max(_TILE_SIDE, _REACHES_PER_TILE * far) for far in reaches[:2]]
    sides = [min(sides[0], shape[0]) if reaches[0] else 1, min(sides[1], shape[1])]
    wide = [min(side + 2 * far, length) for side, far, length in zip(sides, reaches, shape, strict=False)]
    work = _Work(
        np.empty(k, bool),
        np.empty(2 * reaches[2] + 2 * LANES, np.float32),
        np.empty((wide[1], LANES), np.float32),
        np.empty((sides[1], wide[0], LANES), np.float32),
        np.empty((math.prod(sides), LANES), np.float32),
        np.empty((math.prod(sides), LANES), np.int32),
    )
    votes, out = _Votes(padded, shares, nodata, weights), np.empty(shape, labels.dtype)
    span = LANES * max(1, _STEP_WORK // (k * math.prod(wide) * sum(map(len, weights))))
    for z, y, x in itertools.product(*map(range, (0, 0, 0), shape, (*sides, span))):
        corner = min(z + sides[0], shape[0]), min(y + sides[1], shape[1]), min(x + span, shape[2])
        _vote(votes, (z, y, x), corner, work, out)
    return out.reshape(labels.shape)


def gaussian(sigma: float, far: int) -> np.ndarray:
    """Weights from `-far` to `far`, with 1 in the middle."""
    # One weight at a time, since NumPy's last digit may depend on the length of the array.
    weights = [math.exp(-(min(abs(offset) / sigma, 10) ** 2) / 2) for offset in range(1, far + 1)]
    return np.array([*weights[::-1], 1, *weights], np.float32)


@kernel
def _vote(votes: _Votes, start: tuple, stop: tuple, work: _Work, out: np.ndarray) -> None:
    deep, tall, wide = len(votes.weights[0]) // 2, len(votes.weights[1]) // 2, len(votes.weights[2]) // 2
    front, back = max(0, start[0] - deep), min(out.shape[0], stop[0] + deep)
    top, bottom = max(0, start[1] - tall), min(out.shape[1], stop[1] + tall)
    n_rows, soft = stop[1] - start[1], len(votes.memberships) > 0
    for x in range(start[2], stop[2], LANES):
        work.present[:] = soft
        for z in range(front, front if soft else back):
            for y in range(top, bottom):
                for label in votes.labels[z, y, x : x + LANES + 2 * wide]:
                    if label != votes.nodata:
                        work.present[label] = True
        work.best[:] = -1
        for number in range(len(work.present)):
            if not work.present[number]:
                continue
            for z in range(front, back):
                for y in range(top, bottom):
                    store(work.across, y - top, _across(votes, (z, y, x), number, work, out.shape))
                for y in range(n_rows):
                    blurred = _blur(work.across, bottom - top, start[1] + y - top, votes.weights[1])
                    store(work.down[y], z - front, blurred)
            for z in range(stop[0] - start[0]):
                for y in range(n_rows):
                    blurred = _blur(work.down[y], back - front, start[0] + z - front, votes.weights[0])
                    row = z * n_rows + y
                    better = blurred > load(work.best, row)
                    store(work.best, row, max(blurred, load(work.best, row)))
                    store(work.winners, row, where(better, number, load(work.winners, row)))
        for z in range(start[0], stop[0]):
            for y in range(start[1], stop[1]):
                own = cast(load(votes.labels[z, y], x + wide), np.int32)
                winners = load(work.winners, (z - start[0]) * n_rows + y - start[1])
                store(out[z, y], x, where(own == votes.nodata, own, winners))


@inline
def _across(votes: _Votes, place: tuple, number: int, work: _Work, shape: tuple) -> Lanes:
    """One class's votes, blurred along the row from `place` on."""
    z, y, x = place
    weights, k = votes.weights[2], len(work.present)
    blurred, voters = splat(np.float32(0)), 0
    for offset in range(0, LANES + len(weights) - 1, LANES):
        labels = cast(load(votes.labels[z, y], x + offset), np.int32)
        voting, shares = labels == number, splat(np.float32(1))
        if len(votes.memberships):
            columns = min(max(lane_numbers() + (x + offset - len(weights) // 2), 0), shape[2] - 1)
            shares = take(votes.memberships[(z * shape[1] + y) * shape[2] * k + number :], columns * k)
            voting = labels != votes.nodata
        store(work.line, offset, where(voting, shares, 0))
        voters |= bitmask(voting)
    for tap in range(len(weights) if voters else 0):
        blurred = fma(load(work.line, tap), weights[tap], blurred)
    return blurred


@inline
def _blur(rows: np.ndarray, n_rows: int, row: int, weights: np.ndarray) -> Lanes:
    first = row - len(weights) // 2
    blurred = splat(np.float32(0))
    for source in range(max(0, first), min(n_rows, first + len(weights))):
        blurred = fma(load(rows, source), weights[np.uint64(source - first)], blurred)
    return blurred
