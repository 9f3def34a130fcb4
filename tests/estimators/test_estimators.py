import numpy as np
import pytest
from references import squared_distances
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from pixclust import estimators
from pixclust.estimators import AutoCluster, FuzzyCMeans, GaussianMixture, KMeans, MeanShift

every_estimator = pytest.mark.parametrize("name", estimators.__all__)


def for_three(name):
    estimator = getattr(estimators, name)()
    return estimator.set_params(
        **dict.fromkeys({"n_clusters", "n_components"} & {*estimator.get_params()}, 3)
    )


def blobs(size=600):
    return make_blobs(size, centers=[[0, 0, 0], [12, 0, 3], [30, 25, -4]], random_state=0)


@every_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_checks_pass(name):
    results = check_estimator(getattr(estimators, name)(), on_skip=None)
    assert {row["check_name"] for row in results if row["status"] != "passed"} <= {"check_array_api_input"}


@every_estimator
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (1, 1e9)])
def test_blobs_are_found_in_any_units(name, scale, offset):
    points, truth = blobs()
    assert adjusted_rand_score(truth, for_three(name).fit_predict(points * scale + offset)) == 1


@every_estimator
def test_weights_act_as_repeats_in_any_order(name):
    points, random = blobs()[0], np.random.default_rng(0)
    counts = random.integers(0, 4, len(points))
    weighted = for_three(name).fit(points, sample_weight=counts)
    repeated = for_three(name).fit(random.permutation(points.repeat(counts, axis=0)))
    assert np.array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@every_estimator
def test_weights_that_sum_to_one_still_find_the_blobs(name):
    points, truth = blobs()
    assert adjusted_rand_score(truth, for_three(name).fit_predict(points, sample_weight=1 / 600)) == 1


@pytest.mark.parametrize("name", ["KMeans", "GaussianMixture", "MeanShift"])
def test_a_sample_of_a_large_set_keeps_a_rare_far_cluster(name):
    points = make_blobs(300_000, centers=[[0, 0], [20, 0]], random_state=0)[0]
    points[1000:1005] = 2000
    labels = for_three(name).fit_predict(points)
    assert np.flatnonzero(labels == labels[1000]).tolist() == [*range(1000, 1005)]


def test_k_means_follows_scikit_learn_from_the_same_start():
    points = np.random.default_rng(0).normal(size=(5000, 4))
    weights = np.random.default_rng(1).random(5000)
    ours = KMeans(5, init=points[:5], exact=True).fit(points, sample_weight=weights)
    peer = cluster.KMeans(5, init=points[:5], tol=0).fit(points, sample_weight=weights)
    assert np.array_equal(ours.labels_, peer.labels_)
    np.testing.assert_allclose(ours.transform(points), peer.transform(points), atol=1e-5)
    assert (ours.inertia_, ours.score(points)) == pytest.approx((peer.inertia_, peer.score(points)))


@pytest.mark.parametrize("kind", ["full", "diag", "spherical", "tied"])
def test_a_mixture_has_scikit_learns_attributes(kind):
    points = blobs()[0]
    peer = mixture.GaussianMixture(3, covariance_type=kind, reg_covar=0.1, random_state=0).fit(points)
    ours = GaussianMixture(3, covariance_type=kind, reg_covar=0.1, init=peer.means_).fit(points)
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-5)
    for name in ("score_samples", "score", "bic", "aic", "predict_proba", "predict"):
        np.testing.assert_allclose(getattr(ours, name)(points), getattr(peer, name)(points), 1e-5, 1e-6)


def test_an_unfitted_mixture_has_no_score():
    with pytest.raises(NotFittedError):
        GaussianMixture().bic([[1.0]])


def test_fuzzy_memberships_fall_with_the_squared_distance():
    points = blobs()[0]
    fitted = FuzzyCMeans(3).fit(points)
    closeness = 1 / squared_distances(points, fitted.cluster_centers_)
    np.testing.assert_allclose(fitted.predict_proba(points), closeness / closeness.sum(1)[:, None], atol=1e-6)
    assert fitted.objective_ == pytest.approx((1 / closeness.sum(axis=1)).sum(), rel=1e-5)


def test_mean_shift_finds_scikit_learns_modes():
    points = blobs()[0]
    ours, peer = (
        MeanShift(bandwidth=4).fit(points),
        cluster.MeanShift(bandwidth=4, bin_seeding=True).fit(points),
    )
    assert ours.n_clusters_ == len(peer.cluster_centers_)
    assert squared_distances(ours.cluster_centers_, peer.cluster_centers_).min(axis=1).max() < 0.05**2


def test_too_few_distinct_rows_are_reported():
    with pytest.warns(ConvergenceWarning, match="only 2 clusters"):
        assert len(KMeans(3).fit([[0], [0], [1], [1]]).cluster_centers_) == 2


@pytest.mark.parametrize(
    ("estimator", "weights", "message"),
    [
        (KMeans(9), None, "n_samples=4"),
        (KMeans(2.5), None, "n_clusters"),
        (KMeans(2, init=[[0, 0]]), None, "init"),
        (KMeans(2), [1, 1, -1, 1], "negative"),
        (KMeans(2), [1, 1, np.nan, 1], "NaN"),
        (GaussianMixture(reg_covar=-1), None, "reg_covar"),
        (estimators.AutoCluster(k_min=3, k_max=2), None, "k_min"),
    ],
)
def test_bad_input_is_named(estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.arange(8.0).reshape(4, 2), sample_weight=weights)


@pytest.mark.parametrize("kind", [GaussianMixture, FuzzyCMeans, MeanShift, AutoCluster])
@pytest.mark.filterwarnings("ignore:.*distinct")
def test_equal_rows_get_one_exact_center(kind):
    estimator = kind().fit(np.full((5000, 2), 201.0))
    assert not estimator.labels_.any()
    assert estimator.cluster_centers_[0].tolist() == [201, 201]
