"""A mixture of Gaussians, as a fit that a model stores."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self, get_args

import numpy as np

from pixclust.checks import number, one_of
from pixclust.cluster.algorithms.densities import Gaussians, posteriors, write_densities
from pixclust.cluster.algorithms.discriminants import Discriminants, lowest_discriminant
from pixclust.cluster.method import Fit, per_class
from pixclust.cluster.soft import write_memberships
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import Kernel
from pixclust.runtime.lanes import LANES

Covariance = Literal["full", "diag", "spherical", "tied"]
COVARIANCES = get_args(Covariance)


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
        return gaussians.most_probable, gaussians

    def memberships(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        gaussians = self.gaussians(scaling)
        write_memberships(groups, posteriors, gaussians, gaussians.whiteners.size, out)

    def log_densities(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        """Write the (n,) float32 natural logarithm of the density at the groups' first n lanes."""
        write_densities(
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
