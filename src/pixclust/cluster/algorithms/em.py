"""Expectation and maximization for a mixture of Gaussians, and the merging of its classes."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.cluster.algorithms.densities import CHECKED_DIMS, Gaussians, posteriors, whiten, whiten_one
from pixclust.cluster.soft import CALL_WORK, sweep
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, first_bit, load, splat, square, store, total
from pixclust.summary.points import Points

#: The least standard deviation of a class, as a fraction of its length or of the data's spread. Float32
#: cannot follow a thinner one.
THINNEST = 1e-5

#: In many dimensions, the points that a class has a share in are gathered from this many groups at a time,
#: and the moments are summed over those alone.
_BATCH = 32

#: Their products are taken with this many dimensions at a time, whose 16 KiB stay in the nearest cache.
_CACHED_DIMS = 32


class Classes(NamedTuple):
    """Local parameters. `spreads` is (K, D, D), or (K, D, 1) for covariances that are diagonal."""

    weights: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


class _Rules(NamedTuple):
    """What the M step needs besides the sums: the points' total weight, and the limits on covariances."""

    weight: float
    floor: np.ndarray
    is_tied: bool
    is_spherical: bool


class _Room(NamedTuple):
    """Work space: a batch's memberships, and some points' offsets from a mean and their weights in it."""

    shares: np.ndarray
    gaps: np.ndarray
    masses: np.ndarray


def spread_width(points: Points, covariance: str) -> int:
    """The number of columns in which a class's covariance is held."""
    return points.n_dims if covariance in ("full", "tied") else 1


