"""A mixture of Gaussians: its parameters, and the kernels that say which class a point belongs to."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np

from pixclust.checks import number, one_of
from pixclust.cluster.algorithms.discriminants import Discriminants, lowest_discriminant
from pixclust.cluster.method import Fit, per_class
from pixclust.cluster.nearest import squared_distance
from pixclust.cluster.soft import exp2, log2, write_memberships
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import Kernel, in_strips, inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, bitmask, fma, load, splat, store, where

Covariance = Literal["full", "diag", "spherical", "tied"]
COVARIANCES = get_args(Covariance)

#: Kernels use logarithms to base 2. At z standard deviations, the log2 density falls by (z * _WHITE) ** 2.
_WHITE = math.sqrt(0.5 / math.log(2))

#: A class whose log2 probability is this far below the best gets a membership of 0, which saves work.
_NEGLIGIBLE_BITS = 40

#: Scores stop here, so that a point which is absurdly far from every class still has memberships.
_FARTHEST = 1e37

#: With full covariances in more dimensions than this, a class is given up as soon as no lane can belong to
#: it. That is checked after each run of this many dimensions, an even number.
CHECKED_DIMS = 16


@dataclass(frozen=True, eq=False)
class Mixture(Fit):
    """Gaussian classes. A point's label is its most probable class.

    Attributes:
        weights: (K,), the prior of each class.
        covariances: (K, D, D), whatever their kind.
        covariance: that kind, one of `COVARIANCES`.
        log_likelihood: of all the fitted pixels, in nats, as the summary estimates it.
        count: the number of those pixels.
    """

    kind: ClassVar[str] = "gmm"

    weights: np.ndarray = per_class()
    covariances: np.ndarray = per_class("D", "D")
    covariance: str = "full"
    log_likelihood: float = 0.0
    count: float = 1.0

    @property
    def means(self) -> np.ndarray:
        """(K, D), the centers."""
        return self.centers

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        k, n_dims = self.centers.shape
        triangle = n_dims * (n_dims + 1) // 2
        spread = {"full": k * triangle, "diag": k * n_dims, "spherical": k, "tied": triangle}
        return spread[self.covariance] + k * n_dims + k - 1

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self.n_parameters * math.log(self.count) - 2 * self.log_likelihood

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    def in_working_space(self, scaling: Scaling) -> Self:
        return replace(
            super().in_working_space(scaling),
            covariances=self.covariances * scaling.unit * scaling.unit,
            log_likelihood=self.log_likelihood - self.count * self.centers.shape[1] * math.log(scaling.unit),
        )

    def gaussians(self, scaling: Scaling) -> "Gaussians":
        """The classes as kernels take them."""
        spreads = self.covariances
        if self.covariance in ("diag", "spherical"):
            spreads = spreads.diagonal(axis1=1, axis2=2)[:, :, None]
        return Gaussians.of(self.weights, scaling.local(self.centers), spreads / scaling.unit / scaling.unit)

    def classifier(self, scaling: Scaling) -> tuple[Kernel, object]:
        gaussians = self.gaussians(scaling)
        are_alike = all((each == each[0]).all() for each in (self.weights, self.covariances))
        if are_alike and self.centers.shape[1] == 3:
            linear = Discriminants.of(gaussians.means, gaussians.whiteners[0])
            if linear is not None:
                return lowest_discriminant, linear
        return most_probable, gaussians

    def memberships(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        gaussians = self.gaussians(scaling)
        write_memberships(groups, posteriors, gaussians, gaussians.whiteners.size, out)

    def log_densities(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        """Write the (n,) float32 natural logarithm of the density at the groups' first n lanes."""
        _write_densities(
            groups, self.gaussians(scaling), np.empty((len(self.weights), LANES), np.float32), out
        )
        out -= self.centers.shape[1] * math.log(scaling.unit)

    def check(self) -> None:
        one_of("its covariance", self.covariance, COVARIANCES)
        number("its log_likelihood", self.log_likelihood, -math.inf)
        number("its count", self.count, above=True)
        if self.weights.min() < 0 or not math.isclose(self.weights.sum(), 1, rel_tol=1e-3):
            raise ValueError("its weights are not shares that sum to 1")
        symmetric = np.allclose(self.covariances, self.covariances.transpose(0, 2, 1), atol=0)
        levels = Gaussians.of(self.weights, self.centers, self.covariances.copy()).levels
        if not symmetric or not np.isfinite(levels).all():
            raise ValueError("its covariances are not symmetric and positive definite")


