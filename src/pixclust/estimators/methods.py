"""The estimators that wrap a method. Options that they share with it mean the same."""

import math
import warnings
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, DensityMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.utils import Tags

from pixclust.checks import number, whole_number
from pixclust.cluster import fcm, gmm, kmeans, meanshift
from pixclust.cluster.algorithms.gaussians import Mixture
from pixclust.cluster.method import Fit, Method, Run
from pixclust.cluster.seeding import InitLike
from pixclust.errors import DataError, OptionError
from pixclust.estimators.base import Estimator, RandomState, checked_weights
from pixclust.limits import MAX_CLASSES
from pixclust.pipeline.fitting import fit_summary
from pixclust.pipeline.options import initial_centers, with_initial_centers
from pixclust.summary.points import Summary


class _MethodEstimator(Estimator):
    """Unless `exact` is set, a large set is fitted on a weighted sample. Every row is labeled."""

    exact: bool

    #: The name of the option that gives the number of clusters, if there is one.
    _k_option: str | None = "n_clusters"

    def _method(self) -> Method:
        raise NotImplementedError

    def _k(self) -> int | None:
        name = self._k_option
        return whole_number(name, getattr(self, name), 1, MAX_CLASSES) if name else None

    def _sample_size(self, rows: np.ndarray) -> int | None:
        method, k = self._method(), self._k()
        if k and k > len(rows):
            raise DataError(f"n_samples={len(rows)} is less than {self._k_option}={k}.")
        if (init := initial_centers(method)) is not None and init.shape != (k, rows.shape[1]):
            raise OptionError(f"init has the shape {init.shape}, but must have {(k, rows.shape[1])}.")
        # Many features do not shrink the sample of K clusters: on plain blobs the error would show it.
        size = max(method.sample_size(k, rows.shape[1]), method.sample_size(k, 1) if k else 0)
        return None if self.exact else size

    def _warn_of(self, run: Run) -> None:
        super()._warn_of(run)
        if (k := self._k()) and (found := len(run.fit.centers)) < k:
            message = f"Found only {found} clusters for {self._k_option}={k}: X has too few distinct rows."
            warnings.warn(message, ConvergenceWarning, 3)

    def _fit(self, summary: Summary, seed: int) -> Run:
        return fit_summary(summary, self._method(), self._k(), exact=self.exact, seed=seed)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _MethodEstimator):
    """k-means; see `pixclust.KMeans`. Fitted: `cluster_centers_`, `labels_`, `inertia_`, `n_iter_`."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: InitLike = "split",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float | None = None,
        trim: float = 0.0,
        refine: bool | None = None,
        exact: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.tol, self.trim, self.refine = tol, trim, refine
        self.exact, self.random_state = exact, random_state

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The (n, K) distances from each row to each center."""
        rows, centers = self._working(self._rows(X)), self._classes.centers
        middle = centers.mean(axis=0)
        # Far from the origin, the products behind these distances would lose their digits.
        distances = euclidean_distances(rows - middle, centers - middle) / self._space.gain
        return np.asarray(distances, rows.dtype if rows.dtype.kind == "f" else float)

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the sum of squared distances to the nearest center."""
        rows = self._rows(X)
        return -self._inertia(self._label(rows)[1], checked_weights(sample_weight, len(rows)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _method(self) -> Method:
        return kmeans.KMeans(self.init, self.n_init, self.max_iter, self.tol, self.trim, self.refine)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class GaussianMixture(DensityMixin, _MethodEstimator):
    """A mixture of Gaussians; see `pixclust.GMM`.

    `reg_covar` is added to every variance; by default, a negligible share of each feature's spread is.
    Fitted, in scikit-learn's shapes: `weights_`, `means_`, `covariances_`, `converged_`, `n_iter_`.
    """

    _k_option = "n_components"

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: gmm.Covariance = "full",
        init: InitLike = "split",
        max_iter: int = 200,
        tol: float | None = None,
        reg_covar: float | None = None,
        exact: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_components, self.covariance_type, self.init = n_components, covariance_type, init
        self.max_iter, self.tol, self.reg_covar = max_iter, tol, reg_covar
        self.exact, self.random_state = exact, random_state

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The (n, K) probability of each component."""
        return self._memberships(X)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The (n,) logarithm of the density."""
        densities = self._per_row(self._rows(X), self._classes.log_densities)
        return densities + self.n_features_in_ * math.log(self._space.gain)

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood."""
        scored = self._scored(X, sample_weight)
        return float(scored.log_likelihood / scored.count)

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        return float(self._scored(X, sample_weight).bic)

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion on X. Lower is better."""
        return float(self._scored(X, sample_weight).aic)

    @property
    def means_(self) -> np.ndarray:
        """Another name for `cluster_centers_`."""
        return self.cluster_centers_

    @means_.setter
    def means_(self, means: np.ndarray) -> None:
        self.cluster_centers_ = means

    @property
    def _classes(self) -> Mixture:
        fit = cast("Mixture", self._fitted)
        means = self._working_centers("means_")
        k, n_dims = means.shape
        shapes = {"tied": (n_dims, n_dims), "diag": (k, n_dims), "spherical": (k,)}
        spreads = self._attribute("covariances_", shapes.get(fit.covariance, (k, n_dims, n_dims)))
        if fit.covariance in ("diag", "spherical"):
            spreads = spreads.reshape(k, -1, 1) * np.eye(n_dims)
        covariances = np.broadcast_to(spreads, (k, n_dims, n_dims)).copy()
        mixture = replace(
            fit, centers=means, weights=self._attribute("weights_", (k,)), covariances=covariances
        )
        if not (
            np.array_equal(covariances, fit.covariances) and np.array_equal(mixture.weights, fit.weights)
        ):
            try:
                mixture.check()
            except ValueError as error:
                raise DataError(f"This GaussianMixture was changed, and now {error}.") from error
        return mixture

    def _scored(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Mixture:
        densities = self.score_samples(X)
        weights = checked_weights(sample_weight, len(densities))
        return replace(self._classes, log_likelihood=(weights * densities).sum(), count=weights.sum())

    def _method(self) -> Method:
        return gmm.GMM(self.covariance_type, self.init, self.max_iter, self.tol)

    def _fit(self, summary: Summary, seed: int) -> Run:
        # A mixture adds the variance of rounding, step² / 12, so this step adds `reg_covar`.
        step = math.sqrt(12 * number("reg_covar", self.reg_covar or 0)) * summary.space.gain
        method = self._method()
        if summary.space.band_map and (init := initial_centers(method)) is not None:
            method = with_initial_centers(method, summary.space.band_map.forward(init))
        run = method.fit(replace(summary.cells(0), step=step), self._k(), seed)
        fit = cast("Mixture", run.fit)
        self.weights_, self.lower_bound_ = fit.weights.copy(), fit.log_likelihood / fit.count
        variances = fit.covariances.diagonal(axis1=1, axis2=2)
        shaped = {"tied": fit.covariances[0], "diag": variances, "spherical": variances[:, 0]}
        self.covariances_ = shaped.get(self.covariance_type, fit.covariances).copy()
        return run


class FuzzyCMeans(ClusterMixin, _MethodEstimator):
    """Fuzzy c-means; see `pixclust.FCM`. Fitted: as `KMeans`, and `objective_`, `partition_coefficient_`."""

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float = 2.0,
        init: InitLike = "split",
        max_iter: int = 300,
        tol: float | None = None,
        exact: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_clusters, self.m, self.init, self.max_iter = n_clusters, m, init, max_iter
        self.tol, self.exact, self.random_state = tol, exact, random_state

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The (n, K) memberships."""
        return self._memberships(X)

    def _moved_to(self, centers: np.ndarray) -> Fit:
        return replace(self._fitted, centers=centers)

    def _method(self) -> Method:
        return fcm.FCM(self.m, self.init, self.max_iter, self.tol)

    def _fit(self, summary: Summary, seed: int) -> Run:
        run = super()._fit(summary, seed)
        self.objective_ = run.history[-1].objective
        self.partition_coefficient_ = cast("fcm.FuzzyFit", run.fit).partition_coefficient
        return run


class MeanShift(ClusterMixin, _MethodEstimator):
    """Mean shift; see `pixclust.MeanShift`. Fitted: as `KMeans`, and `bandwidth_`, `n_clusters_`."""

    _k_option = None

    def __init__(
        self, *, bandwidth: float | None = None, exact: bool = False, random_state: RandomState = None
    ) -> None:
        self.bandwidth, self.exact, self.random_state = bandwidth, exact, random_state

    def _method(self) -> Method:
        return meanshift.MeanShift(self.bandwidth)

    def _fit(self, summary: Summary, seed: int) -> Run:
        run = super()._fit(summary, seed)
        fit = cast("meanshift.Modes", run.fit)
        self.bandwidth_, self.n_clusters_ = fit.bandwidth / summary.space.gain, len(fit.centers)
        return run
