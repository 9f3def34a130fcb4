"""The escape from a local minimum of k-means.

Each round adds centers where the error is largest, lets all settle, merges the cheapest pairs,
and lets all settle again. A round that does not help is undone. This
follows Fritzke's breathing k-means, with Ward's criterion to choose what goes.
"""

import numpy as np

from pixclust.cluster.algorithms.lloyd import Lloyd, State, add_point
from pixclust.cluster.nearest import Codebook, place, squared_distance
from pixclust.runtime.hashing import fraction
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    first_bit,
    lane_numbers,
    load,
    lowest,
    splat,
    where,
)
from pixclust.summary.points import Points

#: A trial stops when an iteration lowers the error by less than this fraction.
_GAIN = 0.002
_MOST_ITERATIONS = 20
_MOST_ROUNDS = 10

#: Sets of fewer points than this, as a faint picture gives, have many local minima, and are cheap to search.
FEW_POINTS = 600


def escape(points: Points, centers: np.ndarray, seed: int, thorough: bool = False) -> np.ndarray | None:
    """Local centers with less error than `centers`, or None if none were found."""
    k = len(centers)
    best = first = Lloyd(points, centers)
    least, failures = best.assign(), 0
    # How many centers move, after each number of rounds that gained too little. Moving several finds a
    # class that hides in a cluster with little error; moving few disturbs less.
    sizes = [2 + k // 8, 8]
    # On binned colors, two more rounds lower the error by only 0.1%.
    if thorough or not points.hidden or points.n_dims > 3:
        sizes += [1 + k // 16, 4 + k // 16]
    for round_ in range(_MOST_ROUNDS if 1 < k < len(points) else 0):
        moves = min(sizes[failures], k, len(points) - k)
        more = np.concatenate([best.centers, best.centers[:moves]])
        _add_centers(best.state, seed + round_, failures, np.zeros((2, k)), more[k:])
        trial = best.moved_to(more)
        trial.settle(_MOST_ITERATIONS, 4 * _GAIN)
        _merge_centers(
            trial.state.codebook, trial.class_weights, k, np.empty(len(more)), np.full(len(more), -1)
        )
        trial = best.moved_to(trial.centers[:k])
        error = trial.settle(_MOST_ITERATIONS, _GAIN)
        if len(points) < FEW_POINTS and trial.n_parts == 1:
            _move_singly(trial.state)
            trial = trial.moved_to(trial.centers)
            error = trial.assign()
        failures += error > least * (1 - _GAIN)
        if error < least:
            best, least = trial, error
        if failures == len(sizes):
            break
    return None if best is first else best.centers


@kernel
def _move_singly(state: State) -> None:
    """Hartigan's method: move each point to where it adds least error, counting its own pull on the means.

    A heavy point holds its center close, so Lloyd's iteration never lets it go.
    """
    centers, sums = state.codebook.rows, state.sums[0]
    n_dims = centers.shape[1]
    for _ in range(_MOST_ITERATIONS):
        settled, point = True, 0
        while point < len(state.labels):
            start = point - point % LANES
            best = _cheapest_classes(state, start)
            unseen = (lane_numbers() >= point - start) & (lane_numbers() < len(state.labels) - start)
            movers = bitmask(unseen & (best != load(state.labels, start)))
            if not movers:
                point = start + LANES
                continue
            point = start + first_bit(movers)
            old, new, weight = state.labels[point], best[point - start], state.weights[point]
            if sums[old, n_dims + 1] > 1:
                settled, state.labels[point] = False, new
                for side, change in ((old, -weight), (new, weight)):
                    add_point(sums, side, state.values, point, change, n_dims)
                    for dim in range(n_dims):
                        centers[side, dim] = sums[side, dim] / sums[side, n_dims]
            point += 1
        if settled:
            break


@inline
def _cheapest_classes(state: State, start: int) -> Lanes:
    """For a group of points, the class to whose error each adds least."""
    k, n_dims = state.codebook.rows.shape
    best = own = load(state.labels, start)
    weights, least = load(state.weights, start), splat(np.float32(np.inf))
    for center in range(k):
        size = state.sums[0, center, n_dims]
        after = cast(size + where(own == center, 0 - weights, weights), np.float32)
        cost = squared_distance(state.groups[start // LANES], state.codebook.rows[center]) * (size / after)
        cheaper = (cost >= 0) & (cost < least)
        best, least = where(cheaper, center, best), where(cheaper, cost, least)
    return best


@kernel
def _add_centers(state: State, seed: int, failures: int, tallies: np.ndarray, added: np.ndarray) -> None:
    """Put a center on a point of each of the worst clusters, drawn by its part in the error.

    After a failure the clusters are drawn at random too, and the first center goes to the farthest point,
    which may belong to a class that is rare but far from the rest.
    """
    errors, drawn = tallies[0], tallies[1]
    farthest = 0
    for point in range(len(state.labels)):
        own, part = np.uint32(state.labels[point]), state.weights[point] * state.distances[point]
        errors[own] += part
        if fraction(point + (seed << 32)) * errors[own] < part:
            drawn[own] = point
        farthest = point if state.distances[point] > state.distances[farthest] else farthest
    for cluster in range(len(errors) if failures else 0):
        errors[cluster] *= 1 + 2 * fraction(cluster - (seed << 32))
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
    codebook: Codebook, weights: np.ndarray, k: int, costs: np.ndarray, partners: np.ndarray
) -> None:
    """Merge the cheapest pair until `k` centers are left, in the first rows. `partners` starts as -1."""
    centers = codebook.rows
    count, n_dims = centers.shape
    while count > k:
        cheapest = 0
        for center in range(count):
            if partners[center] < 0:
                costs[center], partners[center] = _cheapest_partner(codebook, weights[:count], center)
            cheapest = center if costs[center] < costs[cheapest] else cheapest
        kept, gone = min(cheapest, partners[cheapest]), max(cheapest, partners[cheapest])
        count -= 1
        weights[kept] += weights[gone]
        share = weights[gone] / (weights[kept] + 1e-300)
        for dim in range(n_dims):
            place(codebook, kept, dim, centers[kept, dim] + (centers[gone, dim] - centers[kept, dim]) * share)
            place(codebook, gone, dim, centers[count, dim])
        weights[gone] = weights[count]
        for center in range(count):
            if center in (kept, gone) or partners[center] in (kept, gone, count):
                partners[center] = -1


@inline
def _cheapest_partner(codebook: Codebook, weights: np.ndarray, center: int) -> tuple[float, int]:
    """The least error that merging a center with another adds (Ward's criterion), and that other."""
    least, partner = np.inf, int(center == 0)
    for start in range(0, len(weights), LANES):
        others, theirs = lane_numbers() + start, load(weights, start)
        gaps = cast(squared_distance(codebook.groups[start // LANES], codebook.rows[center]), np.float64)
        cost = gaps * theirs * weights[center] / (theirs + (weights[center] + 1e-300))
        cost = where((others != center) & (others < len(weights)), cost, np.inf)
        if bitmask(cost < least):
            least = lowest(cost)
            partner = start + first_bit(bitmask(cost == least))
    return least, partner
