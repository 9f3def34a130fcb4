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
from pixclust.runtime.kernel import in_strips, inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, fma, highest, load, splat, square, store, total, where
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

#: The least float32 whose reciprocal is finite.
_TINY = np.finfo(np.float32).tiny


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
        error = Lloyd(points, centers).assign()
        tol = _TOL_IN_DISTANCES * math.sqrt(error / points.weights.sum()) if self.tol is None else self.tol
        return iterate(self._steps(points, centers), self.max_iter, tol)._replace(error=error)

    def _best_start(self, points: Points, k: int, seed: int) -> np.ndarray:
        """Try each start on a few of the points, and return the centers that suit all the points best."""
        few = thinned(points, max(_FEW_POINTS, _POINTS_PER_CLASS * k), seed)
        run = KMeans(self.init).fit_local(few, k, seed)
        found = [run.fit.centers.copy()]
        most = min(_MOST_STARTS, _TRIAL_WORK // (few.values.size * k))
        if self.init != "split" or most < 2 or not 1 < k < len(few):
            return found[0]
        for attempt in range(1, most):
            lloyd = Lloyd(few, start(few, k, "random" if attempt % 2 else "k-means++", (seed, attempt))[1])
            lloyd.settle(2, 0)
            found.append(lloyd.centers)
        tol = _TRIAL_TOL * math.sqrt(max(run.error or 0, 0) / few.weights.sum())
        for centers in found:
            shares = np.empty((len(centers), LANES), np.float32)
            sums = np.empty((len(centers) + 1, few.n_dims + 1))
            _settle(few.groups, few.weights, _Fuzzy(centers, float(self.m)), shares, sums, tol)
        return min(found, key=lambda centers: next(self._steps(points, centers))[1])

    def _steps(self, points: Points, centers: np.ndarray) -> Iterator[tuple[Fit, float, float]]:
        (k, n_dims), m = centers.shape, float(self.m)
        count, moved = float(points.weights.sum()), math.inf

        def add(groups: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> float:
            shares = np.empty((k, LANES), np.float32)
            return float(_add_weighted_offsets(groups, weights, _Fuzzy(centers, m), shares, sums))

        while True:
            sums, objective = sweep(points, k * (n_dims + 16), (k + 1, n_dims + 1), add)
            yield FuzzyFit(centers, m, float(sums[k, 0]) / count), objective, moved
            centers = centers.copy()
            moved = _move(centers, sums)


class _Fuzzy(NamedTuple):
    centers: np.ndarray
    m: float


@inline
def _share(group: np.ndarray, fuzzy: _Fuzzy, shares: np.ndarray) -> None:
    _share_in_strips((group, shares), fuzzy)


@in_strips
def _share_in_strips(groups: tuple[np.ndarray, np.ndarray], fuzzy: _Fuzzy) -> tuple[Lanes, Lanes, Lanes]:
    """Write the (K, LANES) memberships. Distances are compared with the least, so that no power overflows.

    Return each lane's least squared distance, its largest membership, and its sum of squared memberships.
    """
    group, shares = groups
    least, whole = splat(np.float32(np.inf)), splat(np.float32(0))
    for which in range(len(shares)):
        distance = squared_distance(group, fuzzy.centers[which])
        store(shares, which, distance)
        least = min(distance, least)
    for which in range(len(shares)):
        distance = load(shares, which)
        share = where(distance > least, least / distance, 1)
        if fuzzy.m != 2:
            share = _power(share, 1 / (fuzzy.m - 1))
        store(shares, which, share)
        whole += share
    scale, squares = 1 / whole, splat(np.float32(0))
    for which in range(len(shares)):
        share = load(shares, which) * scale
        store(shares, which, share)
        squares = fma(share, share, squares)
    return least, scale, squares


@inline
def _power(share: Lanes, exponent: float) -> Lanes:
    return where(share > 0, exp2(log2(share) * exponent), 0)


@inline
def _weighed(share: Lanes, m: float, weight: Lanes) -> tuple[Lanes, float]:
    """`weight * share**m`, as float32 lanes and a float64 factor, whose range a large m needs."""
    top = max(highest(share), _TINY)
    share *= 1 / top
    if m == 2:
        return share * share * weight, square(np.float64(top))
    return _power(share, m) * weight, np.exp(np.log(np.float64(top)) * m)


@kernel
def _add_weighted_offsets(
    groups: np.ndarray, weights: np.ndarray, fuzzy: _Fuzzy, shares: np.ndarray, sums: np.ndarray
) -> float:
    """Add to each class's row the points' offsets from its center and their weight, times membership to the
    m; and to `sums[K, 0]` their squared memberships. Return their objective."""
    k, n_dims = fuzzy.centers.shape
    objective = 0.0
    for index in range(len(groups)):
        group, heaviest = groups[index], highest(load(weights, index * LANES))
        weight = cast(load(weights, index * LANES) * (1 / heaviest), np.float32)
        least, largest, squares = _share_in_strips((group, shares), fuzzy)
        sums[k, 0] += heaviest * total(squares * weight)
        # With the best memberships, a point's terms sum to its nearest center's over its membership there.
        pull, factor = _weighed(largest, fuzzy.m, weight)
        objective += heaviest * factor * total(cast(pull / largest, np.float64) * cast(least, np.float64))
        for which in range(k):
            pull, factor = _weighed(load(shares, which), fuzzy.m, weight)
            sums[which, n_dims] += heaviest * factor * total(pull)
            for dim in range(n_dims):
                gap = load(group, dim) - fuzzy.centers[which, dim]
                sums[which, dim] += heaviest * factor * total(pull * gap)
    return objective


@kernel
def _move(centers: np.ndarray, sums: np.ndarray) -> float:
    """Move each center by its mean offset, and return the longest move."""
    k, n_dims = centers.shape
    longest = 0.0
    for which in range(k):
        moved = 0.0
        for dim in range(n_dims):
            before = np.float64(centers[which, dim])
            centers[which, dim] = before + sums[which, dim] / max(sums[which, n_dims], 1e-308)
            moved += square(centers[which, dim] - before)
        longest = max(longest, moved)
    return np.sqrt(longest)


@kernel
def _settle(
    groups: np.ndarray, weights: np.ndarray, fuzzy: _Fuzzy, shares: np.ndarray, sums: np.ndarray, tol: float
) -> None:
    """A trial: iterate in place until no center moves further than `tol`."""
    for _ in range(_TRIAL_ITERATIONS):
        sums.fill(0)
        _add_weighted_offsets(groups, weights, fuzzy, shares, sums)
        if _move(fuzzy.centers, sums) <= tol:
            break