class Gaussians(NamedTuple):
    """Local float32 classes. At x, class k has log2 density `levels[k] - |whiteners[k] (x - means[k])|^2`.

    Attributes:
        whiteners: (K, D, D), of which the lower triangles count; or (K, D, 1), the diagonals.
        sharpness: multiplies the log odds between classes. A huge one makes the memberships 0 or 1.
    """

    means: np.ndarray
    whiteners: np.ndarray
    levels: np.ndarray
    sharpness: float = 1.0

    @classmethod
    def of(cls, weights: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> "Gaussians":
        """`spreads` holds covariances in either shape of `whiteners`, and may be overwritten."""
        whiteners, levels = np.empty(spreads.shape, np.float32), np.empty(len(means), np.float32)
        weights, spreads = np.ascontiguousarray(weights, float), np.ascontiguousarray(spreads, float)
        gaussians = cls(means, whiteners, levels)
        whiten(weights, spreads, gaussians)
        return gaussians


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
        spread, distance = (
            _add_squares(group, mean, whitener, 0, len(mean), spread),
            squared_distance(group, mean),
        )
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
    """The class to score at one of 2K turns, or -1. Some lane's guess comes first, to set a high bar."""
    return turn % k if (bitmask(guesses == turn % k) != 0) == (turn < k) else -1


@inline
def most_probable(group: np.ndarray, gaussians: Gaussians) -> tuple[Lanes, Lanes]:
    """Each lane's class (the first, of equally probable ones), and its squared distance to that mean."""
    k, _, width = gaussians.whiteners.shape
    if width <= CHECKED_DIMS:
        return _most_probable_of_all(group, gaussians)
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
def _most_probable_of_all(group: np.ndarray, gaussians: Gaussians) -> tuple[Lanes, Lanes]:
    label, best, reach = splat(np.int32(0)), splat(np.float32(-np.inf)), splat(np.float32(0))
    for which in range(len(gaussians.levels)):
        score, distance = _score(group, gaussians, which)
        better = score > best
        label, best, reach = where(better, which, label), max(score, best), where(better, distance, reach)
    return label, reach


@inline
def posteriors(group: np.ndarray, gaussians: Gaussians, shares: np.ndarray) -> Lanes:
    """Write the (K, LANES) memberships, and return each lane's log2 density in the mixture."""
    if gaussians.whiteners.shape[2] <= CHECKED_DIMS:
        best = _write_scores((group, shares), gaussians)
    else:
        best = _write_high_scores(group, gaussians, shares)
    return _to_shares(shares, best, gaussians.sharpness)


@inline
def _write_high_scores(group: np.ndarray, gaussians: Gaussians, scores: np.ndarray) -> Lanes:
    """`_write_scores`, except that a negligible score may be replaced by another."""
    best, guesses = splat(np.float32(-np.inf)), _nearest_mean(group, gaussians.means)
    for turn in range(2 * len(scores)):
        which = _class_at(turn, len(scores), guesses)
        if which >= 0:
            store(scores, which, _score_above(group, gaussians, which, best - _NEGLIGIBLE_BITS))
            best = max(load(scores, which), best)
    return best


@in_strips
def _write_scores(groups: tuple[np.ndarray, np.ndarray], gaussians: Gaussians) -> Lanes:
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
def _write_densities(groups: np.ndarray, gaussians: Gaussians, shares: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(groups)):
        store(out, index * LANES, posteriors(groups[index], gaussians, shares) * np.log(2))
