"""Classes from examples: the points are clustered finely, and the examples give each cluster a class.

Distance is measured in units of the spread within the examples' classes. A cluster's class follows both the
nearest examples and the clusters with which it shares many points (label propagation on an anchor graph), so
borders between classes move into the gaps of the unmarked points.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Method
from pixclust.cluster.nearest import Codebook, nearest, nearest_to_lane, squared_distance
from pixclust.cluster.soft import distance_to_own, write_memberships
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import Kernel, in_strips, inline
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    first_bit,
    fma,
    lane_numbers,
    load,
    lowest,
    scratch,
    splat,
    store,
    take,
    where,
)
from pixclust.summary.rows import summarize_rows

#: More dimensions than this are reduced to their principal components.
_MOST_DIMS = 32

#: The covariance within classes is shrunk this far toward a sphere, as a few examples estimate it poorly.
_SHRINKAGE = 0.3

#: The weight of squared distance along an axis on which the classes' means agree. Their looks may not.
_LEAST_WEIGHT = 0.1

#: The clusters of the unmarked points. Twice as many gained little on the scenes that were tried.
_CLUSTERS = 64

#: A class's examples are summarized by up to this many *prototypes*, so that it may have several looks.
_PROTOTYPES = 24

#: With very many classes each gets fewer, so that there are at most this many in all.
_MOST_PROTOTYPES = 1024

#: When a prototype votes on clusters, it is averaged with its class's mean, which counts as this many
#: examples. One stray example then claims little.
_MEAN_WEIGHT = 3.0

#: Each point links its nearest few anchors. With two, thin parts of the graph fall apart.
_LINKED = 4

#: The weight of a clear vote, beside 1 for the linked anchors. A close vote leaves the decision to those.
_MOST_TRUST = 4.0

#: The weight of a tied vote, which still decides for a cluster that has no links.
_LEAST_TRUST = 0.01

#: A point that is less than halfway from an anchor to the nearest of another class has that anchor's class.
#: This is the square of a half, less room for rounding.
_SURE_SHARE = 0.249

#: Up to this many anchors are tried in that way on a group, before all are measured.
_SHORTCUTS = 4

#: Clusters only have to cover the points, so their fit stops early.
_QUICK = KMeans(max_iter=10, refine=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExampleFit(Fit):
    """A point takes the class of its nearest anchor. `centers` are the classes' means.

    Attributes:
        axes: (at most 32, D), the projection after which distance is measured.
        anchors: (anchors, D), the examples' prototypes and the clusters' centers.
        anchor_classes: (anchors,).
    """

    kind: ClassVar[str] = "examples"

    axes: np.ndarray = field(repr=False)
    anchors: np.ndarray = field(repr=False)
    anchor_classes: np.ndarray = field(repr=False)

    def classifier(self, scaling: Scaling) -> tuple[Kernel, object]:
        return _classify, (self._projected(scaling), scaling.local(self.centers))

    def memberships(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        anchors = self._projected(scaling)
        write_memberships(groups, _share, anchors, anchors.codebook.rows.size, out)

    def in_working_space(self, scaling: Scaling) -> Self:
        return replace(super().in_working_space(scaling), anchors=scaling.working(self.anchors))

    def reordered(self, order: np.ndarray) -> Self:
        return replace(super().reordered(order), anchor_classes=order.argsort()[self.anchor_classes])

    def check(self) -> None:
        (k, n_dims), classes = self.centers.shape, np.asarray(self.anchor_classes)
        if np.shape(self.axes)[1:] != (n_dims,) or len(self.axes) > _MOST_DIMS or abs(self.axes).max() > 2:
            raise ValueError("its axes do not match its centers")
        if classes.ndim != 1 or np.shape(self.anchors) != (len(classes), n_dims):
            raise ValueError("its anchors do not match its anchor_classes and centers")
        if classes.dtype.kind != "i" or set(classes.tolist()) != set(range(k)):
            raise ValueError("its anchor_classes are not the numbers of its centers")

    def _projected(self, scaling: Scaling) -> "_Anchors":
        # In the order of their classes, a tie goes to the same class in labels and in memberships.
        order = self.anchor_classes.argsort(kind="stable")
        local, axes = scaling.local(self.anchors[order]), np.ascontiguousarray(self.axes, np.float32)
        rows = np.einsum("ad,pd->ap", local - local[0], axes, order="C")
        return _Anchors(local[0].copy(), axes, Codebook.of(rows), self.anchor_classes[order].astype(np.int32))


def fit_examples(
    unmarked: np.ndarray, examples: np.ndarray, classes: np.ndarray, method: Method | None, seed: int
) -> ExampleFit:
    """Fit (n, D) local values. `classes` are those of the `examples`; none from 0 to K - 1 is missing."""
    k, origin = int(classes.max()) + 1, examples.mean(axis=0, dtype=float)
    unmarked, members = unmarked - origin, [examples[classes == each] - origin for each in range(k)]
    axes = _axes(unmarked, members)
    back = np.linalg.pinv(axes)
    points, members = unmarked @ axes.T, [each @ axes.T for each in members]
    most = max(1, min(_PROTOTYPES, _MOST_PROTOTYPES // k))
    prototypes = [_centers(each, most, _QUICK, seed) for each in members]
    clusters = _centers(points, _CLUSTERS, method or _QUICK, seed)
    known = np.repeat(np.arange(k), list(map(len, prototypes)))
    votes = _votes(clusters, prototypes, members)
    anchors = np.vstack([*prototypes, clusters])
    links, nearest_anchors = _links(points, anchors)
    anchor_classes = np.concatenate([known, _propagated(links[len(known) :], known, votes)])
    found = anchor_classes[nearest_anchors]
    means = [np.vstack([unmarked[found == each], members[each] @ back.T]).mean(axis=0) for each in range(k)]
    return ExampleFit(
        means + origin, axes=axes, anchors=anchors @ back.T + origin, anchor_classes=anchor_classes
    )


def _axes(unmarked: np.ndarray, members: list[np.ndarray]) -> np.ndarray:
    """The projection under which the classes are about round, stretched along the axes that part them."""
    basis = np.eye(unmarked.shape[1])
    if len(basis) > _MOST_DIMS:
        total = np.cov(unmarked.T, bias=True) + np.cov(np.vstack(members).T, bias=True)
        basis = np.linalg.eigh(total)[1][:, -_MOST_DIMS:].T
    within = sum(np.atleast_2d(np.cov(basis @ each.T, bias=True)) for each in members)
    sphere = np.eye(len(basis))
    spread = np.trace(within) / len(basis)
    axes = (
        np.linalg.inv(np.linalg.cholesky((1 - _SHRINKAGE) * within / (spread or 1) + _SHRINKAGE * sphere))
        @ basis
    )
    means = np.array([axes @ each.mean(axis=0) for each in members])
    between, turn = np.linalg.eigh(np.atleast_2d(np.cov(means.T)))
    between = between.clip(np.finfo(float).tiny)
    telling = between / (between + spread / len(members))
    return (turn * np.sqrt(_LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * telling)).T @ axes


def _centers(rows: np.ndarray, k: int, method: Method, seed: int) -> np.ndarray:
    """At most `k` centers of the rows, or as many as `method` finds by itself."""
    points = summarize_rows(np.ascontiguousarray(rows), np.ones(len(rows)), None, seed).cells(0)
    if len(points) <= k:
        return points.scaling.working(points.values)
    return method.fit(points, k if method.takes_k else None, seed).fit.centers


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(rows, others), as one matrix product. None is quite 0, so that one can divide by them."""
    left = np.column_stack([rows, np.square(rows).sum(axis=1), np.ones(len(rows))])
    right = np.column_stack([-2 * others, np.ones(len(others)), np.square(others).sum(axis=1)])
    squares = left @ right.T
    return np.maximum(squares, np.finfo(float).tiny, out=squares)


