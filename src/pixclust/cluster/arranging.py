"""Points sorted by their classes, and thinned out for trials."""

from dataclasses import replace

import numpy as np

from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.summary.points import Points
from pixclust.summary.rows import draw


def nearest_of(points: Points, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest of some local centers, and its squared distance to that."""
    lloyd = Lloyd(points, centers)
    lloyd.assign()
    return lloyd.state.labels, lloyd.state.distances


def by_class(points: Points, centers: np.ndarray) -> Points:
    """The points in the order of their nearest center, so that each group has to do with few classes."""
    return points.take(nearest_of(points, centers)[0].argsort(kind="stable"))


def thinned(points: Points, size: int, seed: int, distances: np.ndarray | None = None) -> Points:
    """About `size` of the points, weighted to stand for all, on which to try things cheaply.

    Points with large squared `distances`, by default from the mean, are drawn more often.
    """
    if len(points) <= 2 * size:
        return points
    distances = squared_spread(points) if distances is None else distances
    drawn, weights = draw(points.weights, distances.astype(float), size, seed)
    return replace(points.take(drawn), weights=weights)


def squared_spread(points: Points) -> np.ndarray:
    """Each point's local squared distance from the mean of all."""
    lloyd = Lloyd(points, points.values[:1])
    lloyd.settle(1, 0)
    return lloyd.state.distances
