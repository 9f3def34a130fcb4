"""The escape from a local minimum of k-means.

Each round adds centers where the error is largest, lets all settle, merges the cheapest pairs,
and lets all settle again. A round that does not help is undone. This
follows Fritzke's breathing k-means, with Ward's criterion to choose what goes.
"""

import numpy as np

from pixclust.cluster.lloyd import Lloyd, State, add_point
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import square
from pixclust.summary.points import Points
from pixclust.summary.sample import scramble

#: A trial settles until an iteration gains less than this share of the error.
_GAIN = 0.002
_MOST_ITERATIONS = 20
_MOST_ROUNDS = 10

#: A few heavy points, as in a faint picture, have many more local minima, and are cheap to search.
FEW_POINTS = 600


def escape(points: Points, centers: np.ndarray, seed: int) -> np.ndarray | None:
    """Local centers with less error than `centers`, or None if none were found."""
    k = len(centers)
    best = first = Lloyd(points, centers)
    least, failures = best.assign(), 0
    # How many centers move, after each number of rounds that gained too little. Moving several finds a
    # class that hides in a cluster with little error; moving few disturbs less.
    sizes = [2 + k // 8, 8, 1 + k // 16, 4 + k // 16]
    for round_ in range(_MOST_ROUNDS if 1 < k < len(points) else 0):
        moves = min(sizes[failures], k, len(points) - k)
        more = np.concatenate([best.centers, best.centers[:moves]])
        _add_centers(best.state, seed + round_, failures, np.zeros((2, k)), more[k:])
        trial = Lloyd(points, more)
        trial.settle(_MOST_ITERATIONS, 4 * _GAIN)
        _merge_centers(
            trial.centers, trial.class_weights, k, np.empty(len(more)), np.empty(len(more), np.int64)
        )
        trial = Lloyd(points, trial.centers[:k])
        error = trial.settle(_MOST_ITERATIONS, _GAIN)
        if len(points) < FEW_POINTS and trial.n_parts == 1:
            _move_singly(
                points.values, points.weights, trial.state.labels, trial.state.sums[0], trial.centers
            )
            trial = Lloyd(points, trial.centers)
            error = trial.assign()
        failures += error > least * (1 - _GAIN)
        if error < least:
            best, least = trial, error
        if failures == len(sizes):
            break
    return None if best is first else best.centers


@kernel
def _move_singly(
    values: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray, centers: np.ndarray
) -> None:
    """Hartigan's method: move each point to where it adds least error, counting its own pull on the means.

    A heavy point holds its center close, so Lloyd's iteration never lets it go.
    """
    k, n_dims = centers.shape
    for _ in range(_MOST_ITERATIONS):
        settled = True
        for point in range(len(weights)):
            own, weight = labels[point], weights[point]
            best, least = own, np.inf
            for center in range(k if sums[own, n_dims + 1] > 1 else 0):
                gap, dim = 0.0, 0
                while dim < n_dims:
                    gap += square(np.float64(values[point, dim] - centers[center, dim]))
                    dim += 1
                cost = (
                    gap
                    * sums[center, n_dims]
                    / (sums[center, n_dims] + (-weight if center == own else weight))
                )
                if 0 <= cost < least:
                    best, least = center, cost
            if best != own:
                settled, labels[point] = False, best
                for side, change in ((np.int64(own), -weight), (np.int64(best), weight)):
                    add_point(sums, side, values, point, change, n_dims)
                    for dim in range(n_dims):
                        centers[side, dim] = sums[side, dim] / sums[side, n_dims]
        if settled:
            break


@kernel
def _add_centers(state: State, seed: int, failures: int, tallies: np.ndarray, added: np.ndarray) -> None:
    """Put a center on a point of each of the worst clusters, drawn by its part in the error.

    After a failure the clusters are drawn by lot too, and the first center goes to the farthest point, which
    may belong to a class that is rare but far from the rest.
    """
    errors, drawn = tallies[0], tallies[1]
    farthest = 0
    for point in range(len(state.labels)):
        own, part = np.uint32(state.labels[point]), state.weights[point] * state.distances[point]
        errors[own] += part
        if np.int64(scramble(point + (seed << 32)) >> np.uint64(11)) * 2.0**-53 * errors[own] < part:
            drawn[own] = point
        farthest = point if state.distances[point] > state.distances[farthest] else farthest
    for cluster in range(len(errors) if failures else 0):
        errors[cluster] *= 1 + np.int64(scramble(cluster - (seed << 32)) >> np.uint64(11)) * 2.0**-52
    for index in range(len(added)):
        worst = 0
        for cluster in range(len(errors)):
            worst = cluster if errors[cluster] > errors[worst] else worst
        point = farthest if failures == 1 and index == 0 else int(drawn[worst])
        errors[worst] = -1
        for dim in range(added.shape[1]):
            added[index, dim] = state.values[point, dim]


@kernel
def _merge_centers(
    centers: np.ndarray, weights: np.ndarray, k: int, costs: np.ndarray, partners: np.ndarray
) -> None:
    """Merge the cheapest pair until `k` centers are left, in the first rows."""
    count, n_dims = centers.shape
    for center in range(count):
        partners[center] = -1
    while count > k:
        cheapest = 0
        for center in range(count):
            if partners[center] < 0:
                costs[center] = np.inf
                for other in range(count):
                    gap, dim = 0.0, 0
                    while dim < n_dims:
                        gap += square(np.float64(centers[center, dim] - centers[other, dim]))
                        dim += 1
                    cost = gap * weights[center] * weights[other]
                    if other != center and cost < costs[center] * (weights[center] + weights[other] + 1e-300):
                        costs[center], partners[center] = (
                            cost / (weights[center] + weights[other] + 1e-300),
                            other,
                        )
            cheapest = center if costs[center] < costs[cheapest] else cheapest
        kept, gone = min(cheapest, partners[cheapest]), max(cheapest, partners[cheapest])
        count -= 1
        weights[kept] += weights[gone]
        for dim in range(n_dims):
            centers[kept, dim] += (centers[gone, dim] - centers[kept, dim]) * (
                weights[gone] / (weights[kept] + 1e-300)
            )
            centers[gone, dim] = centers[count, dim]
        weights[gone] = weights[count]
        for center in range(count):
            if center in (kept, gone) or partners[center] in (kept, gone, count):
                partners[center] = -1
