import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import pixclust
from pixclust import GMM
from pixclust.cluster.algorithms.em import Classes, merged
from pixclust.cluster.algorithms.gaussians import COVARIANCES

each_covariance = pytest.mark.parametrize("covariance", COVARIANCES)


@each_covariance
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_exact_follows_scikit_learn(covariance, photo):
    image = photo[::8, ::8]
    pixels = image.reshape(-1, 3).astype(float)
    method = GMM(covariance, init=[[20, 20, 20], [120, 70, 40], [220, 200, 180]], max_iter=6, tol=0)
    result = pixclust.segment(image, method=method, space="raw", exact=True)
    start, model = result.history[0].fit, result.model
    precisions = np.linalg.inv(start.covariances)
    shaped = {"tied": precisions[0], "diag": precisions.diagonal(0, 1, 2), "spherical": precisions[:, 0, 0]}
    peer = GaussianMixture(
        3,
        covariance_type=covariance,
        reg_covar=1 / 12,
        max_iter=6,
        tol=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=shaped.get(covariance, precisions),
    ).fit(pixels)
    np.testing.assert_allclose(model.means, peer.means_, atol=1e-3)
    np.testing.assert_allclose(model.weights, peer.weights_, atol=1e-5)
    np.testing.assert_allclose(result.memberships().reshape(-1, 3), peer.predict_proba(pixels), atol=1e-4)
    assert model.covariances.shape == (3, 3, 3)
    assert result.history[-1].objective == pytest.approx(peer.score(pixels) * len(pixels))
    assert (model.bic, model.aic) == pytest.approx((peer.bic(pixels), peer.aic(pixels)))


@each_covariance
def test_the_likelihood_never_falls(covariance, photo):
    history = pixclust.segment(photo, 5, method=GMM(covariance, "random", tol=0), space="raw").history
    assert len(history) > 10
    assert np.diff([step.objective for step in history]).min() >= 0


def test_the_default_is_as_likely_as_scikit_learn(photo):
    pixels = photo[::4, ::4].reshape(-1, 3).astype(float)
    model = pixclust.segment(photo[::4, ::4], 5, method="gmm", space="raw").model
    peer = GaussianMixture(5, reg_covar=1 / 12, random_state=0).fit(pixels)
    assert model.log_likelihood / model.count > peer.score(pixels) - 0.01


@pytest.mark.parametrize("seed", range(5))
def test_crossing_clusters_are_separated_where_k_means_fails(seed):
    along, across = np.random.default_rng(seed).normal(0, [[[[30]]], [[[1]]]], (2, 2, 50, 100))
    arms = np.stack([along + across, (along - across) * np.array([1, -1])[:, None, None]], axis=-1)
    image, truth = arms.reshape(100, 100, 2).astype(np.float32), np.arange(100)[:, None] >= 50

    def accuracy(method):
        return abs((pixclust.segment(image, 2, method=method).labels == truth).mean() - 0.5) + 0.5

    assert accuracy("gmm") > 0.95
    assert accuracy("kmeans") < 0.8


@each_covariance
@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_two_values_get_the_floor(covariance, dtype):
    image = np.tile(np.array([0, 0, 9999], dtype), (50, 50))
    model = pixclust.segment(image, 2, method=GMM(covariance)).model
    assert model.means.tolist() == [[0], [9999]]
    np.testing.assert_allclose(model.covariances, 1 / 12 if dtype == np.uint16 else 0.01, rtol=1e-3)


@each_covariance
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
@pytest.mark.parametrize("flaw", ["gray", "constant", "saturated"])
def test_degenerate_bands_give_a_finite_mixture(covariance, scale, flaw, photo):
    image = photo[::4, ::4].copy()
    if flaw == "gray":
        image[:] = image[..., :1]
    else:
        image[np.s_[..., 1] if flaw == "constant" else np.s_[:40]] = 255
    result = pixclust.segment(image * scale, 4, method=GMM(covariance), space="raw")
    assert np.linalg.eigvalsh(result.model.covariances).min() > 0
    assert np.isfinite([result.model.bic, result.memberships().sum()]).all()
    assert result.shares.min() > 0


def test_a_start_that_no_pixel_is_near_stays_finite(photo):
    result = pixclust.segment(photo[..., 0], method=GMM(init=[30, 200, 1e6]))
    assert result.shares[2] == 0
    assert np.isfinite(result.model.covariances).all()


def test_a_history_in_many_bands_keeps_one_set_of_covariances():
    image = np.random.default_rng(0).normal(size=(30, 30, 100)).astype(np.float32)
    history = pixclust.segment(image, 3, method=GMM("diag"), channel_axis=-1).history
    assert [hasattr(step.fit, "covariances") for step in history] == [False] * (len(history) - 1) + [True]


@pytest.mark.parametrize("n_bands", [5, 17, 40])
@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_many_bands_follow_plain_formulas_though_classes_are_skipped(covariance, n_bands):
    rng = np.random.default_rng(0)
    # Two classes overlap, and two lie far off.
    means = rng.normal(size=(4, n_bands)) * np.array([0.3, 0.3, 5, 5])[:, None]
    pixels = means[rng.integers(4, size=2500)] + rng.normal(size=(2500, n_bands))
    image = (pixels @ (np.eye(n_bands) + 0.1)).astype(np.float32).reshape(50, 50, n_bands)
    pixels = image.reshape(-1, n_bands).astype(float)
    method = GMM(covariance, init=means @ (np.eye(n_bands) + 0.1), max_iter=1, tol=0)
    result = pixclust.segment(image, method=method, space="raw", channel_axis=-1, exact=True)

    def memberships(fit):
        classes = zip(fit.weights, fit.means, fit.covariances, strict=True)
        return softmax([np.log(w) + multivariate_normal(m, c).logpdf(pixels) for w, m, c in classes], axis=0)

    before, model = memberships(result.history[0].fit), result.model
    spreads = np.array([np.cov(pixels.T, aweights=shares, ddof=0) for shares in before])
    if covariance == "tied":
        spreads[:] = np.average(spreads, 0, before.sum(axis=1))
    np.testing.assert_allclose(model.means, before @ pixels / before.sum(axis=1)[:, None], atol=1e-4)
    np.testing.assert_allclose(model.covariances, spreads, atol=1e-3)
    after = memberships(model)
    np.testing.assert_allclose(result.memberships().reshape(-1, 4), after.T, atol=1e-3)
    np.testing.assert_array_equal(result.labels.ravel(), after.argmax(axis=0))


@pytest.mark.parametrize("width", [1, 2])
def test_merging_joins_the_closest_classes_and_keeps_their_moments(width):
    unit = np.ones((2, 1)) if width == 1 else np.eye(2)
    means = np.array([[0, 0], [50, 50], [2, 0]], np.float32)
    weights, means, spreads = merged(Classes(np.array([0.1, 0.6, 0.3]), means, np.array([unit] * 3)), 2)
    np.testing.assert_allclose(weights, [0.4, 0.6])
    np.testing.assert_allclose(means, [[1.5, 0], [50, 50]])
    np.testing.assert_allclose(spreads, [unit * [[1.75], [1]], unit])
