"""Values of extreme size, in the estimators and in `binarize`."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import pixclust
from pixclust import estimators

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1], 300)
VALUES = 100 * TRUTH[:, None] + RNG.normal(20, 3, (600, 2))
LEVELS = VALUES.round().astype(np.int64)
EXTREMES = {
    "1e200": VALUES * 1e200,
    "1e-200": VALUES * 1e-200,
    "int64": LEVELS + 2**60 + 77,
    "uint64": LEVELS.astype(np.uint64) + np.uint64(2**64 - 999),
}
each_extreme = pytest.mark.parametrize("rows", EXTREMES.values(), ids=EXTREMES)


@each_extreme
@pytest.mark.parametrize(
    "estimator",
    [
        estimators.KMeans(2),
        estimators.GaussianMixture(2),
        estimators.FuzzyCMeans(2),
        estimators.MeanShift(),
        estimators.AutoCluster(),
        estimators.XMeans(),
    ],
    ids=repr,
)
def test_estimators_find_the_clusters(estimator, rows):
    assert adjusted_rand_score(estimator.fit(rows).labels_, TRUTH) == 1
    assert np.array_equal(estimator.predict(rows), estimator.labels_)
    means = [rows[estimator.labels_ == number].mean(axis=0) for number in range(2)]
    np.testing.assert_allclose(estimator.cluster_centers_, means, rtol=0.03)


@each_extreme
@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
def test_binarize_finds_the_threshold(rows, method):
    values, truth = rows[:, 0].reshape(20, 30), TRUTH.reshape(20, 30)
    result = pixclust.binarize(values, method=method)
    assert np.array_equal(result.labels, truth) and np.array_equal(values > result.threshold, truth)
    assert pixclust.binarize(np.full_like(values, values[0, 0])).labels.all()


def test_binarize_hears_an_index_beside_elevation():
    bands = np.dstack([TRUTH * 0.6 + RNG.normal(0, 0.02, 600), RNG.normal(500, 100, 600)]).reshape(20, 30, 2)
    with pytest.warns(pixclust.PixclustWarning, match="orders of magnitude"):
        assert adjusted_rand_score(pixclust.binarize(bands).labels.ravel(), TRUTH) == 1


@each_extreme
def test_the_rough_set_rule_finds_the_classes(rows):
    assert np.array_equal(
        pixclust.segment(rows[:, 0].reshape(20, 30), pixclust.RoughSet(k_max=2)).labels.ravel(), TRUTH
    )
