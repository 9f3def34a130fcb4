"""Points sorted by their classes, and thinned out for trials."""

from dataclasses import replace

import numpy as np

from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import square
from pixclust.summary.points import Points
from pixclust.summary.rows import draw


def nearest_of(points: Points, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest of some local centers, and its squared distance to that."""
    lloyd = Lloyd(points, centers)
    lloyd.assign()
    return lloyd.state.labels, lloyd.state.distances


def by_class(points: Points, labels: np.ndarray) -> Points:
    """The points in the order of their classes, so that each group has to do with few."""
    # NumPy sorts 16-bit integers by radix, many times faster than wider ones.
    return points.take(labels.astype(np.min_scalar_type(labels.max())).argsort(kind="stable"))


def error_of(points: Points, centers: np.ndarray, labels: np.ndarray) -> float:
    """The weighted sum of the squared distances from the points to the centers of their classes."""
    squares = np.zeros(points.n_dims)
    _add_squares(points.values, points.weights, centers, labels, squares)
    return float(squares.sum())


@kernel
def _add_squares(
    values: np.ndarray, weights: np.ndarray, centers: np.ndarray, labels: np.ndarray, squares: np.ndarray
) -> None:
    for point in range(len(values)):
        value, center, weight = values[point], centers[labels[point]], weights[point]
        for dim in range(len(squares)):
            squares[dim] += weight * square(np.float64(value[dim] - center[dim]))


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
