"""The densities of Gaussian classes at the lanes of a group, and the labels and memberships that follow."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import squared_distance
from pixclust.cluster.soft import exp2, log2
from pixclust.runtime.kernel import Kernel, in_strips, inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, bitmask, fma, load, splat, store, where

#: Kernels use logarithms to base 2. At z standard deviations, the log2 density falls by (z * _WHITE) ** 2.
_WHITE = math.sqrt(0.5 / math.log(2))

#: A class whose log2 probability is this far below the best gets a membership of 0, which saves work.
_NEGLIGIBLE_BITS = 40

#: Scores stop here, so that a point which is absurdly far from every class still has memberships.
_FARTHEST = 1e37

#: With full covariances in more dimensions than this, a class is given up as soon as no lane can belong to
#: it. That is checked after each run of this many dimensions, an even number.
CHECKED_DIMS = 16


class Gaussians(NamedTuple):
    """Local float32 classes. At x, class k has log2 density `levels[k] - |whiteners[k] (x - means[k])|^2`.

    Attributes:
        whiteners: (K, D, D), of which the lower triangles count; or (K, D, 1), the diagonals.
        sharpness: multiplies the log odds between classes. A huge one makes the memberships 0 or 1.
        write_scores: the kernel that suits the whiteners' width.
    """

    means: np.ndarray
    whiteners: np.ndarray
    levels: np.ndarray
    sharpness: float
    write_scores: Kernel

    @classmethod
    def blank(cls, means: np.ndarray, width: int, sharpness: float = 1.0) -> "Gaussians":
        """Classes whose whiteners, of `width` columns, are all ones, and whose levels are 0."""
        whiteners, levels = np.ones((*means.shape, width), np.float32), np.zeros(len(means), np.float32)
        return cls(means, whiteners, levels, sharpness, _high_scores if width > CHECKED_DIMS else _all_scores)

    @classmethod
    def of(cls, weights: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> "Gaussians":
        """`spreads` holds covariances in either shape of `whiteners`, and may be overwritten."""
        gaussians = cls.blank(means, spreads.shape[2])
        whiten(np.ascontiguousarray(weights, float), np.ascontiguousarray(spreads, float), gaussians)
        return gaussians

    @property
    def most_probable(self) -> Kernel:
        """The classifier: each lane's class (the first, of equal ones) and squared distance to its mean."""
        return _best_of_high_scores if self.whiteners.shape[2] > CHECKED_DIMS else _best_of_all_scores


@kernel
def whiten(weights: np.ndarray, spreads: np.ndarray, gaussians: Gaussians) -> None:
    """Set the whiteners and levels. This overwrites `spreads`."""
    for which in range(len(weights)):
        peak = whiten_one(spreads[which], gaussians.whiteners[which])
        gaussians.levels[which] = np.log2(max(weights[which], 1e-300)) + peak


@kernel
def whiten_one(spread: np.ndarray, whitener: np.ndarray) -> float:
    """Invert the Cholesky factor, and return the log2 density at the mean.

    Elimination overwrites `spread`: left of the pivot, a row holds what was done to it.
    """
    n_dims, width = spread.shape
    peak = 0.0
    for dim in range(n_dims):
        own, top = min(dim, width - 1), spread[dim]
        pivot, top[own] = top[own], 1
        peak -= 0.5 * np.log2(2 * np.pi * pivot)
        for row in range(dim + 1, width):
            # Only the lower triangle is kept up to date, so the rest of the pivot's row is in its column.
            top[row], spread[row, dim] = spread[row, dim], 0
            factor = top[row] / pivot
            for column in range(np.uint64(row + 1)):
                spread[row, column] -= factor * top[column]
        scale, column = _WHITE / np.sqrt(pivot), 0
        while column < width:
            whitener[dim, column] = top[column] * scale if column <= own else 0
            column += 1
    return peak


@in_strips
def _add_squares(
    group: np.ndarray, mean: np.ndarray, whitener: np.ndarray, first: int, last: int, spread: Lanes
) -> Lanes:
    """`spread` plus the squares of the whitened coordinates from `first` to before `last`.

    Two rows of the whitener share each load, and do not wait for each other's sums.
    """
    for dim in range(first, last, 2):
        below = min(dim + 1, last - 1)
        upper = lower = splat(np.float32(0))
        for other in range(np.uint64(below + 1)):
            gap = load(group, other) - mean[other]
            upper, lower = fma(gap, whitener[dim, other], upper), fma(gap, whitener[below, other], lower)
        spread = fma(upper, upper, spread)
        spread = fma(lower, lower, spread) if below > dim else spread
    return spread


@inline
def _score(group: np.ndarray, gaussians: Gaussians, which: int) -> tuple[Lanes, Lanes]:
    """Each lane's log2 density in one class, prior included, and its squared distance to the mean."""
    mean, whitener = gaussians.means[which], gaussians.whiteners[which]
    spread = distance = splat(np.float32(0))
    if whitener.shape[1] == 3:  # Colors are much faster without loops.
        x, y, z = load(group, 0) - mean[0], load(group, 1) - mean[1], load(group, 2) - mean[2]
        u, v = x * whitener[0, 0], fma(x, whitener[1, 0], y * whitener[1, 1])
        w = fma(y, whitener[2, 1], fma(x, whitener[2, 0], z * whitener[2, 2]))
        spread, distance = fma(w, w, fma(v, v, u * u)), fma(z, z, fma(y, y, x * x))
    elif whitener.shape[1] == 1:
        for dim in range(len(mean)):
            gap = load(group, dim) - mean[dim]
            white = gap * whitener[dim, 0]
            spread, distance = fma(white, white, spread), fma(gap, gap, distance)
    else:
        spread = _add_squares(group, mean, whitener, 0, len(mean), spread)
        distance = squared_distance(group, mean)
    return gaussians.levels[which] - min(spread, _FARTHEST), distance


