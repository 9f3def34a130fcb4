import numpy as np
import pytest

from pixclust.choose.valleys import Valleys, deepest_valley
from pixclust.summary.points import Points


def chosen(values, step=0.0, **options):
    values, counts = np.unique(np.asarray(values, np.float32), axis=0, return_counts=True)
    return Valleys(**options).on_points(Points(values, counts.astype(float), step=step))


def clouds(k, n_dims, size=120):
    """Unit Gaussians on a jittered grid, at least 8 apart, turned at random."""
    random = np.random.default_rng(k)
    centers = np.zeros((k, n_dims))
    centers[:, :2] = 10 * np.column_stack(divmod(np.arange(k), 5)) + random.uniform(-1, 1, (k, 2))
    centers = centers @ np.linalg.qr(random.normal(size=(n_dims, n_dims)))[0]
    return random.normal(centers.repeat(size, axis=0)), centers


@pytest.mark.parametrize("k", [1, 2, 9, 25])
@pytest.mark.parametrize("n_dims", [2, 8, 32, 60])
def test_separated_clouds_are_counted(k, n_dims):
    values, centers = clouds(k, n_dims)
    outcome, choice = chosen(values)
    assert (choice.k, choice.at_limit) == (k, False)
    assert abs(outcome.fit.centers[:, None] - centers).max(axis=2).min(axis=0).max() < 0.6


def test_a_large_set_is_counted_from_a_sample():
    assert chosen(clouds(3, 2, 40_000)[0])[1].k == 3


def test_a_square_and_a_long_cloud_are_one_cluster_each():
    random = np.random.default_rng(0)
    assert chosen(random.random((3000, 2)))[1].k == 1
    assert chosen(random.normal(0, [30, 1], (3000, 2)))[1].k == 1


def test_the_gaps_between_whole_numbers_are_no_valleys():
    values = np.random.default_rng(0).normal([[0, 0]] * 20_000 + [[15, 0]] * 20_000, 2).round()
    assert chosen(values, step=1.0)[1].k == 2


def test_limits_bind_and_say_so():
    values = clouds(5, 2)[0]
    outcome, choice = chosen(values, k_max=3)
    assert (len(outcome.fit.centers), choice.at_limit) == (3, True)
    assert "k_min=7" in chosen(values, k_min=7)[1].reason


def test_the_depth_of_an_empty_valley_is_that_of_its_lower_rim():
    depth, place = deepest_valley(np.array([0.0, 1.0]), np.array([50.0, 900.0]))
    assert depth == pytest.approx(2**0.5 * (50.375**0.5 - 0.375**0.5))
    assert 0 < place < 1
