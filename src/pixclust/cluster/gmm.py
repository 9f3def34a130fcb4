"""A Gaussian mixture, fitted by expectation and maximization (EM)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pixclust.checks import number, one_of, whole_number
from pixclust.cluster.algorithms.gaussians import COVARIANCES, Covariance, Gaussians, Mixture, posteriors
from pixclust.cluster.arranging import by_class, thinned
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Method, Run, Step, iterate
from pixclust.cluster.seeding import InitLike
from pixclust.cluster.soft import distinct_init, sweep
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, load, store, total
from pixclust.summary.points import Points

#: The least standard deviation of a class, as a fraction of its length or of the data's spread. Float32
#: cannot follow a thinner one.
_THINNEST = 1e-5

#: The default `tol` for each dimension, since the log-likelihood is a sum over dimensions.
_TOL_PER_DIM = 1e-4

#: A sample of n pixels for p parameters loses about p / 2n nats of likelihood, so the sample grows with p.
_PIXELS_PER_PARAMETER = 40
#: The sample grows no further than this number of pixels times bands.
_MOST_VALUES = 1 << 22

#: Starts are compared on a subsample of this size, or of `_POINTS_PER_COLUMN` for each column of each
#: covariance if that is more.
_FEW_POINTS = 1024
_POINTS_PER_COLUMN = 32

#: EM cannot move one class across another, so k-means alone often leads to a poor maximum. Two more starts
#: each fit some extra classes, and merge down to K.
_SPARE_CLASSES = (3, 5)
#: Those starts are skipped if an iteration would take more multiplications than this.
_TRIAL_WORK = 1 << 23
#: A trial only has to rank its start, so it stops early.
_TRIAL_ITERATIONS = 32
_TRIAL_TOL = 1e-3

#: In more dimensions than this, sorting the points by class pays: a group can then skip most classes.
_FEW_DIMS = 4

#: A history keeps the covariances of earlier steps only if a step has at most this many of their numbers.
_MOST_KEPT = 1 << 14


@dataclass(frozen=True)
class GMM(Method):
    """A mixture of Gaussians, for classes that are long, tilted, or of unequal size and spread.

    Attributes:
        covariance: "full", "diag" (along the bands), "spherical", or "tied" (one full one for all classes).
        init: the means to start from, as (K, bands) in the image's units; or the name of a start for the
            k-means that finds them. "split" also tries a few other starts, and goes on from the best.
        max_iter: the most iterations.
        tol: stop when an iteration adds no more than this to the mean log-likelihood, in nats. By
            default, 0.0001 for each band.
    """

    fit_type: ClassVar[type[Fit]] = Mixture

    covariance: Covariance = "full"
    init: InitLike = "split"
    max_iter: int = 200
    tol: float | None = None

    def __post_init__(self) -> None:
        one_of("covariance", self.covariance, COVARIANCES)
        object.__setattr__(self, "init", distinct_init(self.init))
        whole_number("max_iter", self.max_iter, 1)
        number("tol", self.tol or 0)

    def sample_size(self, k: int | None, n_dims: int) -> int:
        parameters = (k or 8) * n_dims * (n_dims // 2 + 2 if self.covariance == "full" else 2)
        return max(
            super().sample_size(k, n_dims), min(_PIXELS_PER_PARAMETER * parameters, _MOST_VALUES // n_dims)
        )

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return 0  # a class may be far thinner than any cell that would save time

    def working_objective(self, objective: float, points: Points) -> float:
        return objective - points.weights.sum() * points.n_dims * math.log(points.scaling.unit)

    def fit_local(self, points: Points, k: int, seed: int) -> Run:
        floor, named = variance_floor(points), isinstance(self.init, str)
        size = max(_FEW_POINTS, _POINTS_PER_COLUMN * k * (_width(points, self.covariance) + 1))
        few = thinned(points, size, seed) if named else points
        means = (
            KMeans(self.init).fit_local(few, k, seed).fit.centers
            if named
            else np.array(self.init, np.float32)
        )
        em = _EM(_by_class(points, means), self.covariance, floor)
        trial = em if few is points else _EM(_by_class(few, means), self.covariance, floor)
        classes = trial.around(means)
        if self.init == "split":
            classes = self._best_start(em, trial, classes, seed)
        return em.run(classes, self.max_iter, _TOL_PER_DIM * points.n_dims if self.tol is None else self.tol)

    def _best_start(self, em: "_EM", trial: "_EM", first: "_Classes", seed: int) -> "_Classes":
        """Try `first` and other starts on the trial's few points, and return the best for all the points."""
        few, k = trial.points, len(first.weights)
        work = few.values.size * k * max(em.width, k // 8)
        if work > _TRIAL_WORK or not 1 < k < len(few) - max(_SPARE_CLASSES):
            return first if trial is em else trial.settle(first, _TRIAL_ITERATIONS)
        found = [trial.settle(first, _TRIAL_ITERATIONS)]
        for spare in _SPARE_CLASSES:
            centers = KMeans(refine=False).fit_local(few, k + spare, seed).fit.centers
            classes = trial.settle(trial.around(centers), _TRIAL_ITERATIONS // 4)
            while len(classes.weights) > k:
                classes = _without_one(classes)
            found.append(trial.settle(trial.improved(classes)[0], _TRIAL_ITERATIONS))
        return max(found, key=lambda classes: em.improved(classes)[1])


class _Classes(NamedTuple):
    """Local parameters. `spreads` is (K, D, D), or (K, D, 1) for covariances that are diagonal."""

    weights: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


class _EM:
    """The iteration on some points. `floor` is the (D,) local variance that is added to every class."""

    def __init__(self, points: Points, covariance: str, floor: np.ndarray) -> None:
        self.points, self.covariance, self.floor = points, covariance, floor
        self.count = float(points.weights.sum())
        self.width = _width(points, covariance)

    def around(self, means: np.ndarray) -> _Classes:
        """Classes with these means, and the weights and covariances of the points nearest to each."""
        k, n_dims = means.shape
        nearest = Gaussians(means, np.ones((k, n_dims, 1), np.float32), np.zeros(k, np.float32), 1e38)
        return self.maximize(means, self.expect(nearest)[0])._replace(means=means)

    def expect(self, gaussians: Gaussians) -> tuple[np.ndarray, float]:
        """Return the sums that `_add_moments` describes, and the mean log-likelihood."""
        k, n_dims = gaussians.means.shape

        def add(groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> float:
            shares, gaps = np.empty((k, LANES), np.float32), np.empty((n_dims, LANES))
            return float(_add_moments(groups, weights, gaussians, shares, gaps, sums))

        sums, bits = sweep(self.points, k * (n_dims * self.width + 16), (k, n_dims, self.width + 2), add)
        return sums, bits * math.log(2) / self.count

    def maximize(self, means: np.ndarray, sums: np.ndarray) -> _Classes:
        """The most likely classes, given sums about `means`. One that has no points stays where it is."""
        k, n_dims = means.shape
        weights = sums[:, 0, -1] / self.count
        moments = sums / (sums[:, :1, -1:] + 1e-300)
        shifts = moments[:, :, -2:-1]
        spreads = moments[:, :, :-2] - shifts * (shifts if self.width == 1 else shifts.transpose(0, 2, 1))
        if self.covariance == "tied":
            spreads[:] = (spreads * weights[:, None, None]).sum(axis=0)
        variances = spreads.reshape(k, -1)[:, :: 1 if self.width == 1 else n_dims + 1]
        # Rounding is in proportion to the moments about the old means, which may be far from the new ones.
        squares = variances + shifts[:, :, 0] ** 2
        variances += self.floor + _THINNEST**2 * (
            squares.max(axis=0) if self.covariance == "tied" else squares
        )
        if self.covariance == "spherical":
            variances[:] = variances.mean(axis=1, keepdims=True)
        return _Classes(weights, (means + shifts[:, :, 0]).astype(np.float32), spreads)

    def improved(self, classes: _Classes) -> tuple[_Classes, float]:
        """One iteration: the next classes, and the mean log-likelihood of these."""
        sums, likelihood = self.expect(Gaussians.of(classes.weights, classes.means, classes.spreads.copy()))
        return self.maximize(classes.means, sums), likelihood

    def steps(self, classes: _Classes) -> Iterator[tuple[_Classes, float, float]]:
        """The start and each iteration, with the mean log-likelihood and its gain.

        The floor or rounding can make a step lose a little. It is then not taken, and the steps end.
        """
        before = -math.inf
        while True:
            following, likelihood = self.improved(classes)
            if likelihood < before:
                return
            yield classes, likelihood, likelihood - before
            classes, before = following, likelihood

    def settle(self, classes: _Classes, max_iter: int) -> _Classes:
        """The classes after iterating roughly, without a history."""
        for iteration, (found, _, gain) in enumerate(self.steps(classes)):
            classes = found
            if iteration == max_iter or gain <= _TRIAL_TOL:
                break
        return classes

    def run(self, classes: _Classes, max_iter: int, tol: float) -> Run:
        """Iterate from `classes`, and keep the history."""
        is_small = classes.means.size * self.points.n_dims <= _MOST_KEPT

        def described() -> Iterator[tuple[Fit, float, float]]:
            nonlocal classes
            for classes, likelihood, gain in self.steps(classes):  # noqa: B020
                whole = likelihood * self.count
                yield self._mixture(classes, whole) if is_small else Fit(classes.means), whole, gain

        run = iterate(described(), max_iter, tol)
        *earlier, (_, likelihood) = run.history
        return run._replace(history=(*earlier, Step(self._mixture(classes, likelihood), likelihood)))

    def _mixture(self, classes: _Classes, likelihood: float) -> Mixture:
        covariances = classes.spreads * np.eye(self.points.n_dims) if self.width == 1 else classes.spreads
        return Mixture(classes.means, classes.weights, covariances, self.covariance, likelihood, self.count)


def _width(points: Points, covariance: str) -> int:
    """The number of columns in which a class's covariance is held."""
    return points.n_dims if covariance in ("full", "tied") else 1


def _by_class(points: Points, means: np.ndarray) -> Points:
    return points if points.n_dims <= _FEW_DIMS else by_class(points, means)


def _without_one(classes: _Classes) -> _Classes:
    """Merge the two classes that lose the least likelihood by it (Runnalls' bound)."""
    weights, means, spreads = classes
    first, second = np.nonzero(np.tri(len(weights), k=-1))
    joint = weights[first] + weights[second]
    share = (weights[first] / (joint + 1e-300))[:, None, None]
    gaps = (means[first] - means[second])[:, :, None].astype(float)
    diagonal = spreads.shape[2] == 1
    between = gaps * (gaps if diagonal else gaps.transpose(0, 2, 1))
    merged = share * spreads[first] + (1 - share) * (spreads[second] + share * between)
    own, together = (
        np.log(each).sum(axis=(1, 2)) if diagonal else np.linalg.slogdet(each)[1]
        for each in (spreads, merged)
    )
    own *= weights
    pair = (joint * together - own[first] - own[second]).argmin()
    kept = np.arange(len(weights)) != first[pair]
    weights, means, spreads, into = weights[kept], means[kept], spreads[kept], second[pair]
    weights[into], spreads[into] = joint[pair], merged[pair]
    means[into] += (share * gaps)[pair, :, 0]
    return _Classes(weights, means, spreads)


def variance_floor(points: Points) -> np.ndarray:
    """The (D,) local variance added to every class: that of rounding to levels, or else a negligible one."""
    if points.step:
        return np.full(points.n_dims, points.step**2 / 12)
    some = np.sort(points.values[:: 1 + len(points) // 256], axis=0).astype(float)
    quartiles, extremes = some[-1 - len(some) // 4] - some[len(some) // 4], some[-1] - some[0]
    spreads = np.where(quartiles > 0, quartiles, np.where(extremes > 0, extremes, extremes.max() or 1))
    return np.maximum(_THINNEST * spreads, 1e-30) ** 2


@kernel
def _add_moments(
    groups: np.ndarray,
    weights: np.ndarray,
    gaussians: Gaussians,
    shares: np.ndarray,
    gaps: np.ndarray,
    sums: np.ndarray,
) -> float:
    """The E step. Return the points' log2 likelihood.

    Each class's rows of `sums` hold its second moments about its mean (a matrix, or just the diagonal), then
    its first moments, and at [0, -1] its weight. They are float64, since bands may be all but dependent.
    """
    k, n_dims, width = sums.shape[0], sums.shape[1], sums.shape[2] - 2
    likelihood = 0.0
    for index in range(len(groups)):
        group, weight = groups[index], load(weights, index * LANES)
        likelihood += total(cast(posteriors(group, gaussians, shares), np.float64) * weight)
        for which in range(k):
            if not bitmask(load(shares, which) > 0):
                continue
            share, own = cast(load(shares, which), np.float64) * weight, sums[which]
            own[0, width + 1] += total(share)
            for dim in range(n_dims):
                gap = cast(load(group, dim), np.float64) - gaussians.means[which, dim]
                store(gaps, dim, gap)
                pull, last = share * gap, min(dim, width - 1)
                own[dim, width] += total(pull)
                own[dim, last] += total(pull * gap)
                for other in range(last):
                    own[dim, other] += total(pull * load(gaps, other))
    for which in range(k):
        for dim in range(width):
            other = 0
            while other < dim:
                sums[which, other, dim] = sums[which, dim, other]
                other += 1
    return likelihood
