"""A mixture of Gaussians: its parameters, and the kernels that say which class a point belongs to."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np

from pixclust.checks import number, one_of
from pixclust.cluster.algorithms.discriminants import Discriminants, lowest_discriminant
from pixclust.cluster.method import Fit, per_class
from pixclust.cluster.soft import exp2, log2, write_memberships
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import Kernel, inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, fma, load, splat, store, where

Covariance = Literal["full", "diag", "spherical", "tied"]
COVARIANCES = get_args(Covariance)

#: Kernels use logarithms to base 2. At z standard deviations, the log2 density falls by (z * _WHITE) ** 2.
_WHITE = math.sqrt(0.5 / math.log(2))

#: A class whose log2 probability is this far below the best gets a membership of 0, which saves work.
_NEGLIGIBLE_BITS = 40

#: Scores stop here, so that a point which is absurdly far from every class still has memberships.
_FARTHEST = 1e37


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
        _whiten(weights, spreads, whiteners, levels)
        return cls(means, whiteners, levels)


@kernel
def _whiten(weights: np.ndarray, spreads: np.ndarray, whiteners: np.ndarray, levels: np.ndarray) -> None:
    """Invert each Cholesky factor by elimination: left of the pivot, a row holds what was done to it."""
    k, n_dims, width = spreads.shape
    for which in range(k):
        matrix = spreads[which]
        level = np.log2(max(weights[which], 1e-300))
        for dim in range(n_dims):
            own = min(dim, width - 1)
            pivot, matrix[dim, own] = matrix[dim, own], 1
            level -= 0.5 * np.log2(2 * np.pi * pivot)
            for row in range(dim + 1, width):
                factor, matrix[row, dim] = matrix[row, dim] / pivot, 0
                for column in range(width):
                    matrix[row, column] -= factor * matrix[dim, column]
            scale, column = _WHITE / np.sqrt(pivot), 0
            while column < width:
                whiteners[which, dim, column] = matrix[dim, column] * scale if column <= own else 0
                column += 1
        levels[which] = level


@inline
def _score(group: np.ndarray, gaussians: Gaussians, which: int) -> tuple[Lanes, Lanes]:
    """Each lane's log2 density in one class, prior included, and its squared distance to the mean."""
    mean, whitener = gaussians.means[which], gaussians.whiteners[which]
    width = whitener.shape[1]
    spread = distance = splat(np.float32(0))
    for dim in range(len(mean)):
        own = min(dim, width - 1)
        gap = load(group, dim) - mean[dim]
        white = gap * whitener[dim, own]
        for other in range(own):
            white = fma(load(group, other) - mean[other], whitener[dim, other], white)
        spread, distance = fma(white, white, spread), fma(gap, gap, distance)
    return gaussians.levels[which] - min(spread, _FARTHEST), distance


@inline
def most_probable(group: np.ndarray, gaussians: Gaussians) -> tuple[Lanes, Lanes]:
    """Each lane's class, and its squared distance to that class's mean."""
    label, best, reach = splat(np.int32(0)), splat(np.float32(-np.inf)), splat(np.float32(0))
    for which in range(len(gaussians.levels)):
        score, distance = _score(group, gaussians, which)
        better = score > best
        label, best, reach = where(better, which, label), max(score, best), where(better, distance, reach)
    return label, reach


@inline
def posteriors(group: np.ndarray, gaussians: Gaussians, shares: np.ndarray) -> Lanes:
    """Write the (K, LANES) memberships, and return each lane's log2 density in the mixture."""
    best, whole = splat(np.float32(-np.inf)), splat(np.float32(0))
    for which in range(len(shares)):
        score = _score(group, gaussians, which)[0]
        store(shares, which, score)
        best = max(score, best)
    for which in range(len(shares)):
        odds = (load(shares, which) - best) * gaussians.sharpness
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
