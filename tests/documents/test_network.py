import numpy as np
import pytest
from scipy import ndimage

from benchmarks.pages import examples, fit, gradients, layout, measures
from pixclust.documents import network
from pixclust.documents.cues import N_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, combine, pool
from pixclust.documents.passes import INK_SCORE
from pixclust.documents.pyramid import extended, pyramid_of
from pixclust.documents.winograd import convolve_mixed, mixed
from pixclust.runtime.threads import using_threads

WIDTHS = [1, 63, 64, 65, 129]


def random_planes(height, n_channels, width):
    """Planes with rubbish in their spare columns, and their values."""
    planes = blank_planes(height, n_channels, width)
    planes[:] = np.random.default_rng(width).random(planes.shape)
    return planes, planes[..., 1 : width + 1].copy()


@pytest.mark.parametrize(("size", "height"), [(1, 3), (3, 1), (3, 2), (3, 4), (3, 7), (3, 9)])
@pytest.mark.parametrize("width", WIDTHS)
def test_a_layer_is_scipys_correlation(width, size, height):
    rng = np.random.default_rng(0)
    layer = Layer(
        rng.standard_normal((8, size, size, 5), np.float32), rng.standard_normal(8, np.float32), size > 1
    )
    (planes, values), out = random_planes(height, 5, width), blank_planes(height, 8, width)
    filters = layer.filters.transpose(0, 1, 3, 2)
    sums = [ndimage.correlate(values, each, mode="nearest")[:, 2] for each in filters]
    expected = np.stack(sums, axis=1) + layer.biases[:, None]
    if size == 1:
        combine(layer, planes, out)
    else:
        convolve_mixed(mixed(layer), planes, width, out)
    np.testing.assert_allclose(out[..., 1 : width + 1], expected.clip(0) if size > 1 else expected, atol=1e-4)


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
    assert 0.02 < np.mean(whole >= INK_SCORE) < 0.3


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 1), 7), ((20, 1024), 7), ((1026, 20), 8), ((20, 7000), 10)]
)
def test_the_last_level_sees_the_whole_page(shape, count):
    levels = pyramid_of(np.zeros((*shape, 1), np.uint8)).levels
    assert len(levels) == count and max(levels[-1].gray.shape) <= 16


def test_the_fit_runs_the_same_network(monkeypatch):
    rng = np.random.default_rng(0)
    fitted = gradients.Network(fit.first_weights(rng))
    pyramid = pyramid_of(rng.integers(256, size=(70, 141, 3), dtype=np.uint8))
    odds, coarse = (fitted.log_odds(pyramid, finest)[0] for finest in (0, network.SHARED))
    monkeypatch.setattr(network, "_layers", lambda: fitted.layers)
    np.testing.assert_allclose(network.ink_scores(pyramid), (8 * odds.pop(0) + 128).clip(0, 255), atol=1.01)
    np.testing.assert_equal(coarse, odds)


@pytest.mark.parametrize("finest", [0, network.SHARED])
def test_the_fit_finds_the_gradient(finest):
    rng = np.random.default_rng(0)
    weights = fit.first_weights(rng)
    pyramid = pyramid_of(rng.integers(256, size=(70, 101, 3), dtype=np.uint8))
    odds, backward = gradients.Network(weights).log_odds(pyramid, finest)
    costs = {depth: rng.random(plane.shape, np.float32) * 2**depth for depth, plane in odds.items()}

    def cost(changed):
        found = gradients.Network(weights | changed).log_odds(pyramid, finest)[0]
        return sum(np.sum(costs[depth] * found[depth], dtype=float) for depth in costs)

    for name, gradient in backward(costs).items():
        if finest and str(finest) not in name:
            assert not gradient.any()
            continue
        step = 0.002 * gradient / np.linalg.norm(gradient)
        rise = cost({name: weights[name] + step}) - cost({name: weights[name] - step})
        assert rise == pytest.approx(2 * np.sum(step * gradient), rel=0.05), name


def test_a_few_steps_of_the_fit_find_most_ink(monkeypatch):
    page = layout.page("plain", 0, (96, 128), 20)
    example = examples.Example("plain", page.pixels, page.lines.astype(np.uint8))
    monkeypatch.setattr(fit, "example", lambda *_: example)
    monkeypatch.setattr(fit, "_RATE", 0.2)
    weights = fit.first_weights(rng := np.random.default_rng(0))
    list(fit.fitting(weights, fit.Round(range(40), 1, 0.2), rng))
    odds = gradients.Network(weights).log_odds(pyramid_of(page.pixels))[0]
    assert measures.f_measure(odds[0] > 0, page.lines > 0) > 75
