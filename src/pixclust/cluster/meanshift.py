"""Mean shift: the classes are the peaks of the points' density, and a point takes the one it climbs to."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from pixclust.checks import number
from pixclust.cluster.climbing import Rests, climb
from pixclust.cluster.lloyd import Lloyd
from pixclust.cluster.method import Fit, Method, Outcome, Step
from pixclust.cluster.nearest import Codebook, Regrouping, nearest, regrouped, squared_distance
from pixclust.cluster.seeding import start
from pixclust.cluster.soft import squared_spread
from pixclust.color.spaces import LARGEST_LOCAL, Frame
from pixclust.errors import DataError, OptionError
from pixclust.limits import MAX_CLASSES
from pixclust.runtime.kernel import Kernel, kernel
from pixclust.runtime.lanes import LANES, bitmask, first_bit, highest, load, store, where
from pixclust.summary.points import Points

#: Cells are made finer if their pixels lie further from their mean than this share of the bandwidth.
_CELL_IN_BANDWIDTHS = 0.15

#: An estimated bandwidth is this share of the points' deviation from their mean.
_BANDWIDTH_IN_DEVIATIONS = 0.3

#: It also reaches this share of the weight from most points, which matters for noise in many bands.
_NEIGHBORS = 0.01
_PROBES = 16

#: With an estimated bandwidth, a mode with less than this share of the weight joins the nearest larger one,
#: unless that is more than `_APART` bandwidths away.
_RARE = 0.005
_APART = 5


@dataclass(frozen=True, eq=False)
class Modes(Fit):
    """The modes, as `centers`, and a map of their basins: a point takes the mode of its nearest anchor.

    Attributes:
        bandwidth: the radius that was used, in the working space.
        anchors: (anchors, D), the modes and enough of the fitted points to give all the others their mode.
        anchor_modes: (anchors,), the mode that each climbs to.
    """

    kind: ClassVar[str] = "meanshift"

    bandwidth: float
    anchors: np.ndarray = field(repr=False)
    anchor_modes: np.ndarray = field(repr=False)

    def classifier(self, frame: Frame) -> tuple[Kernel, Any]:
        codebook, centers = Codebook.of(frame.local(self.anchors)), frame.local(self.centers)
        return regrouped, Regrouping(nearest, codebook, self.anchor_modes.astype(np.int32), centers.T.copy())

    def reordered(self, order: np.ndarray) -> Self:
        return replace(super().reordered(order), anchor_modes=order.argsort()[self.anchor_modes])

    def check(self) -> None:
        number("its bandwidth", self.bandwidth, above=True)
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

    bandwidth: float | None = None
    spatial_radius: float | None = None

    def __post_init__(self) -> None:
        for name in ("bandwidth", "spatial_radius"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), above=True)

    def sample_size(self, k: int | None, n_dims: int) -> int:
        # In many bands cells merge few pixels, and the climb's time grows with the square of the points.
        return max(3000, 40_000 if n_dims <= 3 else 60_000 // n_dims)

    def blur(self, n_dims: int, complete: bool) -> float:
        return 0.04 if n_dims > 1 else 0.002

    def fit(self, points: Points, k: None, seed: int) -> Outcome:
        if self.spatial_radius is not None:
            raise OptionError("spatial_radius cannot apply: only regions uses the positions of pixels.")
        frame = points.frame
        points = start(points, min(len(points) // (LANES // 2) + 1, MAX_CLASSES), "split", seed)[0]
        bandwidth = estimate_bandwidth(points) if self.bandwidth is None else self.bandwidth / frame.unit
        reach = min(max(bandwidth, 1 / LARGEST_LOCAL), 128 * LARGEST_LOCAL)
        rests = climb(points, reach)
        modes, labels = _modes(points, rests, reach, self.bandwidth is None)
        anchors, anchor_modes = _anchors(points, modes, labels)
        fit = Modes(frame.working(modes), bandwidth * frame.unit, frame.working(anchors), anchor_modes)
        squares = np.square(points.values - modes[labels], dtype=float).sum(axis=1)
        objective = (float((squares * points.weights).sum()) + points.hidden) * frame.unit**2
        allowed = (_CELL_IN_BANDWIDTHS * reach * frame.unit) ** 2 * float(points.weights.sum())
        return Outcome(
            (Step(fit, objective),), rests.converged, allowed / 3 / self.blur(points.n_dims, False)
        )


def estimate_bandwidth(points: Points) -> float:
    """A local radius that gives a handful of modes on a photo, and one for each patch of a noisy picture."""
    running = points.weights.cumsum()
    count = running[-1]
    spread = squared_spread(points)
    order = spread.argsort(kind="stable")
    # Hot pixels must not set the scale, unless nothing else varies.
    cap = spread[order[min(points.weights[order].cumsum().searchsorted((1 - _RARE) * count), len(order) - 1)]]
    deviation = math.sqrt((points.weights * np.minimum(spread, cap)).sum() / count)
    radii = []
    for probe in running.searchsorted((np.arange(_PROBES) + 0.5) * count / _PROBES):
        lloyd = Lloyd(points, points.values[probe : probe + 1])
        lloyd.assign()
        distances = lloyd.state.distances
        order = distances.argsort()
        radii.append(
            distances[
                order[min(points.weights[order].cumsum().searchsorted(_NEIGHBORS * count), len(order) - 1)]
            ]
        )
    level = 1.5 * max(points.step / points.frame.unit, points.cell)
    return max(_BANDWIDTH_IN_DEVIATIONS * deviation, 1.5 * math.sqrt(np.median(radii)), level) or 1.0


def _modes(points: Points, rests: Rests, bandwidth: float, drop_rare: bool) -> tuple[np.ndarray, np.ndarray]:
    """The local modes, and each point's. Of rests within the bandwidth, the densest is kept."""
    order = (-rests.densities).argsort(kind="stable")
    places, weights = rests.places[order], np.bincount(rests.of_points, points.weights)[order]
    modes = _apart(Points(places, weights), np.full(len(places), bandwidth))
    labels = _nearest(rests.places, modes)[rests.of_points]
    if drop_rare:
        shares = np.bincount(labels, points.weights, len(modes)) / points.weights.sum()
        order = (-shares).argsort(kind="stable")
        kept = _apart(
            Points(modes[order], shares[order]), np.where(shares[order] < _RARE, _APART * bandwidth, 0)
        )
        modes, labels = kept, _nearest(modes, kept)[labels]
    return modes, labels


