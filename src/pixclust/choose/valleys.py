"""The number of clusters in a point set: cut it into many pieces, and join those with no valley between.

Two neighboring pieces are projected on the line that best tells them apart. They stay apart only if the
histogram along it dips by more than counting noise explains. No shape of cluster is assumed.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from pixclust.checks import number
from pixclust.choose.classes import members_of
from pixclust.choose.outliers import without_outliers
from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.algorithms.gaussians import Mixture
from pixclust.cluster.arranging import nearest_of
from pixclust.cluster.gmm import variance_floor
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Run, Step
from pixclust.summary.points import Points

#: A set of n points is first cut into 2 sqrt(n) pieces, but no more than this or twice `k_max`.
_MOST_PIECES = 300

#: Larger sets are sampled. In more than a few dimensions, two pieces of one cluster touch on a small face and
#: so show a shallow valley, which a larger sample would take for real.
_MOST_POINTS = 100_000
_MOST_WIDE_POINTS = 20_000
_FEW_DIMS = 3

#: Wider sets are reduced to their principal components.
_MOST_DIMS = 32

#: A valley is looked for with windows of these widths, in a histogram of this many bins.
_BINS = 128
_WIDTHS = np.array([4, 6, 9, 13, 19, 28, 40])[:, None]
_ENDS = np.arange(_BINS) + _WIDTHS

#: The least shrinkage of a covariance toward a sphere. It is more with under `_POINTS_PER_DIM` points for
#: each dimension.
_LEAST_SHRINKAGE = 0.05
_POINTS_PER_DIM = 10

#: Pieces move when they are cut again at a valley, so all pairs are tested this many times.
_PASSES = 2


@dataclass(frozen=True, kw_only=True)
class Valleys(Rule):
    """Clusters are what valleys in the density separate. For point sets, whose weights are counts.

    Attributes:
        depth: how many standard errors deep a valley must be. Lower finds more clusters.
    """

    name: ClassVar[str] = "valleys"
    default_k_max: ClassVar[int] = _MOST_PIECES

    depth: float = 3.7

    def __post_init__(self) -> None:
        super().__post_init__()
        number("depth", self.depth, above=True)

    def on_points(self, points: Points, seed: int = 0) -> tuple[Run, Choice]:
        """A Gaussian for each cluster; or k-means, if their number lies outside the limits."""
        some = without_outliers(_sampled(points, seed))
        count = min(max(_MOST_PIECES, 2 * (self.k_max or 0)), math.ceil(2 * math.sqrt(some.weights.sum())))
        pieces = _Pieces(_reduced(some), count)
        for _ in range(_PASSES):
            pieces.join(self.depth)
        members = [own for own in pieces.members if len(own)]
        k = min(max(len(members), self.k_min), self.most)
        outcome = _gaussians(some, members) if k == len(members) else KMeans().fit(points, k, seed)
        k = len(outcome.fit.centers)
        why = f"no more are parted by valleys {self.depth:g} standard errors deep"
        return outcome, self.choice(k, why, len(members), "", {})


class _Pieces:
    """Points in pieces. One that has joined another has no members left."""

    def __init__(self, points: Points, count: int) -> None:
        self.values, self.weights = points.values.astype(float), points.weights
        self.step = points.step
        centers = KMeans(max_iter=10, refine=False).fit(points, count, 0).fit.centers
        labels = nearest_of(points, points.scaling.local(centers))[0]
        self.members = members_of(labels)
        self.centers = np.zeros((len(self.members), points.n_dims))
        for piece, own in enumerate(self.members):
            self._give(piece, own)

    def join(self, depth: float) -> None:
        """Test neighbors, the closest first. A piece that grows is tested against all its neighbors again."""
        untested = np.array([self._gaps(piece) for piece in range(len(self.members))])
        while np.isfinite(untested.flat[closest := int(untested.argmin())]):
            first, second = divmod(closest, len(untested))
            untested[first, second] = untested[second, first] = np.inf
            if self._is_blocked(first, second):
                continue
            both = np.concatenate([self.members[first], self.members[second]])
            along, blur = self._projected(first, second, both)
            found, cut = deepest_valley(along, self.weights[both], blur)
            kept = along < cut if found >= depth else np.ones(len(both), bool)
            self._give(first, both[kept])
            self._give(second, both[~kept])
            if found < depth:
                for piece in (first, second):
                    untested[piece] = untested[:, piece] = self._gaps(piece)

    def _give(self, piece: int, members: np.ndarray) -> None:
        weights = self.weights[members]
        self.members[piece] = members
        self.centers[piece] = weights @ self.values[members] / weights.sum() if len(members) else np.nan

    def _gaps(self, piece: int) -> np.ndarray:
        gaps = np.square(self.centers - self.centers[piece]).sum(axis=1)
        gaps[piece] = np.nan
        return np.where(np.isnan(gaps), np.inf, gaps)

    def _is_blocked(self, first: int, second: int) -> bool:
        """Whether another center lies well inside the sphere between the two."""
        from_first, from_second = self.centers - self.centers[first], self.centers - self.centers[second]
        return bool(((from_first * from_second).sum(axis=1) < -(from_first[second] ** 2).sum() / 8).any())

    def _projected(self, first: int, second: int, both: np.ndarray) -> tuple[np.ndarray, float]:
        """The members along Fisher's discriminant, and how far one level of integer points reaches on it.

        In many dimensions any few points lie apart on a line that was drawn through them. So each is placed
        as if its piece's center had been found without it.
        """
        weights, n_dims = self.weights[both], self.values.shape[1]
        side = (np.arange(len(both)) >= len(self.members[first])).astype(int)
        ends, sizes = self.centers[[first, second]], np.bincount(side, weights)
        line, offsets = ends[1] - ends[0], self.values[both] - ends[side]
        scatter = offsets.T * (weights / sizes.sum()) @ offsets
        sphere = (_LEAST_SHRINKAGE + _POINTS_PER_DIM * n_dims / sizes.sum()) * scatter.trace() / n_dims
        metric = np.linalg.inv(scatter + np.eye(n_dims) * (sphere + 1e-12 * (line @ line) + 1e-100))
        axis = metric @ line
        own_pull = np.einsum("ij,ij->i", offsets @ metric, offsets) / np.maximum(sizes - 1, 1)[side]
        along = offsets @ axis + side * (line @ axis) + (1 - 2 * side) * own_pull
        return along, self.step * math.hypot(*axis)


def deepest_valley(values: np.ndarray, weights: np.ndarray, step: float = 0) -> tuple[float, float]:
    """The depth in standard errors, and the place, of the deepest dip in a histogram of counted values.

    Values that are rounded to multiples of `step` are blurred, so that the gaps between those do not count.
    """
    low, width = values.min(), float(np.ptp(values)) / _BINS
    if not width:
        return 0.0, low
    counts = np.bincount(np.minimum((values - low) / width, _BINS - 1).astype(int), weights, _BINS)
    if step:
        bell = np.exp(-np.square(np.arange(1 - _BINS, _BINS) * (width / step)))
        counts = np.convolve(counts, bell / bell.sum(), "valid")
    running = np.concatenate([[0], counts.cumsum()])
    # Anscombe's transform gives a count a standard error of 1/2, whatever its size.
    heights = np.sqrt((running.take(_ENDS, mode="clip") - running[:-1]) * (_ENDS <= _BINS) + 3 / 8)
    rims = np.minimum(np.maximum.accumulate(heights, 1), np.maximum.accumulate(heights[:, ::-1], 1)[:, ::-1])
    depths = math.sqrt(2) * (rims - heights)
    row, column = divmod(int(depths.argmax()), _BINS)
    return float(depths[row, column]), low + (column + _WIDTHS[row, 0] / 2) * width


def _sampled(points: Points, seed: int) -> Points:
    """The points with each count thinned by lot, so that its noise is still no more than a count's."""
    chance = (_MOST_POINTS if points.n_dims <= _FEW_DIMS else _MOST_WIDE_POINTS) / points.weights.sum()
    if chance >= 1:
        return points
    counts = np.floor(points.weights * chance + np.random.default_rng(seed).random(len(points)))
    return replace(points, weights=counts).take(np.flatnonzero(counts))


