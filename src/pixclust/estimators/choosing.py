"""The estimators that find their own number of clusters.

Evidence grows with the number of rows. So whole sample weights are counts, and others are scaled to the
number of equal rows that they are worth (Kish's effective size).
"""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from sklearn.base import ClusterMixin

from pixclust.choose import gmeans, valleys, xmeans
from pixclust.choose.growing import GrowingRule
from pixclust.choose.rule import Choice
from pixclust.cluster.method import Run
from pixclust.estimators.base import Estimator, RandomState
from pixclust.pipeline.inputs.units import with_working_lengths
from pixclust.summary.points import Summary


class _RuleEstimator(ClusterMixin, Estimator):
    """Fitted: `n_clusters_`, `cluster_centers_`, `labels_`, `inertia_`, and the evidence as `choice_`."""

    _rule: ClassVar[type[GrowingRule] | type[valleys.Valleys]]
    choice_: Choice

    def _fit(self, summary: Summary, seed: int) -> Run:
        options = self.get_params()
        del options["random_state"]
        # Whole numbers are taken to be rounded, so the gaps between them are no evidence of clusters.
        rows = summary.sample.pixels
        is_whole = summary.space.gain == 1 and np.array_equal(rows, rows.round())
        points = replace(summary.cells(0), step=float(is_whole))
        if (points.weights % 1).any():
            shares = points.weights / points.weights.sum()
            points = replace(points, weights=shares / np.square(shares).sum())
        run, self.choice_ = with_working_lengths(self._rule(**options), summary.space).on_points(points, seed)
        self.n_clusters_ = len(run.fit.centers)
        return run


class AutoCluster(_RuleEstimator):
    """Clusters that valleys in the density separate, whatever their number. Each is modeled as a Gaussian.

    Args:
        k_min, k_max: limits on the number of clusters. If one of them binds, the clusters are k-means'.
        depth: how many standard errors deep a valley must be. Lower finds more clusters.
    """

    _rule = valleys.Valleys

    def __init__(
        self,
        *,
        k_min: int = 1,
        k_max: int | None = None,
        depth: float = 3.7,
        random_state: RandomState = None,
    ) -> None:
        self.k_min, self.k_max, self.depth, self.random_state = k_min, k_max, depth, random_state


class XMeans(_RuleEstimator):
    """x-means, by default as published; see `pixclust.XMeans`."""

    _rule = xmeans.XMeans

    def __init__(
        self,
        *,
        k_min: int = 1,
        k_max: int | None = None,
        criterion: Literal["bic", "aic"] = "bic",
        covariance: Literal["spherical", "full"] = "spherical",
        effective_n: float | None = None,
        floor: float | Literal["auto"] = 0,
        random_state: RandomState = None,
    ) -> None:
        self.k_min, self.k_max, self.criterion, self.covariance = k_min, k_max, criterion, covariance
        self.effective_n, self.floor, self.random_state = effective_n, floor, random_state


class GMeans(_RuleEstimator):
    """G-means, by default as published; see `pixclust.GMeans`."""

    _rule = gmeans.GMeans

    def __init__(
        self,
        *,
        k_min: int = 1,
        k_max: int | None = None,
        alpha: float = 0.0001,
        effective_n: float | None = None,
        floor: float | Literal["auto"] = 0,
        random_state: RandomState = None,
    ) -> None:
        self.k_min, self.k_max, self.alpha = k_min, k_max, alpha
        self.effective_n, self.floor, self.random_state = effective_n, floor, random_state
