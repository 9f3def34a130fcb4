import numpy as np
import pytest
import skfuzzy
from references import squared_distances

import pixclust
from pixclust import FCM


def memberships(pixels, centers, m):
    distances = squared_distances(pixels, centers) + 1e-200
    powers = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (m - 1))
    return powers / powers.sum(axis=1, keepdims=True)


def objective(pixels, centers, m=2):
    return (memberships(pixels, centers, m) ** m * squared_distances(pixels, centers)).sum()


@pytest.mark.parametrize("m", [1.2, 2, 3.5])
def test_exact_follows_scikit_fuzzy(m, photo):
    image = photo[::8, ::8]
    pixels, start = (
        image.reshape(-1, 3).astype(float),
        np.array([[20, 20, 20], [120, 70, 40], [220, 200, 180]]),
    )
    result = pixclust.segment(image, method=FCM(m, start, max_iter=7, tol=0), space="raw", exact=True)
    centers, shares, *_, coefficient = skfuzzy.cmeans(
        pixels.T, 3, m, 0, 7, init=memberships(pixels, start, m).T
    )
    np.testing.assert_allclose(result.centers, centers, atol=1e-3)
    np.testing.assert_allclose(result.memberships().reshape(-1, 3), shares.T, atol=1e-4)
    assert result.model.partition_coefficient == pytest.approx(coefficient, rel=1e-5)
    assert result.history[-1].objective == pytest.approx(objective(pixels, centers, m), rel=1e-5)
    assert np.diff([step.objective for step in result.history]).max() < 0


def test_the_default_is_as_good_as_scikit_fuzzy(photo):
    pixels = photo[::4, ::4].reshape(-1, 3).astype(float)
    ours = pixclust.segment(photo[::4, ::4], 5, method="fcm", space="raw").centers
    theirs = skfuzzy.cmeans(pixels.T, 5, 2, 0.005, 100, seed=0)[0]
    assert objective(pixels, ours) <= 1.002 * objective(pixels, theirs)


def test_an_edge_is_shared():
    image = np.tile(np.array([40] * 50 + [120] + [200] * 50, np.uint8), (20, 1))
    shares = pixclust.segment(image, 2, method="fcm").memberships()[0, :, 0]
    np.testing.assert_allclose(shares[49:52], [1, 0.5, 0], atol=0.01)


@pytest.mark.parametrize("m", [1 + 1e-12, 1.01, 2, 60, 1e6, 1e300])
def test_any_m_gives_finite_memberships(m):
    image = np.arange(256, dtype=np.uint8).reshape(16, 16)
    result = pixclust.segment(image, method=FCM(m, init=[10, 100, 250], max_iter=20))
    assert np.isfinite(result.centers).all()
    np.testing.assert_allclose(result.memberships().sum(axis=-1), 1, atol=1e-6)