def _votes(clusters: np.ndarray, prototypes: list[np.ndarray], members: list[np.ndarray]) -> np.ndarray:
    """(clusters, K) shares, which fall steeply with the distance to each class's nearest prototype."""
    distances = []
    for number, (own, examples) in enumerate(zip(prototypes, members, strict=True)):
        counts = np.bincount(_squared_distances(examples, own).argmin(axis=1), minlength=len(own))[:, None]
        shrunk = (counts * own + _MEAN_WEIGHT * examples.mean(axis=0)) / (counts + _MEAN_WEIGHT)
        # Another class may lie between a class's looks, so a prototype only ever moves away from the others.
        others = np.vstack(prototypes[:number] + prototypes[number + 1 :])
        before, after = (
            _squared_distances(each, others).min(axis=1, keepdims=True) for each in (own, shrunk)
        )
        shrunk = np.where(after > before, shrunk, own)
        distances.append(_squared_distances(clusters, shrunk).min(axis=1))
    votes = (np.min(distances, axis=0) / distances).T ** 4
    return votes / votes.sum(axis=1, keepdims=True)


def _links(points: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(anchors, anchors), the weight of the points that lie between each two; and each point's nearest."""
    distances, count = _squared_distances(points, anchors), len(anchors)
    rows, near, gaps = np.arange(len(points)), [], []
    for _ in range(min(_LINKED, count)):
        near.append(distances.argmin(axis=1))
        gaps.append(distances[rows, near[-1]])
        distances[rows, near[-1]] = np.inf
    with np.errstate(over="ignore"):
        shares = np.exp(-2 * (np.array(gaps) - gaps[0]) / gaps[1])
    shares /= shares.sum(axis=0)
    pairs = np.array(near)[:, None] * count + near
    links = np.bincount(pairs.ravel(), (shares[:, None] * shares).ravel(), count**2).reshape(count, count)
    np.fill_diagonal(links, 0)
    return links, near[0]


def _propagated(links: np.ndarray, known: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Each cluster's class. Its shares are a mean of its `votes` and of the shares of the linked anchors.

    `links` has a row for each cluster, and columns for the prototypes, whose classes are `known`, and then
    for the clusters.
    """
    steps = links / np.maximum(links.sum(axis=1, keepdims=True), 1e-300)
    second, first = np.sort(votes, axis=1)[:, -2:].T
    trust = _MOST_TRUST * (first - second) ** 3 + _LEAST_TRUST
    given = trust[:, None] * votes + steps[:, : len(known)] @ np.eye(votes.shape[1])[known]
    return np.linalg.solve(np.diag(1 + trust) - steps[:, len(known) :], given).argmax(axis=1)


class _Anchors(NamedTuple):
    """Anchors as `(values - origin) @ axes.T`, and the class of each."""

    origin: np.ndarray
    axes: np.ndarray
    codebook: Codebook
    classes: np.ndarray


@in_strips
def _project(groups: tuple[np.ndarray, np.ndarray], anchors: _Anchors) -> None:
    group, out = groups
    for axis in range(len(anchors.axes)):
        along = splat(np.float32(0))
        for dim in range(len(anchors.origin)):
            along = fma(load(group, dim) - anchors.origin[dim], anchors.axes[axis, dim], along)
        store(out, axis, along)


@inline
def _classify(group: np.ndarray, parameters: tuple[_Anchors, np.ndarray]) -> tuple[Lanes, Lanes]:
    """Each lane's class, and its squared distance to that class's center."""
    anchors, centers = parameters
    projected = scratch((_MOST_DIMS, LANES), np.float32)
    _project((group, projected), anchors)
    label, unsure = splat(np.int32(0)), -1
    for _ in range(_SHORTCUTS):
        lane = first_bit(unsure)
        anchor = nearest_to_lane(projected, lane, anchors.codebook)
        gaps = squared_distance(projected, anchors.codebook.rows[anchor])
        sure = gaps < _SURE_SHARE * _nearest_rival(anchors, anchor)
        label, unsure = where(sure, anchors.classes[anchor], label), unsure & ~bitmask(sure)
        if not unsure or unsure >> lane & 1:  # Another round would start from the same lane.
            break
    if unsure:
        label = take(anchors.classes, nearest(projected, anchors.codebook)[0])
    return label, distance_to_own(group, label, centers)


@inline
def _nearest_rival(anchors: _Anchors, anchor: int) -> float:
    """The squared distance from an anchor to the nearest of another class."""
    least = splat(np.float32(np.inf))
    for part in range(len(anchors.codebook.groups)):
        gaps = squared_distance(anchors.codebook.groups[part], anchors.codebook.rows[anchor])
        others = load(anchors.classes, part * LANES) != anchors.classes[anchor]
        others &= lane_numbers() < len(anchors.classes) - part * LANES
        least = where(others, min(gaps, least), least)
    return float(lowest(least))


@inline
def _share(group: np.ndarray, anchors: _Anchors, shares: np.ndarray) -> None:
    """Write (K, LANES) memberships, which fall as the 4th power of the distance to a class's anchors."""
    projected = scratch((_MOST_DIMS, LANES), np.float32)
    _project((group, projected), anchors)
    least, whole = splat(np.float32(np.inf)), splat(np.float32(0))
    for number in range(len(shares)):
        store(shares, number, least)
    for anchor in range(len(anchors.classes)):
        distance, number = squared_distance(projected, anchors.codebook.rows[anchor]), anchors.classes[anchor]
        store(shares, number, min(load(shares, number), distance))
        least = min(least, distance)
    for number in range(len(shares)):
        ratio = where(load(shares, number) > least, least / load(shares, number), 1)
        store(shares, number, ratio * ratio)
        whole += ratio * ratio
    for number in range(len(shares)):
        store(shares, number, load(shares, number) / whole)