def _apart(points: Points, radii: np.ndarray) -> np.ndarray:
    """The points that have no earlier kept point within their radius."""
    limits = np.square(radii).astype(np.float32)
    kept = np.empty(MAX_CLASSES + 1, np.int64)
    count = _keep_apart(points.groups, points.values, limits, kept)
    if count > MAX_CLASSES:
        raise DataError(f"Mean shift found more than {MAX_CLASSES} modes. Give a larger bandwidth.")
    return points.values[kept[:count]]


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


def _nearest(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    lloyd = Lloyd(Points(values, np.ones(len(values))), centers)
    lloyd.assign()
    return lloyd.state.labels


def _anchors(points: Points, modes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The modes, and as few points as will give every point its label by the nearest (Hart's condensing)."""
    lloyd = Lloyd(points, modes)
    lloyd.assign()
    given, distances = lloyd.state.labels, lloyd.state.distances
    weights = (points.weights / points.weights.max()).astype(np.float32)
    chosen, batch = [], np.empty(max(1, (1 << 28) // points.groups.size), np.int64)
    while count := _add_anchors(points.groups, points.values, weights, labels, given, distances, batch):
        chosen += batch[:count].tolist()
    return np.concatenate([modes, points.values[chosen]]), np.concatenate(
        [np.arange(len(modes)), labels[chosen]]
    )


@kernel
def _add_anchors(
    groups: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    given: np.ndarray,
    distances: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """Make anchors of the worst points that are `given` a wrong label, until `chosen` is full or none is."""
    for count in range(len(chosen)):
        worst, point = np.float32(0), 0
        for at in range(0, len(labels), LANES):
            harm = where(load(given, at) != load(labels, at), load(weights, at), 0)
            harm = where(load(distances, at) > 0, harm, 0)
            if bitmask(harm > worst):
                worst = highest(harm)
                point = at + first_bit(bitmask(harm == worst))
        if not worst:
            return count
        chosen[count] = point
        for index in range(len(groups)):
            at = index * LANES
            distance, before = squared_distance(groups[index], values[point]), load(distances, at)
            store(given, at, where(distance < before, labels[point], load(given, at)))
            store(distances, at, min(distance, before))
    return len(chosen)
