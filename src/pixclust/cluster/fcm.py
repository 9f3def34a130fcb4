"""Fuzzy c-means: each point belongs to every class, the more the nearer its center."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.cluster.arranging import thinned
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Method, Run, iterate
from pixclust.cluster.nearest import squared_distance
from pixclust.cluster.seeding import InitLike, start
from pixclust.cluster.soft import distinct_init, exp2, log2, sweep, write_memberships
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, fma, load, splat, store, total, where
from pixclust.summary.points import Points

#: The default `tol`, as a fraction of the RMS distance from a point to its center.
_TOL_IN_DISTANCES = 0.002

#: Starts are compared on a subsample of this size, or of `_POINTS_PER_CLASS` for each class if that is more.
_FEW_POINTS = 1024
_POINTS_PER_CLASS = 64

#: The best k-means centers often lead to a fuzzy minimum that is several percent too high, so several starts
#: are tried.
_MOST_STARTS = 6
#: Fewer are tried if one iteration of them all would take more multiplications than this.
_TRIAL_WORK = 1 << 21
#: A trial only has to rank its start, so it stops early.
_TRIAL_ITERATIONS = 30
_TRIAL_TOL = 0.01


@dataclass(frozen=True, eq=False)
class FuzzyFit(Fit):
    """Fuzzy classes. A point's label is its nearest center, in which its membership is largest.

    Attributes:
        m: the fuzzifier.
        partition_coefficient: the mean over the summary of a pixel's sum of squared memberships. It is 1 for
            crisp classes, and 1 / K if every pixel is shared equally.
    """

    kind: ClassVar[str] = "fcm"

    m: float = 2.0
    partition_coefficient: float = 1.0

    def memberships(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        write_memberships(
            groups, _share, _Fuzzy(scaling.local(self.centers), float(self.m)), self.centers.size, out
        )

    def check(self) -> None:
        number("its m", self.m, 1, above=True)
        number("its partition_coefficient", self.partition_coefficient, below=1.001)


@dataclass(frozen=True)
class FCM(Method):
    """Fuzzy c-means, for memberships that say how far a pixel lies between classes.

    Attributes:
        m: above 1. Near 1 the classes are crisp, as in k-means; the larger it is, the more they share.
        init: the centers to start from, as (K, bands) in the image's units; or the name of a start for the
            k-means that finds them. "split" also tries a few other starts, and goes on from the best.
        max_iter: the most iterations.
        tol: stop when no center moves further than this, in the working space. By default, 0.2% of the usual
            distance from a pixel to its center.
    """

    fit_type: ClassVar[type[Fit]] = FuzzyFit
    distances: ClassVar[tuple[str, ...]] = ("tol",)

    m: float = 2.0
    init: InitLike = "split"
    max_iter: int = 300
    tol: float | None = None

    def __post_init__(self) -> None:
        number("m", self.m, 1, above=True)
        object.__setattr__(self, "init", distinct_init(self.init))
        whole_number("max_iter", self.max_iter, 1)
        number("tol", self.tol or 0)

    def sample_size(self, k: int | None, n_dims: int) -> int:
        return 2 * super().sample_size(k, n_dims)

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return 0.01 if n_dims > 1 else 0.0002

    def fit_local(self, points: Points, k: int, seed: int) -> Run:
        if isinstance(self.init, str):
            centers = self._best_start(points, k, seed)
        else:
            centers = np.array(self.init, np.float32)
        return self._descend(points, centers, self.max_iter, self.tol, _TOL_IN_DISTANCES)

    def _best_start(self, points: Points, k: int, seed: int) -> np.ndarray:
        """Try each start on a few of the points, and return the centers that suit all the points best."""
        few = thinned(points, max(_FEW_POINTS, _POINTS_PER_CLASS * k), seed)
        found = [KMeans(self.init).fit_local(few, k, seed).fit.centers]
        most = min(_MOST_STARTS, _TRIAL_WORK // (few.values.size * k))
        if self.init != "split" or most < 2 or not 1 < k < len(few):
            return found[0]
        for attempt in range(1, most):
            lloyd = Lloyd(few, start(few, k, "random" if attempt % 2 else "k-means++", (seed, attempt))[1])
            lloyd.settle(2, 0)
            found.append(lloyd.centers)
        trials = (self._descend(few, centers, _TRIAL_ITERATIONS, None, _TRIAL_TOL) for centers in found)
        found = [trial.fit.centers for trial in trials]
        return min(found, key=lambda centers: next(self._steps(points, centers))[1])

    def _descend(
        self, points: Points, centers: np.ndarray, max_iter: int, tol: float | None, share: float
    ) -> Run:
        """Iterate from `centers`. The default `tol` is `share` times the points' RMS distance from them."""
        error = Lloyd(points, centers).assign()
        tol = share * math.sqrt(error / points.weights.sum()) if tol is None else tol
        return iterate(self._steps(points, centers), max_iter, tol)._replace(error=error)

    def _steps(self, points: Points, centers: np.ndarray) -> Iterator[tuple[Fit, float, float]]:
        (k, n_dims), m = centers.shape, float(self.m)
        count, moved = float(points.weights.sum()), math.inf

        def add(groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> float:
            return float(
                _add_weighted_offsets(
                    groups, weights, _Fuzzy(centers, m), np.empty((k, LANES), np.float32), sums
                )
            )

        while True:
            sums, squares = sweep(points, k * (n_dims + 16), (k, n_dims + 2), add)
            fit = FuzzyFit(centers, m, squares / count)
            yield fit, float(sums[:, -1].sum()), moved
            before = centers
            centers = (centers + sums[:, :-2] / np.maximum(sums[:, -2:-1], 1e-308)).astype(np.float32)
            moved = math.sqrt(np.square(centers - before, dtype=float).sum(axis=1).max())


class _Fuzzy(NamedTuple):
    centers: np.ndarray
    m: float


@inline
def _share(group: np.ndarray, fuzzy: _Fuzzy, shares: np.ndarray) -> None:
    """Write the (K, LANES) memberships. Distances are compared with the least, so that no power overflows."""
    least, whole = splat(np.float32(np.inf)), splat(np.float32(0))
    for which in range(len(shares)):
        distance = squared_distance(group, fuzzy.centers[which])
        store(shares, which, distance)
        least = min(distance, least)
    for which in range(len(shares)):
        distance = load(shares, which)
        share = where(distance > least, least / distance, 1)
        if fuzzy.m != 2:
            share = where(share > 0, exp2(log2(share) * (1 / (fuzzy.m - 1))), 0)
        store(shares, which, share)
        whole += share
    scale = 1 / whole
    for which in range(len(shares)):
        store(shares, which, load(shares, which) * scale)


@inline
def _to_the_m(share: Lanes, m: float) -> Lanes:
    """The powers as float64, whose range a large m needs: they are found as the 8th power of their root."""
    if m == 2:
        power = cast(share, np.float64)
    else:
        power = cast(where(share > 0, exp2(log2(share) * (m / 8)), 0), np.float64)
        power *= power
        power *= power
    return power * power


@kernel
def _add_weighted_offsets(
    groups: np.ndarray, weights: np.ndarray, fuzzy: _Fuzzy, shares: np.ndarray, sums: np.ndarray
) -> float:
    """Add to each class's row the points' offsets from its center, their weight, and their squared distances,
    all times membership to the m. Return the sum of squared memberships."""
    k, n_dims = fuzzy.centers.shape
    squares = 0.0
    for index in range(len(groups)):
        group, weight = groups[index], load(weights, index * LANES)
        _share(group, fuzzy, shares)
        crispness = splat(np.float32(0))
        for which in range(k):
            share, distance = load(shares, which), splat(np.float32(0))
            crispness, pull = fma(share, share, crispness), _to_the_m(share, fuzzy.m) * weight
            for dim in range(n_dims):
                gap = load(group, dim) - fuzzy.centers[which, dim]
                distance = fma(gap, gap, distance)
                sums[which, dim] += total(pull * cast(gap, np.float64))
            sums[which, n_dims] += total(pull)
            sums[which, n_dims + 1] += total(pull * cast(distance, np.float64))
        squares += total(cast(crispness, np.float64) * weight)
    return squares