class EM:
    """The iteration on some points. `floor` is the (D,) local variance that is added to every class."""

    def __init__(self, points: Points, covariance: str, floor: np.ndarray) -> None:
        self.points, self.covariance = points, covariance
        self.count = float(points.weights.sum())
        self.width = spread_width(points, covariance)
        self._rules = _Rules(self.count, floor, covariance == "tied", covariance == "spherical")
        self._batch = _BATCH if self.width > CHECKED_DIMS else 1

    def around(self, means: np.ndarray) -> Classes:
        """Classes with these means, and the weights and covariances of the points nearest to each."""
        return self._step(Gaussians.blank(means, 1, sharpness=1e38))[0]._replace(means=means)

    def improved(self, classes: Classes) -> tuple[Classes, float]:
        """One iteration: the next classes, and the mean log-likelihood of these."""
        return self._step(Gaussians.of(classes.weights, classes.means, classes.spreads.copy()))

    def settle(self, classes: Classes, max_iter: int, tol: float) -> Classes:
        """The classes after iterating until the mean log-likelihood gains no more than `tol`."""
        points, (k, n_dims) = self.points, classes.means.shape
        if len(points) * self._work(k) <= CALL_WORK:
            classes = Classes(*(each.copy() for each in classes))
            gaussians = Gaussians.blank(classes.means, self.width)
            sums, room = np.empty((k, n_dims, self.width + 2)), self._room(k)
            _settle(points.groups, points.weights, self._rules, classes, gaussians, room, sums, max_iter, tol)
            return classes
        before = -math.inf
        for _ in range(max_iter):
            classes, likelihood = self.improved(classes)
            if likelihood - before <= tol:
                break
            before = likelihood
        return classes

    def _step(self, gaussians: Gaussians) -> tuple[Classes, float]:
        k, n_dims = gaussians.means.shape

        def add(groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> float:
            return float(_add_moments(groups, weights, gaussians, self._room(k), sums))

        sums, likelihood = sweep(self.points, self._work(k), (k, n_dims, self.width + 2), add, self._batch)
        classes = Classes(np.empty(k), gaussians.means.copy(), np.empty((k, n_dims, self.width)))
        _maximize(sums, self._rules, classes)
        return classes, likelihood / self.count

    def _work(self, k: int) -> int:
        return k * (self.points.n_dims * self.width + 16)

    def _room(self, k: int) -> _Room:
        shares = np.empty((self._batch, k, LANES), np.float32)
        # The rows start on a cache line of 64 bytes, as loading a vector from two takes twice as long.
        flat = np.zeros((self.points.n_dims + 2) * LANES)
        rows = flat[-flat.ctypes.data % 64 // 8 :][: len(flat) - LANES].reshape(-1, LANES)
        return _Room(shares, rows[:-1], rows[-1])


@kernel
def _settle(
    groups: np.ndarray,
    weights: np.ndarray,
    rules: _Rules,
    classes: Classes,
    gaussians: Gaussians,
    room: _Room,
    sums: np.ndarray,
    max_iter: int,
    tol: float,
) -> None:
    """Improve `classes` in place. The `gaussians` share their means."""
    before = -np.inf
    for _ in range(max_iter):
        whiten(classes.weights, classes.spreads, gaussians)
        sums.fill(0)
        likelihood = _add_moments(groups, weights, gaussians, room, sums) / rules.weight
        _maximize(sums, rules, classes)
        if likelihood - before <= tol:
            break
        before = likelihood


@kernel
def _add_moments(
    groups: np.ndarray, weights: np.ndarray, gaussians: Gaussians, room: _Room, sums: np.ndarray
) -> float:
    """The E step. Return the points' log-likelihood.

    Each class's rows of `sums` hold its second moments about its mean (a lower triangle, or just the
    diagonal), then its first moments, and at [0, -1] its weight. They are float64, since bands may be all but
    dependent.
    """
    bits = 0.0
    for first in range(0, len(groups), len(room.shares)):
        batch, theirs = groups[first : first + len(room.shares)], weights[first * LANES :]
        for index in range(len(batch)):
            densities = posteriors(batch[index], gaussians, room.shares[index])
            bits += total(cast(densities, np.float64) * load(theirs, index * LANES))
        for which in range(len(sums)):
            mean = gaussians.means[which]
            if len(room.shares) > 1:
                _add_gathered(batch, theirs, which, mean, room, sums[which])
            elif bitmask(load(room.shares[0], which) > 0):
                store(room.masses, 0, cast(load(room.shares[0], which), np.float64) * load(theirs, 0))
                for dim in range(len(mean)):
                    store(room.gaps, dim, cast(load(batch[0], dim), np.float64) - mean[dim])
                _add_products(room, sums[which])
    return bits * np.log(2)


@inline
def _add_gathered(
    batch: np.ndarray, weights: np.ndarray, which: int, mean: np.ndarray, room: _Room, sums: np.ndarray
) -> None:
    count = 0
    for index in range(len(batch)):
        lanes = bitmask((load(room.shares[index], which) > 0) & (load(weights, index * LANES) > 0))
        while lanes:
            lane = first_bit(lanes)
            lanes &= lanes - 1
            if not count:
                store(room.masses, 0, splat(0.0))
            room.masses[count] = room.shares[index, which, lane] * weights[index * LANES + lane]
            for dim in range(len(mean)):
                room.gaps[dim, count] = np.float64(batch[index, dim, lane]) - mean[dim]
            count = (count + 1) % LANES
            if not count:
                _add_products(room, sums)
    if count:
        _add_products(room, sums)


@kernel
def _add_products(room: _Room, sums: np.ndarray) -> None:
    """Add the moments of the points in the room to one class's sums."""
    gaps, width = room.gaps, sums.shape[1] - 2
    sums[0, width + 1] += total(load(room.masses, 0))
    for first in range(0, width, _CACHED_DIMS):
        for dim in range(first, len(gaps)):
            pull, own = load(room.masses, 0) * load(gaps, dim), min(dim, width - 1)
            if not first:
                sums[dim, width] += total(pull)
            for column in range(first, min(own + 1, first + _CACHED_DIMS)):
                sums[dim, column] += total(pull * load(gaps, dim - own + column))


@kernel
def _maximize(sums: np.ndarray, rules: _Rules, classes: Classes) -> None:
    """Make `classes` the most likely, given sums about their means. One that has no points stays in place."""
    weights, means, spreads = classes
    k, n_dims, width = spreads.shape
    for which in range(k):
        own = sums[which]
        weights[which], scale = own[0, width + 1] / rules.weight, 1 / (own[0, width + 1] + 1e-300)
        for dim in range(n_dims):
            last = min(dim, width - 1)
            own[dim, width] *= scale
            means[which, dim] += own[dim, width]
            for column in range(last + 1):
                shifts = own[dim, width] * own[dim - last + column, width]
                spreads[which, dim, column] = own[dim, column] * scale - shifts
    for dim in range(n_dims if rules.is_tied else 0):
        for column in range(dim + 1):
            pooled = 0.0
            for which in range(k):
                pooled += weights[which] * spreads[which, dim, column]
            spreads[:, dim, column] = pooled
    for dim in range(n_dims):
        last, largest = min(dim, width - 1), 0.0
        for which in range(k if rules.is_tied else 0):
            largest = max(largest, square(sums[which, dim, width]))
        for which in range(k):
            # Rounding is in proportion to the moments about the old means, which may be far from the new.
            moment = spreads[which, dim, last] + max(largest, square(sums[which, dim, width]))
            spreads[which, dim, last] += rules.floor[dim] + square(THINNEST) * moment
            for column in range(last):
                spreads[which, column, dim] = spreads[which, dim, column]
    for which in range(k if rules.is_spherical else 0):
        spreads[which].fill(spreads[which].mean())


def merged(classes: Classes, k: int) -> Classes:
    """Merge the two classes that lose the least likelihood by it (Runnalls' bound), until `k` are left."""
    weights, means, spreads = classes = Classes(*(each.copy() for each in classes))
    _merge(classes, k, np.empty(len(weights)), np.empty_like(spreads[0]), np.empty_like(spreads[0], "f4"))
    return Classes(weights[:k], means[:k], spreads[:k])


@kernel
def _merge(classes: Classes, k: int, peaks: np.ndarray, spread: np.ndarray, whitener: np.ndarray) -> None:
    weights = classes.weights
    for last in range(len(weights) - 1, k - 1, -1):
        for one in range(last + 1):
            _join(classes, one, one, 1.0, spread)
            peaks[one] = weights[one] * whiten_one(spread, whitener)
        least, gone, kept, kept_share = np.inf, 1, 0, 1.0
        for one in range(last + 1):
            for other in range(one):
                joint = weights[one] + weights[other]
                share = weights[other] / (joint + 1e-300)
                _join(classes, other, one, share, spread)
                loss = peaks[one] + peaks[other] - joint * whiten_one(spread, whitener)
                if loss < least:
                    least, gone, kept, kept_share = loss, one, other, share
        _replace(classes, kept, gone, kept_share, weights[kept] + weights[gone])
        _replace(classes, gone, last, 0.0, weights[last])


@kernel
def _join(classes: Classes, one: int, other: int, share: float, out: np.ndarray) -> None:
    """Write the covariance of a mixture of two classes, in which the first has this share."""
    _, means, spreads = classes
    n_dims, width = out.shape
    for dim in range(n_dims):
        for column in range(width):
            across = dim if width == 1 else column
            gap = np.float64(means[one, dim] - means[other, dim])
            between = gap * (means[one, across] - means[other, across])
            theirs = spreads[other, dim, column] + share * between
            out[dim, column] = share * spreads[one, dim, column] + (1 - share) * theirs


@inline
def _replace(classes: Classes, one: int, other: int, share: float, weight: float) -> None:
    """Make a class the mixture of itself, with this share, and another."""
    weights, means, spreads = classes
    _join(classes, one, other, share, spreads[one])
    weights[one] = weight
    for dim in range(means.shape[1]):
        means[one, dim] = share * means[one, dim] + (1 - share) * means[other, dim]
