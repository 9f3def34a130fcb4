"""The escape from a local minimum of k-means.

Each round adds centers where the error is largest, lets all settle, merges the cheapest pairs,
and lets all settle again. A round that does not help is undone. This
follows Fritzke's breathing k-means, with Ward's criterion to choose what goes.
"""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.algorithms.lloyd import Assign, Lloyd, Log, State, Stop, add_point, converge, over_parts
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
    store,
    total,
    where,
)

#: A trial stops when an iteration lowers the error by less than this fraction.
_GAIN = 0.002
_MOST_ITERATIONS = 20
_MOST_ROUNDS = 10

#: Sets of fewer points than this, as a faint picture gives, have many local minima, and are cheap to search.
FEW_POINTS = 600


class _Work(NamedTuple):
    """Room for the steps of a round.

    Attributes:
        trial: the state that is tried, with room for the added centers.
        tallies: two numbers for each of its centers.
        partners: one integer for each.
    """

    trial: State
    log: Log
    tallies: np.ndarray
    partners: np.ndarray


def escape(lloyd: Lloyd, seed: int, thorough: bool) -> bool:
    """Move an iteration whose points are assigned to less error, and say whether that was possible.

    A search that is not `thorough` gives up after two rounds that gain little, instead of four.
    """
    k, size = len(lloyd.centers), len(lloyd.state.labels)
    if not 1 < k < size:
        return False
    # How many centers move, after each number of rounds that gained too little. Moving several finds a
    # class that hides in a cluster with little error; moving few disturbs less.
    moves = [min(count, k, size - k) for count in (2 + k // 8, 8, 1 + k // 16, 4 + k // 16)][
        : 2 + 2 * thorough
    ]
    room, singly = k + max(moves), size < FEW_POINTS and lloyd.n_parts == 1
    log = Log.of_errors(_MOST_ITERATIONS)
    work = _Work(lloyd.room_for(room), log, np.empty((2, room)), np.empty(room, np.int64))
    return bool(_escape(lloyd.assigner, lloyd.state, work, np.array(moves), seed % (1 << 30), singly))


@kernel
def _escape(assign: Assign, best: State, work: _Work, moves: np.ndarray, seed: int, singly: bool) -> bool:
    k, trial = len(best.codebook.rows), work.trial
    first = least = _error(best)
    failures = 0
    for round_ in range(_MOST_ROUNDS):
        more = k + moves[failures]
        _copy_classes(best, trial)
        _copy_centers(best.codebook, trial.codebook)
        _add_centers(best, seed + round_, failures, work.tallies, trial.codebook, more)
        _settle(assign, work, more, _MOST_ITERATIONS, 4 * _GAIN)
        for center in range(more):
            work.tallies[0, center] = over_parts(trial.sums, center, trial.values.shape[1])
        _merge_centers(trial.codebook, work.tallies[0, :more], k, work.tallies[1], work.partners)
        _copy_classes(best, trial)
        error = _settle(assign, work, k, _MOST_ITERATIONS, _GAIN)
        if singly:
            _move_singly(trial, k)
            error = _settle(assign, work, k, 0, 0.0)
        failures += int(error >= least * (1 - _GAIN))
        if error < least:
            least = error
            _copy_classes(trial, best)
            _copy_centers(trial.codebook, best.codebook)
        if failures == len(moves):
            break
    return least < first


@kernel
def _settle(assign: Assign, work: _Work, k: int, max_iter: int, gain: float) -> float:
    last = converge(assign, work.trial, k, 0, Stop(max_iter, gain, 0.0, 0.0), work.log)
    return work.log.errors[min(last, max_iter)]


@kernel
def _error(state: State) -> float:
    error = 0.0
    for start in range(0, len(state.weights), LANES):
        error += total(cast(load(state.distances, start), np.float64) * load(state.weights, start))
    return error


@kernel
def _copy_classes(source: State, target: State) -> None:
    """Copy the labels, distances and sums. Centers that only the target has room for get no points."""
    for start in range(0, len(source.labels), LANES):
        store(target.labels, start, load(source.labels, start))
        store(target.distances, start, load(source.distances, start))
    for part in range(len(target.sums)):
        for center in range(target.sums.shape[1]):
            for column in range(target.sums.shape[2]):
                is_shared = center < source.sums.shape[1]
                target.sums[part, center, column] = source.sums[part, center, column] if is_shared else 0.0


@kernel
def _copy_centers(source: Codebook, target: Codebook) -> None:
    for center in range(min(len(source.rows), len(target.rows))):
        for dim in range(source.n_dims):
            place(target, center, dim, source.rows[center, dim])


@kernel
def _move_singly(state: State, k: int) -> None:
    """Hartigan's method: move each point to where it adds least error, counting its own pull on the means.

    A heavy point holds its center close, so Lloyd's iteration never lets it go.
    """
    sums, n_dims = state.sums[0], state.values.shape[1]
    for _ in range(_MOST_ITERATIONS):
        settled, point = True, 0
        while point < len(state.labels):
            start = point - point % LANES
            best = _cheapest_classes(state, k, start)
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
                        place(state.codebook, side, dim, sums[side, dim] / sums[side, n_dims])
            point += 1
        if settled:
            break


@inline
def _cheapest_classes(state: State, k: int, start: int) -> Lanes:
    """For a group of points, the class to whose error each adds least."""
    n_dims = state.values.shape[1]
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
def _add_centers(
    state: State, seed: int, failures: int, tallies: np.ndarray, into: Codebook, end: int
) -> None:
    """Put a center on a point of each of the worst clusters, drawn by its part in the error.

    After a failure the clusters are drawn at random too, and the first center goes to the farthest point,
    which may belong to a class that is rare but far from the rest.
    """
    k, farthest = len(state.codebook.rows), 0
    errors, drawn = tallies[0, :k], tallies[1, :k]
    for cluster in range(k):
        errors[cluster] = drawn[cluster] = 0
    for point in range(len(state.labels)):
        own, part = np.uint32(state.labels[point]), state.weights[point] * state.distances[point]
        errors[own] += part
        if fraction(point + (seed << 32)) * errors[own] < part:
            drawn[own] = point
        farthest = point if state.distances[point] > state.distances[farthest] else farthest
    for cluster in range(len(errors) if failures else 0):
        errors[cluster] *= 1 + 2 * fraction(cluster - (seed << 32))
    for center in range(k, end):
        worst = 0
        for cluster in range(len(errors)):
            worst = cluster if errors[cluster] > errors[worst] else worst
        point = farthest if failures == 1 and center == k else int(drawn[worst])
        errors[worst] = -1
        for dim in range(into.n_dims):
            place(into, center, dim, state.values[point, dim])


@kernel
def _merge_centers(
    codebook: Codebook, weights: np.ndarray, k: int, costs: np.ndarray, partners: np.ndarray
) -> None:
    """Merge the cheapest pair until `k` of the centers that have `weights` are left, in the first rows."""
    centers, count, n_dims = codebook.rows, len(weights), codebook.n_dims
    for center in range(count):
        partners[center] = -1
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
