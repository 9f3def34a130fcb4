import numpy as np
import pytest
from scipy import ndimage

from benchmarks.pages import fit, gradients, layout
from pixclust.documents import network
from pixclust.documents.cues import N_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, convolve, pool
from pixclust.documents.pyramid import extended, pyramid_of
from pixclust.documents.winograd import convolve_mixed, mixed
from pixclust.runtime.threads import using_threads

WIDTHS = [1, 63, 64, 65, 129]


def random_planes(height, n_channels, width):
    """Planes with rubbish in their spare columns, and their values."""
    planes = blank_planes(height, n_channels, width)
    planes[:] = np.random.default_rng(width).random(planes.shape)
    return planes, planes[..., 1 : width + 1].copy()


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("width", WIDTHS)
def test_a_layer_is_scipys_correlation(width, size):
    rng = np.random.default_rng(0)
    layer = Layer(
        rng.standard_normal((8, size, size, 5), np.float32), rng.standard_normal(8, np.float32), size > 1
    )
    planes, values = random_planes(6, 5, width)
    filters = layer.filters.transpose(0, 1, 3, 2)
    sums = [ndimage.correlate(values, each, mode="nearest")[:, 2] for each in filters]
    expected = np.stack(sums, axis=1) + layer.biases[:, None]
    found = convolve(layer, planes, width, 2, blank_planes(4, 8, width))[..., 1 : width + 1]
    np.testing.assert_allclose(found, (expected.clip(0) if size > 1 else expected)[2:], atol=1e-4)


@pytest.mark.parametrize("height", [1, 2, 4, 7, 9])
@pytest.mark.parametrize("width", WIDTHS)
def test_winograds_method_gives_the_same_layer(width, height):
    rng = np.random.default_rng(0)
    layer = Layer(rng.standard_normal((8, 3, 3, 5), np.float32), rng.standard_normal(8, np.float32), True)
    planes, _ = random_planes(height, 5, width)
    expected = convolve(layer, planes, width, 0, blank_planes(height, 8, width))
    found = convolve_mixed(mixed(layer), planes, width, 0, blank_planes(height, 8, width))
    np.testing.assert_allclose(found[..., 1 : width + 1], expected[..., 1 : width + 1], atol=1e-4)


@pytest.mark.parametrize("width", WIDTHS)
def test_pooling_and_enlarging(width):
    (planes, values), half = random_planes(5, 2, width), (width + 1) // 2
    pool(planes, width, 0, pooled := blank_planes(3, 2, half))
    padded = np.pad(values, ((0, 1), (0, 0), (0, width % 2)))
    highest = padded.reshape(3, 2, 2, half, 2).max(axis=(1, 4))
    np.testing.assert_array_equal(pooled[..., 1 : half + 1], highest)
    add_enlarged(planes, pooled, 1, np.empty(pooled.shape[2], np.uint64), out := blank_planes(4, 2, width))
    expected = values + highest.repeat(2, 0).repeat(2, 2)[:5, :, :width]
    np.testing.assert_array_equal(out[..., 1 : width + 1], expected[1:])


def test_the_cues_of_a_pixel_give_its_place_between_the_extremes_nearby():
    page = np.random.default_rng(0).integers(150, 256, (20, 150, 1), np.uint8)
    pyramid = pyramid_of(page)
    write_cues(pyramid.levels[0], pyramid.paper, pyramid.contrast, 0, cues := blank_planes(10, N_CUES, 75))
    pixels = page.reshape(10, 2, 75, 2).transpose(0, 1, 3, 2).reshape(10, 4, 75).astype(float)
    low = ndimage.minimum_filter(pixels.min(axis=1, keepdims=True), 5, mode="nearest")
    high = ndimage.maximum_filter(pixels.max(axis=1, keepdims=True), 5, mode="nearest")
    expected = (4 * pixels - 2 * (low + high)) / (high - low + 0.03 * (high + 16))
    np.testing.assert_allclose(cues[:, :4, 1:76], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5, 4)])
def test_extending_is_numpys_padding(shape):
    planes = np.random.default_rng(0).random(shape)
    widths = [(0, 0), (2, 0), (2, 1)][-len(shape) :]
    np.testing.assert_array_equal(extended(planes, 2, 0, 1), np.pad(planes, widths, "edge"))


def test_bands_and_threads_change_nothing(monkeypatch):
    pyramid = pyramid_of(layout.page("manuscript", 0, (301, 333), 30).pixels)
    with using_threads(1):
        whole = network.ink_scores(pyramid)
    monkeypatch.setattr(network, "_BAND_CELLS", 1)
    monkeypatch.setattr(network, "_LEAST_ROWS", 3)
    with using_threads(3):
        np.testing.assert_array_equal(network.ink_scores(pyramid), whole)
    assert 0.02 < np.mean(whole >= network.INK_SCORE) < 0.3


def test_the_fit_runs_the_same_network_and_finds_its_gradient(monkeypatch):
    rng = np.random.default_rng(0)
    weights, pyramid = (
        fit.first_weights(rng),
        pyramid_of(rng.integers(256, size=(70, 101, 3), dtype=np.uint8)),
    )
    sums = {name: np.zeros_like(values) for name, values in weights.items()}
    odds, backward = gradients.log_odds(weights, pyramid, sums)
    monkeypatch.setattr(network, "_layers", lambda: network._prepared(weights))
    np.testing.assert_allclose(network.ink_scores(pyramid), (8 * odds + 128).clip(0, 255), atol=1.01)
    backward(costs := rng.random(odds.shape, np.float32))
    for name, gradient in sums.items():
        step = 0.002 * gradient / np.linalg.norm(gradient)
        higher, lower = (
            gradients.log_odds(weights | {name: weights[name] + each}, pyramid, sums)[0]
            for each in (step, -step)
        )
        assert np.sum(costs * (higher - lower)) == pytest.approx(2 * np.sum(step * gradient), rel=0.05), name
