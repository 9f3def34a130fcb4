"""x-means (Pelleg and Moore 2000): keep each split that improves an information criterion."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.checks import one_of
from pixclust.choose.growing import Cluster, GrowingRule, Round, Verdict
from pixclust.summary.points import Points

#: A variance is never less than this share of the squared values, which is what float32 can tell apart.
_ROUNDING = 1e-13


@dataclass(frozen=True, kw_only=True)
class XMeans(GrowingRule):
    """x-means. `XMeans(effective_n=None, floor=0)` is the published form, which shatters a photo.

    Attributes:
        criterion: "bic", or "aic", which splits more readily.
        covariance: "spherical", or "full", which does not cut a long cluster into many.
    """

    name: ClassVar[str] = "xmeans"
    auto_floor: ClassVar[float] = 4.0

    effective_n: float | None = 500
    criterion: str = "bic"
    covariance: str = "spherical"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("criterion", self.criterion, ("bic", "aic"))
        one_of("covariance", self.covariance, ("spherical", "full"))

    @property
    def foresight(self) -> int:
        # The halves of a colorful photo are often no better than the whole, though its quarters are.
        return 0 if self.effective_n is None else 2

    def split_score(self, parent: Cluster, children: list[Cluster], floor: float) -> float:
        # Without a floor, a handful of points fits any Gaussian too well to count as evidence.
        fewest = 0 if floor else 2 + (parent.points.n_dims if self.covariance == "full" else 1)
        if min(child.points.weights.sum() for child in children) < fewest:
            return -math.inf
        return self.score([parent], floor) - self.score(children, floor)

    def score(self, clusters: list[Cluster], floor: float) -> float:
        """The criterion for a mixture with one Gaussian for each cluster. Lower is better."""
        sizes = np.array([each.points.weights.sum() for each in clusters])
        n, n_dims = sizes.sum(), clusters[0].points.n_dims
        within = sum(self._deviance(each.points, floor) for each in clusters)
        deviance = within - 2 * sizes @ np.log(sizes / n)
        shape = 1 if self.covariance == "spherical" else n_dims * (n_dims + 1) // 2
        parameters = len(clusters) * (n_dims + shape + 1) - 1
        return float(deviance + parameters * (math.log(max(n, 2)) if self.criterion == "bic" else 2))

    def conclude(self, rounds: list[Round], floor: float) -> Verdict:
        scores = {len(each.clusters): self.score(each.clusters, floor) for each in rounds}
        best = min(rounds, key=lambda each: scores[len(each.clusters)])
        name = self.criterion.upper()
        return Verdict(
            best, f"x-means found no model with a lower {name}", f"{name} (lower is better)", scores
        )

    def _deviance(self, points: Points, floor: float) -> float:
        """-2 ln of the likelihood of the points under their own Gaussian, blurred by the floor."""
        weight, values = points.weights.sum(), points.values.astype(float)
        offsets = values - points.weights @ values / weight
        if self.covariance == "spherical":
            variances = np.full(points.n_dims, points.weights @ (offsets * offsets).mean(axis=1) / weight)
        else:
            variances = np.linalg.eigvalsh(offsets.T * points.weights @ offsets / weight)
        of_levels = points.step**2 / 12
        least = max(of_levels, _ROUNDING * float(values[0] @ values[0]), 1e-60)
        return float(weight * np.log(2 * math.pi * math.e * (np.maximum(variances, least) + floor**2)).sum())
