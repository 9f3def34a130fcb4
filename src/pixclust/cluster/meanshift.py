"""Mean shift: the classes are the peaks of the points' density, and a point takes the one it climbs to."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from pixclust.checks import number
from pixclust.cluster.algorithms.basins import MOST_GRID_DIMS, ModeGrid, anchors_of, grid_width, mode_on_grid
from pixclust.cluster.algorithms.climbing import Rests, climb
from pixclust.cluster.arranging import nearest_of, squared_spread, thinned
from pixclust.cluster.method import Fit, Method, Run, Step
from pixclust.cluster.nearest import Codebook, Regrouping, nearest, regrouped, squared_distance
from pixclust.cluster.seeding import start
from pixclust.color.spaces import LARGEST_LOCAL, Scaling
from pixclust.errors import DataError, OptionError
from pixclust.image.blocks import grouped
from pixclust.limits import MAX_CLASSES
from pixclust.runtime.kernel import Kernel, kernel
from pixclust.runtime.lanes import LANES, load, store, where
from pixclust.summary.points import Points

#: The RMS distance allowed between a cell's pixels and their mean, as a fraction of the bandwidth.
_CELL_IN_BANDWIDTHS = 0.11

#: A cell at the edge of the window lies partly inside it, so its weight fades over this fraction of its
#: width. Counting it wholly or not at all would make small false peaks.
_RIM = 0.35

#: An estimated bandwidth is at least this fraction of the points' standard deviation.
_BANDWIDTH_IN_DEVIATIONS = 0.3

#: From a typical point it must also reach this fraction of the weight, which matters in many bands.
_NEIGHBORS = 0.01
#: It exceeds that reach, and the step between integer levels, by this factor.
_MARGIN = 1.5
#: The reach is measured from `_PROBES` points to a subsample of this size.
_FEW_POINTS = 512
_PROBES = 16

#: With an estimated bandwidth, a mode with less than this fraction of the weight joins the nearest larger
#: one.
_RARE = 0.005
#: A rare mode stays if the nearest larger one is more bandwidths away than this, and joining it would add
#: more than the fraction `_TELLING` to the error.
_APART = 3
_TELLING = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class Modes(Fit):
    """The modes, as `centers`, and a map of their basins: a point takes the mode of its nearest anchor.

    Attributes:
        bandwidth: the radius that was used, in the working space.
        anchors: (anchors, D), the modes and enough of the fitted points to mark out their basins.
        anchor_modes: (anchors,), the mode that each climbs to.
        grain: if not 0, values are rounded to multiples of this before their nearest anchor is found, which
            can then be remembered. It is as fine as the summary of the fit, or finer.
    """

    kind: ClassVar[str] = "meanshift"

    bandwidth: float
    anchors: np.ndarray = field(repr=False)
    anchor_modes: np.ndarray = field(repr=False)
    grain: float = 0.0

    def classifier(self, scaling: Scaling) -> tuple[Kernel, object]:
        codebook, centers = Codebook.of(scaling.local(self.anchors)), scaling.local(self.centers)
        modes = self.anchor_modes.astype(np.int32)
        if self.grain:
            return mode_on_grid, ModeGrid.of(codebook, modes, centers, self.grain / scaling.unit)
        return regrouped, Regrouping(nearest, codebook, modes, centers.T.copy())

    def in_working_space(self, scaling: Scaling) -> Self:
        return replace(
            super().in_working_space(scaling),
            bandwidth=self.bandwidth * scaling.unit,
            anchors=scaling.working(self.anchors),
            grain=self.grain * scaling.unit,
        )

    def reordered(self, order: np.ndarray) -> Self:
        return replace(super().reordered(order), anchor_modes=order.argsort()[self.anchor_modes])

    def check(self) -> None:
        number("its bandwidth", self.bandwidth, above=True)
        if number("its grain", self.grain) and self.centers.shape[1] > MOST_GRID_DIMS:
            raise ValueError(f"it has a grain, but more than {MOST_GRID_DIMS} dimensions")
        modes = np.asarray(self.anchor_modes)
        if modes.ndim != 1 or np.shape(self.anchors) != (len(modes), self.centers.shape[1]):
            raise ValueError("its anchors do not match its anchor_modes and centers")
        if modes.dtype.kind != "i" or set(modes.tolist()) != set(range(len(self.centers))):
            raise ValueError("its anchor_modes are not the numbers of its centers")


@dataclass(frozen=True)
class MeanShift(Method):
    """Mean shift, for classes of any shape and an unknown number.

    Attributes:
        bandwidth: the radius within which points attract, in the working space. The smaller it is, the more
            classes there are. By default it is estimated, and modes with under 0.5% of the pixels join a
            neighbor.
        spatial_radius: for `regions` only, the radius in pixels.
    """

    fit_type: ClassVar[type[Fit]] = Modes
    takes_k: ClassVar[bool] = False
    distances: ClassVar[tuple[str, ...]] = ("bandwidth",)
    #: The climb's time grows with the square of the points, so it would outgrow that of labeling.
    costly_bands: ClassVar[float] = math.inf

    bandwidth: float | None = None
    spatial_radius: float | None = None

    def __post_init__(self) -> None:
        for name in ("bandwidth", "spatial_radius"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), above=True)

    def sample_size(self, k: int | None, n_dims: int) -> int:
        # In many bands cells merge few pixels, and the climb's time grows with the square of the points.
        return max(3000, (40_000 if self.bandwidth else 20_000) if n_dims <= 3 else 60_000 // n_dims)

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return (0.04 if self.bandwidth else 0.08) if n_dims > 1 else 0.002

    def fit_local(self, points: Points, k: None, seed: int) -> Run:
        if self.spatial_radius is not None:
            raise OptionError("spatial_radius cannot apply: only regions uses the positions of pixels.")
        points = start(points, min(len(points) // (LANES // 2) + 1, MAX_CLASSES), "split", seed)[0]
        bandwidth = estimate_bandwidth(points) if self.bandwidth is None else self.bandwidth
        reach = min(max(bandwidth, 1 / LARGEST_LOCAL), 128 * LARGEST_LOCAL)
        # The textbook's flat kernel stalls between the levels of integers. An estimated one is softer.
        rim = _RIM * points.cell if self.bandwidth else max(points.cell, points.step)
        rests = climb(points, reach, min(rim, reach))
        modes, labels = _modes(points, rests, reach)
        if self.bandwidth is None:
            modes, labels = _without_rare(points, modes, labels, reach)
        anchors, anchor_modes = anchors_of(points, modes, labels)
        fit = Modes(
            modes, bandwidth=bandwidth, anchors=anchors, anchor_modes=anchor_modes, grain=grid_width(points)
        )
        allowed = (_CELL_IN_BANDWIDTHS * reach) ** 2 * float(points.weights.sum())
        step = Step(fit, _error(points, modes.take(labels, axis=0)))
        return Run((step,), rests.converged, allowed / self.cell_tolerance(points.n_dims, False))


def estimate_bandwidth(points: Points) -> float:
    """A local radius that gives a handful of modes on a photo, and one for each patch of a noisy picture."""
    few = thinned(_without_fill(points), _FEW_POINTS, 0)
    shares = few.weights / few.weights.sum()
    deviation = _robust_deviation(few, shares)
    probes = few.values[shares.cumsum().searchsorted((np.arange(_PROBES) + 0.5) / _PROBES)]
    gaps = few.values.T.copy() - probes[:, :, None]
    # The root of the count is the usual number of neighbors for an estimate of density.
    neighbors = min(max(_NEIGHBORS, 2 / math.sqrt(few.weights.sum())), 0.2)
    crowding = math.sqrt(np.median(_quantile((gaps * gaps).sum(axis=1), shares, neighbors)))
    least = _MARGIN * max(crowding, points.step)
    if _is_tip_of_peak(points, max(_BANDWIDTH_IN_DEVIATIONS * deviation, least)):
        few = thinned(points, _FEW_POINTS, 0)
        deviation = _robust_deviation(few, few.weights / few.weights.sum())
    return max(_BANDWIDTH_IN_DEVIATIONS * deviation, least) or 1.0


def _is_tip_of_peak(points: Points, bandwidth: float) -> bool:
    """Whether the heaviest point is no fill, as its window overlaps the next one's: a ground of noise."""
    heaviest = points.values[points.weights.argsort(kind="stable")[-2:]]
    return math.dist(heaviest[0], heaviest[-1]) <= 2 * bandwidth


