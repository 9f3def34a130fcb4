from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from references import squared_distances

from pixclust.cluster.algorithms.escape import _merge_centers, _move_singly
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.cluster.nearest import Codebook
from pixclust.cluster.seeding import start
from pixclust.summary.points import Points

seeds = st.integers(0, 999)


def heavy_points(seed, size):
    rng = np.random.default_rng(seed)
    return Points(rng.random((size, 3), np.float32), np.ceil(rng.lognormal(2, 1.5, size)))


@given(seeds, st.sampled_from([3, 20, 64, 70]), st.integers(1, 8))
def test_merging_equals_wards_method(seed, size, n_merges):
    points, k = heavy_points(seed, size), max(1, size - n_merges)
    left = list(zip(points.values.astype(float), points.weights, strict=True))
    while len(left) > k:
        costs = {
            (i, j): ((a - b) ** 2).sum() * u * v / (u + v)
            for (i, (a, u)), (j, (b, v)) in combinations(enumerate(left), 2)
        }
        (a, u), (b, v) = (left.pop(index) for index in min(costs, key=costs.get)[::-1])
        left.append(((a * u + b * v) / (u + v), u + v))
    codebook = Codebook.of(points.values)
    _merge_centers(codebook, points.weights, k, np.empty(size), np.empty(size, np.int64))
    assert squared_distances([center for center, _ in left], codebook.rows[:k]).min(axis=1).max() < 1e-12


@given(seeds, st.sampled_from([6, 64, 100]))
def test_after_hartigans_moves_no_point_gains_by_moving(seed, size):
    points = heavy_points(seed, size)
    lloyd = Lloyd(points, points.values[:4])
    lloyd.settle(100, 0)
    _move_singly(lloyd.state, 4)

    def error(labels):
        members = labels == np.arange(4)[:, None]
        means = members * points.weights @ points.values / (members @ points.weights + 1e-300)[:, None]
        return ((points.values - means[labels]) ** 2).sum(axis=1) @ points.weights

    labels = lloyd.state.labels
    moved = (np.where(np.arange(size) == point, new, labels) for point in range(size) for new in range(4))
    assert error(labels) <= min(map(error, moved)) * (1 + 1e-5)


@given(seeds, st.sampled_from([5, 64, 130]))
def test_the_greedy_start_equals_its_textbook_form(seed, size):
    points, rng = heavy_points(seed, size), np.random.default_rng(seed)
    between, chosen = squared_distances(points.values, points.values), []
    for _ in range(5):
        running = (points.weights * (between[chosen].min(axis=0) if chosen else 1)).cumsum()
        drawn = running.searchsorted(rng.random(3 if chosen else 1) * running[-1], "right")
        chosen.append(min(drawn, key=lambda point: between[[*chosen, point]].min(axis=0) @ points.weights))
    assert np.array_equal(start(points, 5, "k-means++", seed)[1], points.values[chosen])
