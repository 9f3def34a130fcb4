"""Growing K by trial splits, which x-means and G-means share. They differ in how they judge a split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from pixclust.checks import number
from pixclust.choose.classes import members_of
from pixclust.choose.finishing import by_kmeans
from pixclust.choose.outliers import far_points, without
from pixclust.choose.rule import Choice, Rule
from pixclust.choose.stages.scattered import is_noise
from pixclust.choose.view import View, points_of
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Run
from pixclust.cluster.seeding import start
from pixclust.image.image import Image
from pixclust.summary.points import Points, Summary

#: The most iterations of k-means after a round of splits.
_MOST_ROUNDS = 100
#: It stops sooner when an iteration lowers the error by less than this fraction.
_SMALL_GAIN = 1e-4


class Cluster(NamedTuple):
    """Points with their local center."""

    points: Points
    center: np.ndarray


class Round(NamedTuple):
    """The clusters after one run of k-means, and the strongest split_score to split one of them."""

    clusters: list[Cluster]
    split_score: float


class Verdict(NamedTuple):
    """The round to keep, and why. The `scores` of each K are as in `Choice`."""

    kept: Round
    why: str
    measure: str
    scores: dict[int, float]
    threshold: float | None = None


@dataclass(frozen=True, kw_only=True)
class GrowingRule(Rule):
    """From `k_min` centers, alternate k-means with splitting every cluster that fails a test.

    Attributes:
        effective_n: how many independent points an image counts as. None counts every pixel, as it is.
        floor: differences of about this much, in the working space, are no evidence for a split. "auto" is
            a few units in CIELAB, and in other spaces the same share of the range.
    """

    #: The floor that "auto" stands for, in the units of a view.
    auto_floor: ClassVar[float]

    effective_n: float | None = 1000
    floor: float | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.effective_n is not None:
            number("effective_n", self.effective_n, 2)
        if not (isinstance(self.floor, str) and self.floor == "auto"):
            number('floor, if not "auto",', self.floor)

    @property
    def most(self) -> int:
        # The published forms are expected to find hundreds.
        return super().most if self.effective_n else self.k_max or max(1024, self.k_min)

    def split_score(self, parent: Cluster, children: list[Cluster], floor: float) -> float:
        """How strongly the cluster should be split into the two; it is if this is above `threshold`."""
        raise NotImplementedError

    @property
    def threshold(self) -> float:
        return 0.0

    @property
    def foresight(self) -> int:
        """For how many rounds every cluster is split anyway, if none passes the test at the start."""
        return 0

    def conclude(self, rounds: list[Round], floor: float) -> Verdict:
        """Choose among the rounds, whose K rises."""
        raise NotImplementedError

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        view, scaling = View(summary, images), summary.space.scaling
        floor = self.auto_floor * view.lens.unit if self.floor == "auto" else self.floor / scaling.unit
        if self.effective_n is None:
            centers, choice, _ = self._grow(summary.cells(0), floor)
        else:
            floor /= view.lens.unit
            if is_noise(summary, view):
                floor = max(floor, view.noise)
            points = points_of(view.thumbnail.values.T, view.weights, floor / 2)
            centers, choice, _ = self._grow(points, floor)
            centers = view.lens.local(centers)
        return by_kmeans(summary, max(len(centers), self.k_min), centers), choice

    def on_points(self, points: Points, seed: int = 0) -> tuple[Run, Choice]:
        """Choose and fit on any points whose weights are counts. A `floor` of "auto" goes by their range."""
        extent = float(np.ptp(points.values, axis=0).max())
        floor = self.auto_floor / 100 * extent if self.floor == "auto" else self.floor / points.scaling.unit
        centers, choice, points = self._grow(points, floor)
        return KMeans(points.scaling.working(centers)).fit(points, len(centers), seed), choice

    def _grow(self, points: Points, floor: float) -> tuple[np.ndarray, Choice, Points]:
        """The local centers, the evidence, and the points without the outliers that were set aside."""
        given = points
        if self.effective_n is not None:
            points = replace(points, weights=points.weights * min(1, self.effective_n / points.weights.sum()))
        centers = start(points, self.k_min, "split", 0)[1]
        rounds: list[Round] = []
        while True:
            clusters = _settled(points, centers)
            # Where every point counts as evidence, a few outliers make any cluster fail its test.
            far = [far_points(each.points) for each in clusters] if self.effective_n is None else []
            if any(len(outliers) for outliers, _ in far):
                kept_points = [without(each.points, own[0]) for each, own in zip(clusters, far, strict=True)]
                given = points = _joined(kept_points)
                continue
            if rounds and len(clusters) <= len(rounds[-1].clusters):
                break
            halves = [_settled(each.points, start(each.points, 2, "split", 0)[1]) for each in clusters]
            for index, (_, remote) in enumerate(far):
                # k-means would sooner halve a large cluster than split off a small one, however far it is.
                if len(remote):
                    parent = clusters[index]
                    middle = parent.points.values[remote].mean(axis=0)
                    parts_of = _settled(parent.points, np.array([parent.center, middle]))
                    if len(parts_of) == 2 and self.split_score(parent, parts_of, floor) > self.threshold:
                        halves[index] = parts_of
            split_scores = np.array(
                [
                    self.split_score(parent, children, floor) if len(children) == 2 else -np.inf
                    for parent, children in zip(clusters, halves, strict=True)
                ]
            )
            rounds.append(Round(clusters, float(split_scores.max())))
            is_probing = len(rounds) <= self.foresight and rounds[0].split_score <= self.threshold
            least = -np.inf if is_probing else self.threshold
            urgent = (-split_scores).argsort(kind="stable")[: (split_scores > least).sum()]
            chosen = set(urgent[: self.most - len(clusters)].tolist())
            if not chosen:
                break
            parts = (halves[index] if index in chosen else [each] for index, each in enumerate(clusters))
            centers = np.array([each.center for part in parts for each in part])
        kept, why, measure, scores, threshold = self.conclude(rounds, floor)
        k = len(kept.clusters)
        wanted = k + (k == self.most and kept.split_score > self.threshold)
        choice = self.choice(k, why, wanted, measure, scores, threshold)
        return np.array([each.center for each in kept.clusters]), choice, given


def _joined(parts: list[Points]) -> Points:
    values = np.concatenate([part.values for part in parts])
    return replace(parts[0], values=values, weights=np.concatenate([part.weights for part in parts]))


def _settled(points: Points, centers: np.ndarray) -> list[Cluster]:
    """The clusters that k-means reaches from these centers, leaving out any that are empty."""
    lloyd = Lloyd(points, centers)
    lloyd.settle(_MOST_ROUNDS, _SMALL_GAIN)
    members = members_of(lloyd.state.labels, len(centers))
    return [
        Cluster(points.take(own), center)
        for own, center in zip(members, lloyd.centers, strict=True)
        if len(own)
    ]