def _reduced(points: Points) -> Points:
    if points.n_dims <= _MOST_DIMS:
        return points
    offsets = points.values - np.average(points.values, 0, points.weights)
    axes = np.linalg.eigh(offsets.T * points.weights @ offsets)[1][:, -_MOST_DIMS:]
    values = (offsets @ axes).astype(np.float32)
    return Points(values, points.weights, step=points.step)


def _gaussians(points: Points, members: list[np.ndarray]) -> Run:
    """The mixture with each cluster's share, mean and shrunken covariance."""
    n_dims, floor = points.n_dims, variance_floor(points)
    sizes, means, covariances, squares = [], [], [], 0.0
    for own in members:
        weights, values = points.weights[own], points.values[own]
        sizes.append(weights.sum())
        means.append(weights @ values / sizes[-1])
        offsets = values - means[-1]
        scatter = offsets.T * weights @ offsets
        squares += scatter.trace()
        sphere = scatter.trace() / n_dims * (_LEAST_SHRINKAGE + n_dims / sizes[-1])
        covariances.append((scatter + sphere * np.eye(n_dims)) / sizes[-1] + np.diag(floor))
    scaling, shares = points.scaling, np.array(sizes) / sum(sizes)
    fit = Mixture(scaling.working(np.array(means)), shares, np.array(covariances) * scaling.unit**2)
    return Run((Step(fit, squares * scaling.unit**2),), converged=True)
