"""A Gaussian mixture, fitted by expectation and maximization (EM)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.checks import number, one_of, whole_number
from pixclust.cluster.algorithms.densities import CHECKED_DIMS
from pixclust.cluster.algorithms.em import EM, THINNEST, Classes, merged, spread_width
from pixclust.cluster.algorithms.gaussians import COVARIANCES, Covariance, Mixture
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.cluster.arranging import by_class, nearest_of, thinned
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Method, Run, Step, iterate
from pixclust.cluster.seeding import InitLike, start
from pixclust.cluster.soft import distinct_init
from pixclust.runtime.lanes import LANES
from pixclust.summary.points import Points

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

#: In more dimensions than this, sorting the points by class pays.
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
        size = max(_FEW_POINTS, _POINTS_PER_COLUMN * k * (spread_width(points, self.covariance) + 1))
        few = thinned(points, size, seed) if named else points
        means = (
            KMeans(self.init).fit_local(few, k, seed).fit.centers
            if named
            else np.array(self.init, np.float32)
        )
        em = EM(self._sorted(points, means), self.covariance, floor)
        trial = em if few is points else EM(self._sorted(few, means), self.covariance, floor)
        classes = trial.around(means)
        if self.init == "split":
            classes = self._best_start(em, trial, classes, seed)
        tol = _TOL_PER_DIM * points.n_dims if self.tol is None else self.tol
        return _run(em, classes, self.max_iter, tol)

    def _sorted(self, points: Points, means: np.ndarray) -> Points:
        """The points in an order in which each group has to do with few classes, and can skip the rest."""
        if spread_width(points, self.covariance) > CHECKED_DIMS:  # Here a finer order repays its cost.
            return start(points, len(points) // LANES + 1, "split", 0)[0]
        return points if points.n_dims <= _FEW_DIMS else by_class(points, nearest_of(points, means)[0])

    def _best_start(self, em: EM, trial: EM, first: Classes, seed: int) -> Classes:
        """Try `first` and other starts on the trial's few points, and return the best for all the points."""
        few, k = trial.points, len(first.weights)
        work = few.values.size * k * max(em.width, k // 8)
        if work > _TRIAL_WORK or not 1 < k < len(few) - max(_SPARE_CLASSES):
            return first if trial is em else trial.settle(first, _TRIAL_ITERATIONS, _TRIAL_TOL)
        found = [trial.settle(first, _TRIAL_ITERATIONS, _TRIAL_TOL)]
        for spare in _SPARE_CLASSES:
            lloyd = Lloyd(few, start(few, k + spare, "split", seed)[1])
            lloyd.settle(_TRIAL_ITERATIONS, _TRIAL_TOL)
            classes = trial.settle(trial.around(lloyd.centers), _TRIAL_ITERATIONS // 4, _TRIAL_TOL)
            found.append(trial.settle(merged(classes, k), _TRIAL_ITERATIONS, _TRIAL_TOL))
        return max(found, key=lambda classes: em.improved(classes)[1])


def _steps(em: EM, classes: Classes) -> Iterator[tuple[Classes, float, float]]:
    """The start and each iteration, with the mean log-likelihood and its gain.

    The floor or rounding can make a step lose a little. It is then not taken, and the steps end.
    """
    before = -math.inf
    while True:
        following, likelihood = em.improved(classes)
        if likelihood < before:
            return
        yield classes, likelihood, likelihood - before
        classes, before = following, likelihood


def _run(em: EM, classes: Classes, max_iter: int, tol: float) -> Run:
    """Iterate from `classes`, and keep the history."""
    is_small = classes.means.size * em.points.n_dims <= _MOST_KEPT

    def described() -> Iterator[tuple[Fit, float, float]]:
        nonlocal classes
        for classes, likelihood, gain in _steps(em, classes):  # noqa: B020
            whole = likelihood * em.count
            yield _mixture(em, classes, whole) if is_small else Fit(classes.means), whole, gain

    run = iterate(described(), max_iter, tol)
    *earlier, (_, likelihood) = run.history
    return run._replace(history=(*earlier, Step(_mixture(em, classes, likelihood), likelihood)))


def _mixture(em: EM, classes: Classes, likelihood: float) -> Mixture:
    covariances = classes.spreads * np.eye(em.points.n_dims) if em.width == 1 else classes.spreads
    return Mixture(classes.means, classes.weights, covariances, em.covariance, likelihood, em.count)


def variance_floor(points: Points) -> np.ndarray:
    """The (D,) local variance added to every class: that of rounding to levels, or else a negligible one."""
    if points.step:
        return np.full(points.n_dims, points.step**2 / 12)
    some = np.sort(points.values[:: 1 + len(points) // 256], axis=0).astype(float)
    quartiles, extremes = some[-1 - len(some) // 4] - some[len(some) // 4], some[-1] - some[0]
    spreads = np.where(quartiles > 0, quartiles, np.where(extremes > 0, extremes, extremes.max() or 1))
    return np.maximum(THINNEST * spreads, 1e-30) ** 2