@inline
def _score_above(group: np.ndarray, gaussians: Gaussians, which: int, bar: Lanes) -> Lanes:
    """The log2 densities of `_score`; or, if all are below `bar`, any numbers that are too."""
    mean, whitener = gaussians.means[which], gaussians.whiteners[which]
    score = spread = splat(np.float32(0))
    for first in range(0, len(mean), CHECKED_DIMS):
        spread = _add_squares(group, mean, whitener, first, min(first + CHECKED_DIMS, len(mean)), spread)
        score = gaussians.levels[which] - min(spread, _FARTHEST)
        if not bitmask(score >= bar):
            break
    return score


@in_strips
def _nearest_mean(group: np.ndarray, means: np.ndarray) -> Lanes:
    label, least = splat(np.int32(0)), splat(np.float32(np.inf))
    for which in range(len(means)):
        distance = squared_distance(group, means[which])
        label, least = where(distance < least, which, label), min(distance, least)
    return label


@inline
def _class_at(turn: int, k: int, guesses: Lanes) -> int:
    """The class to score at one of 2K turns, or -1.

    The first K turns take the classes that some lane guessed. Their high scores rule out the rest early.
    """
    return turn % k if (bitmask(guesses == turn % k) != 0) == (turn < k) else -1


@inline
def _best_of_high_scores(group: np.ndarray, gaussians: Gaussians) -> tuple[Lanes, Lanes]:
    k = len(gaussians.levels)
    label, best, reach = splat(np.int32(0)), splat(np.float32(-np.inf)), splat(np.float32(0))
    guesses = _nearest_mean(group, gaussians.means)
    for turn in range(2 * k):
        which = _class_at(turn, k, guesses)
        if which >= 0:
            score = _score_above(group, gaussians, which, best)
            better = (score > best) | ((score == best) & (label > which))
            distance = squared_distance(group, gaussians.means[which])
            label, best, reach = where(better, which, label), max(score, best), where(better, distance, reach)
    return label, reach


@in_strips
def _best_of_all_scores(group: np.ndarray, gaussians: Gaussians) -> tuple[Lanes, Lanes]:
    label, best, reach = splat(np.int32(0)), splat(np.float32(-np.inf)), splat(np.float32(0))
    for which in range(len(gaussians.levels)):
        score, distance = _score(group, gaussians, which)
        better = score > best
        label, best, reach = where(better, which, label), max(score, best), where(better, distance, reach)
    return label, reach


@inline
def posteriors(group: np.ndarray, gaussians: Gaussians, shares: np.ndarray) -> Lanes:
    """Write the (K, LANES) memberships, and return each lane's log2 density in the mixture."""
    best = gaussians.write_scores((group, shares), gaussians)
    return _to_shares(shares, best, gaussians.sharpness)


@inline
def _high_scores(groups: tuple[np.ndarray, np.ndarray], gaussians: Gaussians) -> Lanes:
    """`_all_scores`, except that a negligible score may be replaced by another."""
    group, scores = groups
    best, guesses = splat(np.float32(-np.inf)), _nearest_mean(group, gaussians.means)
    for turn in range(2 * len(scores)):
        which = _class_at(turn, len(scores), guesses)
        if which >= 0:
            store(scores, which, _score_above(group, gaussians, which, best - _NEGLIGIBLE_BITS))
            best = max(load(scores, which), best)
    return best


@in_strips
def _all_scores(groups: tuple[np.ndarray, np.ndarray], gaussians: Gaussians) -> Lanes:
    """Write a group's (K, LANES) log2 densities, and return each lane's highest."""
    group, scores = groups
    best = splat(np.float32(-np.inf))
    for which in range(len(scores)):
        score = _score(group, gaussians, which)[0]
        store(scores, which, score)
        best = max(score, best)
    return best


@in_strips
def _to_shares(shares: np.ndarray, best: Lanes, sharpness: float) -> Lanes:
    """Turn scores into memberships, and return the log2 of the sum of their densities."""
    whole = splat(np.float32(0))
    for which in range(len(shares)):
        odds = (load(shares, which) - best) * sharpness
        share = where(odds > -_NEGLIGIBLE_BITS, exp2(odds), 0)
        store(shares, which, share)
        whole += share
    scale = 1 / whole
    for which in range(len(shares)):
        store(shares, which, load(shares, which) * scale)
    return best + log2(whole)


@kernel
def write_densities(groups: np.ndarray, gaussians: Gaussians, shares: np.ndarray, out: np.ndarray) -> None:
    """Write the natural logarithm of each lane's local density. `shares` is (K, LANES) work space."""
    for index in range(len(groups)):
        store(out, index * LANES, posteriors(groups[index], gaussians, shares) * np.log(2))