def _without_fill(points: Points) -> Points:
    """The points, with the heaviest weighing only as much as the next.

    A fill value or a blank background says nothing of the spread of the rest, however many pixels have it.
    """
    runner_up = np.partition(points.weights, -2)[-2] if len(points) > 1 else np.inf
    return replace(points, weights=np.minimum(points.weights, runner_up))


def _robust_deviation(points: Points, shares: np.ndarray) -> float:
    """The RMS distance from the mean. Hot pixels neither move that mean nor count at their full distance."""
    spread = squared_spread(points)
    usual = shares * (spread <= _quantile(spread, shares, 1 - _RARE))
    gaps = points.values - np.einsum("i,ij", usual / usual.sum(), points.values)
    spread = np.einsum("ij,ij->i", gaps, gaps)
    return math.sqrt((shares * np.minimum(spread, spread.max(where=usual > 0, initial=0))).sum())


def _quantile(values: np.ndarray, shares: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis, the least value that has `share` of the weight at or below it."""
    order = values.argsort()
    rank = (shares[order].cumsum(axis=-1) < share).sum(axis=-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, rank, -1), -1)[..., 0]


def _modes(points: Points, rests: Rests, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """The local modes, and each point's. Of rests within the bandwidth, the densest is kept."""
    order = (-rests.densities).argsort(kind="stable")
    modes = _apart(rests.places[order], bandwidth)
    return modes, _nearest(rests.places, modes)[0][rests.of_points]


def _without_rare(
    points: Points, modes: np.ndarray, labels: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """The modes and labels after each rare mode has joined the nearest other, unless it stands out."""
    sizes = np.bincount(labels, points.weights, len(modes))
    kept = sizes >= min(_RARE * sizes.sum(), sizes.max())
    joined, gaps = _nearest(modes, modes[kept])
    error = _error(points, modes[kept][joined[labels]])
    kept |= (gaps > (_APART * bandwidth) ** 2) & (sizes * gaps > _TELLING * error)
    return modes[kept], _nearest(modes, modes[kept])[0][labels]


def _error(points: Points, ends: np.ndarray) -> float:
    """The local sum of squares from the points to where each ends."""
    gaps = (points.values - ends).astype(float)
    return float((np.einsum("ij,ij->i", gaps, gaps) * points.weights).sum()) + points.hidden


def _apart(places: np.ndarray, radius: float) -> np.ndarray:
    """The places that have no earlier kept place within the radius."""
    kept = np.empty(MAX_CLASSES + 1, np.int64)
    count = _keep_apart(grouped(places), places, np.full(len(places), radius**2, np.float32), kept)
    if count > MAX_CLASSES:
        raise DataError(f"Mean shift found more than {MAX_CLASSES} modes. Give a larger bandwidth.")
    return places[kept[:count]]


@kernel
def _keep_apart(groups: np.ndarray, values: np.ndarray, limits: np.ndarray, kept: np.ndarray) -> int:
    """A point that is ruled out gets a limit of -1."""
    count = 0
    for point in range(len(values)):
        if limits[point] < 0 or count == len(kept):
            continue
        kept[count] = point
        count += 1
        for index in range(point // LANES, len(groups)):
            limit = load(limits, index * LANES)
            store(
                limits,
                index * LANES,
                where(squared_distance(groups[index], values[point]) <= limit, -1, limit),
            )
    return count


def _nearest(values: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return nearest_of(Points(values, np.ones(len(values))), centers)
