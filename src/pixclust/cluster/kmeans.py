"""k-means: the centers that minimize the weighted sum of squared distances to the nearest one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from pixclust.checks import flag, number, one_of, whole_number
from pixclust.cluster.algorithms.components import principal_components
from pixclust.cluster.algorithms.escape import FEW_POINTS, escape
from pixclust.cluster.algorithms.lloyd import Lloyd, Stop
from pixclust.cluster.algorithms.optimum import optimal_centers
from pixclust.cluster.arranging import by_class, error_of, nearest_of, thinned
from pixclust.cluster.method import Fit, Method, Run, Step, iterate
from pixclust.cluster.nearest import PRUNE_ABOVE_K
from pixclust.cluster.seeding import InitLike, checked_init, start
from pixclust.errors import OptionError
from pixclust.summary.points import Points

#: The default `tol`, as a fraction of the width of the summary's cells.
_TOL_IN_CELLS = 0.05

#: On rough points, stop when an iteration lowers the error by less than this fraction. On noise the centers
#: would drift for hundreds of iterations.
_LEAST_GAIN = 3e-4

#: The starts that "auto" tries on a few heavy points, such as a faint photo has. One start often ends 2% from
#: the best error, and two that agree may both be 6% from it.
_STARTS_FOR_FEW = 6

#: In more dimensions than this, cells merge few pixels, so "auto" searches for its start on subsamples.
_MOST_CELL_DIMS = 4
#: The size of such a subsample, at least.
_SEARCHED = 1024
#: Its size for each class, if that is more.
_SEARCHED_PER_CLASS = 32
#: A search that lowers the error by more than this fraction is followed by another, up to a limit.
_SEARCH_GAIN, _MOST_SEARCHES = 0.02, 6

#: In many dimensions the search is made along K principal axes and this many more. The means of K classes
#: span fewer than K, but the axes are only estimated.
_SPARE_AXES = 4
#: More axes than this lower the error by less than 0.1%.
_MOST_AXES = 24

#: The classes found along those axes stand if their pixels' nearest means lower the error by less than this
#: fraction. That is estimated from about `_CHECKED` points.
_LEAST_GAIN_IN_ALL_DIMS, _CHECKED = 1e-3, 512


@dataclass(frozen=True)
class KMeans(Method):
    """k-means. By default one band gets its global optimum, which for K=2 is Otsu's threshold.

    Attributes:
        init: "split" (deterministic), "k-means++", "random", or (K, bands) centers in the image's units.
        n_init: how many starts to try, keeping the best. After a "split", the others are k-means++.
        max_iter: the most iterations from a start.
        tol: stop when no center moves further than this, in the working space. By default, stop when the
            moves or the gains are much finer than the summary; where that is exact, when no point changes
            its class.
        trim: the share of the pixels, farthest from their centers, that is left out of the start and of
            each update. They are still labeled.
        refine: after converging, try to escape from the local minimum. By default, only from "split",
            and on colors with fewer tries.
        algorithm: "lloyd" iterates from the starts that `init` and `n_init` name. "auto" does that too if one
            of those, `trim` or `refine=False` is given. Otherwise it solves one band exactly, and for more
            bands searches from as many starts as the points need.
    """

    distances: ClassVar[tuple[str, ...]] = ("tol",)

    init: InitLike = "split"
    n_init: int = 1
    max_iter: int = 300
    tol: float | None = None
    trim: float = 0.0
    refine: bool | None = None
    algorithm: Literal["auto", "lloyd"] = "auto"

    def __post_init__(self) -> None:
        object.__setattr__(self, "init", checked_init(self.init))
        whole_number("max_iter", self.max_iter, 1)
        number("tol", self.tol or 0)
        flag("refine", self.refine or False)
        one_of("algorithm", self.algorithm, ("auto", "lloyd"))
        number("trim", self.trim, below=1)
        if whole_number("n_init", self.n_init, 1) > 1 and not isinstance(self.init, str):
            raise OptionError(f"n_init={self.n_init} cannot apply: init gives the one start to use.")

    @property
    def chooses_start(self) -> bool:
        """Whether the options leave the start, and so the choice of solver, to this class."""
        is_plain = self.init == "split" and self.n_init == 1 and not self.trim and self.refine is not False
        return self.algorithm == "auto" and is_plain

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return 0 if complete and self._is_optimal(n_dims) else super().cell_tolerance(n_dims, complete)

    def fit_local(self, points: Points, k: int, seed: int) -> Run:
        if self._is_optimal(points.n_dims):
            return self._descend(points, optimal_centers(points, k))
        if self.chooses_start:
            return self._searched(points, k, seed)
        others: InitLike = "k-means++" if self.init == "split" else self.init
        runs = (
            self._from_start(points, k, others if attempt else self.init, seed, attempt)
            for attempt in range(self.n_init)
        )
        return min(runs, key=_objective)

    def _searched(self, points: Points, k: int, seed: int) -> Run:
        """Search on some of many points, or from several starts on few."""
        size, n_axes = max(_SEARCHED, _SEARCHED_PER_CLASS * k), min(k + _SPARE_AXES, _MOST_AXES)
        if points.n_dims > 2 * n_axes and len(points) > size:
            return self._by_components(points, k, n_axes, seed)
        if points.n_dims > _MOST_CELL_DIMS and len(points) > 2 * size:
            return self._descend(*self._found_on_some(points, k, size, seed))
        best = self._from_start(points, k, "split", seed, 0)
        has_many_minima = (
            2 < k < len(points) < min(FEW_POINTS, points.weights.sum() / 2) and not points.hidden
        )
        for attempt in range(1, _STARTS_FOR_FEW if has_many_minima else 1):
            other = self._from_start(points, k, "k-means++", seed, attempt)
            best = min(best, other, key=_objective)
        return best

    def _by_components(self, points: Points, k: int, n_axes: int, seed: int) -> Run:
        """Search in the principal components, and take the means of the classes found there.

        They are iterated in all dimensions only if the fit must be exact, or if the axes missed something.
        """
        reduced = principal_components(points, n_axes, seed)
        found = self._searched(reduced, k, seed)
        labels = nearest_of(reduced, found.fit.centers)[0]
        lloyd = Lloyd.of_classes(points, labels, k)
        may_end = points.rough and self.tol is None and lloyd.class_sizes.all()
        if may_end and _gain_of_assigning(points, lloyd.centers, labels) < _LEAST_GAIN_IN_ALL_DIMS:
            error = error_of(points, lloyd.centers, labels)
            return Run((Step(Fit(lloyd.centers), error + points.hidden),), found.converged, error)
        return self._descend(by_class(points, labels) if k > PRUNE_ABOVE_K else points, lloyd.centers)

    def _found_on_some(self, points: Points, k: int, size: int, seed: int) -> tuple[Points, Lloyd]:
        """The points, perhaps in another order, and the best centers of a few searches on subsamples.

        Each goes on from the best so far, and its subsample favors the points which that fits worst. So a
        rare class that one draw missed is in the next.
        """
        some = thinned(points, size, seed)
        # A few heavy points may take all the draws.
        centers = self._from_start(some if len(some) >= k else points, k, "split", seed, 0).fit.centers
        points = by_class(points, nearest_of(points, centers)[0]) if k > PRUNE_ABOVE_K else points
        best = Lloyd(points, centers)
        least = best.settle(2, 0.0)
        for attempt in range(1, _MOST_SEARCHES):
            search = Lloyd(thinned(points, size, seed + attempt, best.state.distances), best.centers)
            search.assign()
            if not escape(search, seed + attempt, thorough=True):
                break
            trial, before = Lloyd(points, search.centers), least
            if (error := trial.settle(2, 0.0)) < least:
                best, least = trial, error
            if least > before * (1 - _SEARCH_GAIN):
                break
        return points, best

    def _is_optimal(self, n_dims: int) -> bool:
        return n_dims == 1 and self.chooses_start

    def _from_start(self, points: Points, k: int, init: InitLike, seed: int, attempt: int) -> Run:
        if self.trim:
            spread = ((points.values - _median(points)).astype(float) ** 2).sum(axis=1)
            centers = start(self._trimmed(points, spread, k), k, init, (seed, attempt))[1]
        else:
            points, centers = start(points, k, init, (seed, attempt))
        lloyd = Lloyd(points, centers)
        run = self._descend(points, lloyd)
        if not run.converged or not (self.init == "split" if self.refine is None else self.refine):
            return run
        if self.trim or len(run.fit.centers) < len(centers):
            lloyd = Lloyd(self._inliers(points, run.fit.centers), run.fit.centers)
            lloyd.assign()
        # On binned colors, two more rounds lower the error by only 0.1%.
        if not escape(lloyd, seed, bool(self.refine or not points.hidden or points.n_dims > 3)):
            return run
        refined = self._descend(points, lloyd.centers if self.trim else lloyd)
        if len(lloyd.centers) != len(refined.fit.centers):
            return run
        return refined._replace(history=(*run.history, *refined.history))

    def _descend(self, points: Points, initial: np.ndarray | Lloyd) -> Run:
        """Iterate from some centers. Those that no point can be found for are dropped."""
        lloyd = initial if isinstance(initial, Lloyd) else Lloyd(points, initial)
        tol = _TOL_IN_CELLS * points.cell if self.tol is None else self.tol
        gain = _LEAST_GAIN * (self.tol is None and points.rough)
        if self.trim:
            run = iterate(self._trimmed_steps(points, lloyd), self.max_iter, tol, gain)
        else:
            centers, errors, converged = lloyd.descend(Stop(self.max_iter, gain, float(tol), points.hidden))
            run = Run(tuple(map(Step, map(Fit, centers), errors)), converged)
        used = lloyd.class_sizes.nonzero()[0]
        run = run.reordered(used) if len(used) < len(lloyd.centers) else run
        return run._replace(error=_objective(run) - points.hidden)

    def _trimmed_steps(self, points: Points, lloyd: Lloyd) -> Iterator[tuple[Fit, float, float]]:
        """The start and each iteration, whose update is made from the points nearest their centers."""
        moved = np.inf
        while True:
            lloyd.assign()
            inliers = Lloyd(self._trimmed(points, lloyd.state.distances, len(lloyd.centers)), lloyd.centers)
            objective = inliers.assign() + points.hidden
            yield Fit(lloyd.centers.copy()), objective, moved
            moved = inliers.update()
            lloyd.move_to(inliers.centers)

    def _inliers(self, points: Points, centers: np.ndarray) -> Points:
        if not self.trim:
            return points
        return self._trimmed(points, nearest_of(points, centers)[1], len(centers))

    def _trimmed(self, points: Points, distances: np.ndarray, k: int) -> Points:
        """The points without the farthest share of their weight, but never fewer than `k` of them."""
        order = distances.argsort(kind="stable")
        weights = points.weights[order]
        allowed = (1 - self.trim) * weights.sum() - (weights.cumsum() - weights)
        kept = np.empty(len(points))
        least = np.where(np.arange(len(points)) < k, 1e-9 * weights, 0)
        kept[order] = np.maximum(np.minimum(weights, allowed), least)
        return replace(points, weights=kept).take(np.flatnonzero(kept))


def _objective(run: Run) -> float:
    return run.history[-1].objective


def _gain_of_assigning(points: Points, centers: np.ndarray, labels: np.ndarray) -> float:
    """About what share of their error the points would lose by leaving their classes for the nearest."""
    checked = np.arange(0, len(points), 1 + len(points) // _CHECKED)
    some = points.take(checked)
    return 1 - Lloyd(some, centers).assign() / (error_of(some, centers, labels[checked]) or 1e-300)


def _median(points: Points) -> np.ndarray:
    """The weighted median of each dimension."""
    order = points.values.argsort(axis=0)
    below = (points.weights[order].cumsum(axis=0) < points.weights.sum() / 2).sum(axis=0)
    dims = np.arange(points.n_dims)
    return points.values[order[below, dims], dims]
