import numpy as np
import pytest
from PIL import Image
from skimage.color import rgb2lab

from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working

COLORS = np.random.default_rng(0).integers(0, 256, (3000, 3), dtype=np.uint8)
GRAYS = np.arange(256, dtype=np.uint8)[:, None]


def convert(pixels, name):
    return to_working(pixels, Space.for_pixels(name, pixels))


@pytest.mark.parametrize(
    "pixels", [COLORS, COLORS * np.uint16(257), COLORS / 255], ids=lambda p: p.dtype.name
)
def test_lab_equals_scikit_image_at_every_depth(pixels):
    np.testing.assert_allclose(convert(pixels, "lab"), rgb2lab(COLORS), atol=0.02)


def test_oklab_has_the_published_primaries():
    primaries = np.array([[255, 255, 255], [255, 0, 0], [0, 255, 0], [0, 0, 255], [0, 0, 0]], np.uint8)
    published = [
        [1, 0, 0],
        [0.628, 0.2249, 0.1258],
        [0.8664, -0.2339, 0.1795],
        [0.452, -0.0325, -0.3115],
        [0, 0, 0],
    ]
    np.testing.assert_allclose(convert(primaries, "oklab"), published, atol=2e-4)


def test_ycbcr_equals_pillow():
    expected = np.asarray(Image.fromarray(COLORS[None]).convert("YCbCr"))[0]
    np.testing.assert_allclose(convert(COLORS, "ycbcr"), expected, atol=1.1)


@pytest.mark.parametrize("name", ["raw", "lab", "oklab", "ycbcr", "standard"])
@pytest.mark.parametrize("pixels", [COLORS, GRAYS], ids=["color", "gray"])
def test_round_trip(name, pixels):
    space = Space.for_pixels(name, pixels)
    np.testing.assert_allclose(space.to_image(to_working(pixels, space)), pixels, atol=0.02)


def test_grays_have_no_chroma_at_all():
    assert not convert(GRAYS.repeat(3, axis=1), "chroma").any()


def test_standard_gives_unit_variance_and_survives_a_constant_band():
    pixels = np.random.default_rng(0).normal([1e9, 0, 0.1], [5, 1e-6, 0], (500, 3))
    np.testing.assert_allclose(convert(pixels, "standard").std(axis=0), [1, 1, 0], atol=1e-5)


def test_spectra_get_unit_length():
    pixels = np.array([[3, 0, 0, 0, 4], [30, 0, 0, 0, 40], [0] * 5], np.uint16)
    np.testing.assert_allclose(convert(pixels, "direction"), [[0.6, 0, 0, 0, 0.8]] * 2 + [[0] * 5], atol=1e-6)
