"""Far outliers, which a rule for K sets aside: they hide the shape of a cluster, and are no cluster."""

import numpy as np

from pixclust.summary.points import Points

#: A point is far if it is `_FAR` times as far from the center as the radius that holds `_CORE` of the weight.
#: For a Gaussian that is over 5 deviations.
_CORE = 0.99
_FAR = 2

#: Far points are a small cluster, not outliers, if this many lie within that radius of one of them.
_FEWEST = 15

#: At most this many far points are tried as the middle of such a cluster, which bounds the time.
_MOST_TRIED = 256


def far_points(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the outliers, and those of the largest small cluster that lies far from the rest."""
    values, weights = points.values.astype(float), points.weights
    squares = np.square(values - weights @ values / weights.sum()).sum(axis=1)
    order = squares.argsort()
    running = weights[order].cumsum()
    core = squares[order[running.searchsorted(_CORE * running[-1])]]
    far = np.flatnonzero(squares > _FAR**2 * core)
    if not len(far):
        return far, far
    tried = far[:: -(-len(far) // _MOST_TRIED)]
    near = np.array([np.square(values[far] - values[each]).sum(axis=1) <= core for each in tried])
    sizes = near @ weights[far]
    clustered = near[sizes >= _FEWEST].any(axis=0)
    return far[~clustered], far[near[sizes.argmax()] & clustered]


def without(points: Points, indices: np.ndarray) -> Points:
    """All the other points."""
    return points.take(np.delete(np.arange(len(points)), indices)) if len(indices) else points


def without_outliers(points: Points) -> Points:
    """The points without their outliers. The farthest can hide others, so this repeats."""
    while len(outliers := far_points(points)[0]):
        points = without(points, outliers)
    return points
