import numpy as np
import pytest
from references import squared_distances
from skimage.color import rgb2lab

import pixclust
from pixclust.palettes.prominent import _settle
from pixclust.summary.points import Points

HATS = {"yellow": (235, 215, 30), "red": (220, 40, 30), "green": (50, 170, 60), "blue": (40, 80, 200)}


def hats_on_a_wall():
    """Four small things of 0.7% each, on a wall whose light varies widely."""
    pixels = np.linspace(0.25, 1, 400)[None, :, None] * np.full((300, 1, 3), (200, 180, 160))
    for number, color in enumerate(HATS.values()):
        pixels[100:128, 80 * number + 40 : 80 * number + 70] = np.linspace(0.85, 1, 30)[:, None] * color
    return np.uint8((pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).clip(0, 255))


def test_small_hues_come_before_the_shades_of_a_large_area():
    found = pixclust.palette(hats_on_a_wall(), 5)
    assert {name.split()[-1] for name in found.names[1:]} == set(HATS)
    assert found.shares[1:] == pytest.approx([0.007] * 4, abs=0.002)


def test_the_largest_area_always_has_a_color():
    for colors in (1, 2, 3):
        red, green, blue = pixclust.palette(hats_on_a_wall(), colors).colors[0].tolist()
        assert 0 < red - green < 30 and 0 < green - blue < 30


@pytest.mark.parametrize("colors", [1, 6, 32, 33, 200])
@pytest.mark.parametrize("kind", ["color", "gray", "deep"])
def test_every_color_is_in_the_picture(photo, colors, kind):
    pixels = photo[..., 1] & 0xFE if kind == "gray" else photo
    found = pixclust.palette(pixels.astype(np.uint16) * 257 if kind == "deep" else pixels, colors)
    present = np.broadcast_to(np.atleast_3d(pixels), photo.shape).reshape(-1, 3) @ [1, 256, 65536]
    assert np.isin(found.colors @ [1, 256, 65536], present).all()
    assert len(found) == min(colors, len(np.unique(present)))


def test_too_few_colors_for_artwork_are_still_its_own():
    inks = np.uint8([[255, 0, 200], [0, 255, 220], [250, 240, 0], [20, 10, 60], [255, 255, 255]])
    found = pixclust.palette(inks.repeat([10, 12, 14, 30, 16], axis=0)[None].repeat(40, axis=0), 3)
    assert {*map(tuple, found.colors)} < {*map(tuple, inks)}


def test_a_method_gives_the_means_of_its_classes(photo):
    lab = rgb2lab(photo).reshape(-1, 3)
    centers = rgb2lab(pixclust.palette(photo, method="kmeans").colors)
    labels = squared_distances(lab, centers).argmin(axis=1)
    np.testing.assert_allclose([lab[labels == each].mean(axis=0) for each in range(6)], centers, atol=1.5)


def test_the_kernel_equals_numpy():
    random = np.random.default_rng(0)
    points = Points(random.normal(0, 30, (150, 3)).astype(np.float32), random.random(150))
    start, sums = points.values[:4].copy(), np.empty((4, 5))
    labels = squared_distances(points.values, start).argmin(axis=1)
    expected = [np.average(points.values, 0, points.weights * (labels == each)) for each in range(4)]
    expected[2], centers = start[2], start.copy()
    error = _settle(points.groups, points.weights, centers, np.arange(4) == 2, 1, sums)
    np.testing.assert_allclose(centers, expected, atol=1e-3)
    distances = squared_distances(points.values, centers)
    without = [np.delete(distances, each, axis=1).min(axis=1) @ points.weights for each in range(4)]
    assert error == pytest.approx(distances.min(axis=1) @ points.weights, rel=1e-4)
    np.testing.assert_allclose(error + sums[:, 4], without, rtol=1e-4)
