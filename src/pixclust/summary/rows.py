"""A summary of the rows of a table, which unlike pixels may have weights."""

import numpy as np

from pixclust.color.spaces import Space
from pixclust.runtime.hashing import fraction, scramble
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import square
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample

#: The middle of the rows is estimated from this many.
_PROBES = 1024


def summarize_rows(rows: np.ndarray, weights: np.ndarray, size: int | None, seed: int) -> Summary:
    """The distinct (n, D) float rows of positive weight; or about `size` of them, if there are twice as many.

    They are put in an order of their own, so that neither the rows' order nor writing a weight of 3 as three
    rows changes a fit.
    """
    if not weights.all():
        kept = weights > 0
        rows, weights = rows[kept], weights[kept]
    if size and len(rows) > 2 * size:
        spread = np.empty(len(rows))
        _distances(rows, rows[:: 1 + len(rows) // _PROBES].mean(axis=0, dtype=float), spread)
        drawn, weights = draw(weights, spread, size, seed)
        rows = rows.take(drawn, axis=0)
    keys = np.empty(len(rows), np.uint64)
    _hash(rows.view(f"u{rows.itemsize}"), keys)
    order = keys.argsort()
    firsts = np.flatnonzero(np.concatenate([[True], np.diff(keys[order]) != 0]))
    weights, order = np.add.reduceat(weights[order], firsts), order[firsts]
    rows = rows.take(order, axis=0)
    return Summary(Sample(rows, weights, keys[order]), Space.for_pixels("raw", rows))


def draw(weights: np.ndarray, spread: np.ndarray, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of about `size` points, and weights with which they stand for all.

    Half are drawn by weight, and half by weight times `spread`, their squared distance from the middle, so
    that a class which is rare but far is among them.
    """
    per_spread, per_weight = size / 2 / (np.einsum("i,i", weights, spread) or 1), size / 2 / weights.sum()
    drawn, stand_for = np.empty(size + 1, np.int64), np.empty(size + 1)
    count = _draw(weights, spread, float(per_spread), float(per_weight), seed, drawn, stand_for)
    return drawn[:count], stand_for[:count]


@kernel
def _draw(
    weights: np.ndarray,
    spread: np.ndarray,
    per_spread: float,
    per_weight: float,
    seed: int,
    drawn: np.ndarray,
    stand_for: np.ndarray,
) -> int:
    """One draw from each run of chances that sum to 1 spreads the draws evenly. Return their number.

    A point whose chance is 1 is taken apart from the runs: lying across two, it could be missed by both.
    """
    salt = np.int64(scramble(seed + 1))
    count, run, running, place = 0, 0, 0.0, fraction(salt)
    for point in range(len(weights)):
        chance = min((spread[point] * per_spread + per_weight) * weights[point], 1.0)
        times = int(chance == 1)
        running += chance - times
        while place < running:
            run, times = run + 1, times + 1
            place = run + fraction(run ^ salt)
        if times and count < len(drawn):
            drawn[count], stand_for[count] = point, weights[point] * times / chance
            count += 1
    return count


@kernel
def _distances(rows: np.ndarray, middle: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        squares, column = 0.0, 0
        while column < len(middle):
            squares += square(rows[row, column] - middle[column])
            column += 1
        out[row] = min(squares, 1e290)


@kernel
def _hash(bits: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(bits)):
        key = np.uint64(0)
        for column in range(bits.shape[1]):
            key += scramble(scramble(bits[row, column]) + np.uint64(column))
        keys[row] = key
