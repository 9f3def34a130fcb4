"""The global optimum of k-means in one dimension, by dynamic programming over the sorted values."""

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.summary.points import Points


def optimal_centers(points: Points, k: int) -> np.ndarray:
    """The (K, 1) local centers with the least error; fewer than `k` if there are fewer points."""
    order = points.values[:, 0].argsort()
    values, weights = points.values[order, 0].astype(float), points.weights[order]
    size, k = len(values), min(k, len(values))
    # Sums run outward from the median, so that far outliers do not round away the sums of the rest.
    running = weights.cumsum()
    middle = int(running.searchsorted(running[-1] / 2))
    terms = weights * (values - values[middle]) ** np.arange(3)[:, None]
    below = -terms[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1]
    sums = np.concatenate([below, np.zeros((3, 1)), terms[:, middle:].cumsum(axis=1)], axis=1)
    starts = np.zeros((k, size + 1), np.uint16 if size < 1 << 16 else np.uint32)
    errors = np.full((2, size + 1), np.inf)
    errors[1, 0] = 0
    for layer in range(k):
        first = size if layer == k - 1 else layer + 1
        before, after = errors[1 - layer % 2], errors[layer % 2]
        _add_class(sums, before, starts[max(layer - 1, 0)], layer, first, after, starts[layer])
    cuts = [size]
    for layer in reversed(range(k)):
        cuts.append(int(starts[layer, cuts[-1]]))
    edges = cuts[:0:-1]
    means = np.add.reduceat(weights * values, edges) / np.add.reduceat(weights, edges)
    return means.astype(np.float32)[:, None]


@kernel
def _add_class(
    sums: np.ndarray,
    before: np.ndarray,
    earlier: np.ndarray,
    layer: int,
    first: int,
    errors: np.ndarray,
    starts: np.ndarray,
) -> None:
    """For each `end` from `first` on, find the least error of the first `end` values in `layer + 1` classes.

    The last class starts no earlier when `end` grows, nor when a class is added. So ends are solved from
    coarse to fine, each searching only between the answers of its neighbors.
    """
    size = len(errors) - 1
    step = 1
    while 2 * step <= size - first + 1:
        step *= 2
    while step:
        end = first - 1 + step
        while end <= size:
            high = min(end - 1, np.int64(starts[end + step]) if end + step <= size else size) if layer else 0
            low = max(layer, np.int64(starts[end - step]) if end - step >= first else 0)
            low = min(max(low, np.int64(earlier[end])), high)
            least, best = np.inf, low
            for start in range(np.uint64(low), np.uint64(high + 1)):
                moment = sums[1, end] - sums[1, start]
                error = sums[2, end] - sums[2, start] - moment * moment / (sums[0, end] - sums[0, start])
                error = before[start] + (max(error, 0.0) if start + 1 < end else 0.0)
                if error < least:
                    least, best = error, np.int64(start)
            errors[end], starts[end] = least, best
            end += 2 * step
        step //= 2
