import numpy as np
import pytest
from scipy.stats import multivariate_normal

from pixclust import estimators
from pixclust.errors import DataError


def blobs(size):
    rng = np.random.default_rng(0)
    return rng.normal(size=(size, 3)) + rng.integers(0, 3, (size, 1)) * 8


@pytest.mark.parametrize("name", ["KMeans", "FuzzyCMeans", "MeanShift", "AutoCluster", "XMeans", "GMeans"])
def test_predict_follows_edited_and_assigned_centers(name):
    X = blobs(600)
    fitted = getattr(estimators, name)().fit(X)
    fitted.cluster_centers_[0] += 5
    for centers in fitted.cluster_centers_, X[:2]:
        fitted.cluster_centers_ = centers
        nearest = np.square(X[:, None] - centers).sum(axis=2).argmin(axis=1)
        np.testing.assert_array_equal(fitted.predict(X), nearest)
    fitted.cluster_centers_ = X[:2, :2]
    with pytest.raises(DataError, match="shape"):
        fitted.predict(X)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_mixture_follows_its_attributes(kind):
    X = blobs(600)
    fitted = estimators.GaussianMixture(3, covariance_type=kind).fit(X)
    fitted.means_, fitted.weights_ = X[:2], np.array([0.2, 0.8])
    shaped = {"full": [np.eye(3)] * 2, "tied": np.eye(3), "diag": np.ones((2, 3)), "spherical": np.ones(2)}
    fitted.covariances_ = 9 * np.array(shaped[kind])
    density = 0.2 * multivariate_normal(X[0], 9).pdf(X) + 0.8 * multivariate_normal(X[1], 9).pdf(X)
    np.testing.assert_allclose(fitted.score_samples(X), np.log(density), rtol=1e-4)


@pytest.mark.parametrize("name", ["GMeans", "XMeans", "AutoCluster"])
@pytest.mark.parametrize("reach", [60, 1e5])
def test_far_outliers_do_not_change_the_count(name, reach):
    X = blobs(100_000)
    X[:20] = np.random.default_rng(1).uniform(-reach, reach, (20, 3))
    fitted = getattr(estimators, name)().fit(X)
    np.testing.assert_allclose(np.sort(fitted.cluster_centers_[:, 0]), [0, 8, 16], atol=0.1)


def test_a_small_far_cluster_is_no_outlier():
    X = blobs(100_000)
    X[:30] = X[:30] % 1 + 50
    assert estimators.GMeans().fit(X).n_clusters_ == 4
