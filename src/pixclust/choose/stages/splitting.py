"""Classes for values without clear peaks, as in photos and tissue: k-means, grown one split at a time."""

import numpy as np

from pixclust.choose.classes import Classes
from pixclust.choose.probing import PROBES, spread_indices
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.summary.points import Points

#: A split must lower the mean squared error by this much. Halving a uniform range of 25 units just does.
_GAIN = 40.0

#: The first split needs less, so that faint ink is told from its page, but patchy light is not split.
_FIRST_GAIN = 10.0

#: The iterations of k-means after each split. More do not make K any steadier.
_ITERATIONS = 5


def by_splitting(values: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` centers for the (dimensions, n) values."""
    some = spread_indices(values.shape[1], 2 * PROBES)
    values, weights, labels = values.take(some, axis=1), weights[some], np.zeros(len(some), np.int32)
    whole = Classes.of(values, weights, labels)
    centers, error = whole.means.astype(np.float32), whole.error * weights.mean()
    while len(centers) < most:
        lloyd, lower = split_once(values, weights, labels)
        if error - lower < (_GAIN if len(centers) > 1 else _FIRST_GAIN):
            break
        centers, labels, error = lloyd.centers, lloyd.state.labels, lower
    return centers


def split_once(values: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple[Lloyd, float]:
    """k-means after splitting the class with the most error along one axis, and its mean squared error."""
    classes = Classes.of(values, weights, labels)
    variances, axes = np.linalg.eigh(classes.covariances)
    widest = (classes.sizes * variances[:, -1]).argmax()
    step = axes[widest, :, -1] * np.sqrt(max(variances[widest, -1], 0))
    centers = np.vstack([classes.means, classes.means[widest] + step])
    centers[widest] -= step
    lloyd = Lloyd(Points(np.ascontiguousarray(values.T), weights), centers.astype(np.float32))
    return lloyd, lloyd.settle(_ITERATIONS, 0) / len(labels)
