import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from references import squared_distances
from skimage.color import rgb2lab

import pixclust
from pixclust.errors import DataError, OptionError

LOGO = ["#ffffff", "#4285f4", "#ea4335", "#fbbc05"]


def logo(smooth=False):
    picture = Image.new("RGB", (800, 400), LOGO[0])
    for code, box in zip(
        LOGO[1:], [(20, 20, 380, 380), (400, 40, 640, 280), (660, 220, 790, 350)], strict=True
    ):
        ImageDraw.Draw(picture).ellipse(box, code)
    return np.asarray(picture.reduce(8) if smooth else picture)


def test_white_is_white():
    found = pixclust.palette(np.full((50, 50, 3), 255, np.uint8))
    assert (found.hex, found.shares.tolist(), found.names) == (["#ffffff"], [1], ["white"])


@pytest.mark.parametrize(("smooth", "colors"), [(False, 4), (False, 6), (True, 4)])
def test_a_logo_has_its_own_colors_even_with_soft_edges(smooth, colors):
    assert pixclust.palette(logo(smooth), colors).hex == LOGO


@pytest.mark.parametrize("colors", [1, 2, 6, 40])
def test_shares_are_those_of_the_nearest_color(photo, colors):
    found = pixclust.palette(photo, colors)
    assert len(set(found.hex)) == colors
    assert found.colors.dtype == np.uint8
    assert (np.diff(found.shares) <= 0).all()
    nearest = squared_distances(rgb2lab(photo[::3, ::3]), rgb2lab(found.colors)).argmin(axis=1)
    np.testing.assert_allclose(found.shares, np.bincount(nearest) / len(nearest), atol=0.01)


@example(2, 5, np.uint16)
@example(2, 12, np.uint16)
@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([np.uint8, np.uint16]))
def test_there_are_as_many_colors_as_asked_or_as_exist(seed, colors, dtype):
    # Values this close have centers that round to the same 8-bit color.
    scale = np.iinfo(dtype).max // 255
    pixels = np.random.default_rng(seed).integers(100 * scale, 101 * scale + 1, (6, 6, 3)).astype(dtype)
    n_distinct = len(np.unique((pixels / scale).round().reshape(-1, 3), axis=0))
    found = pixclust.palette(pixels, colors)
    assert len(found) == len(set(found.hex)) == min(colors, n_distinct)
    assert found.shares.sum() == pytest.approx(1)


def test_a_background_can_be_left_out():
    pixels = logo()
    for options in ({"ignore": "white"}, {"ignore": "border"}, {"mask": pixels.min(axis=2) < 255}):
        assert pixclust.palette(pixels, **options).hex == LOGO[1:]


def test_faint_pixels_do_not_count_unless_all_are():
    pixels = np.zeros((10, 10, 4), np.uint8)
    pixels[:2], pixels[2:8] = (200, 0, 0, 255), (0, 0, 0, 20)
    assert pixclust.palette(pixels).hex == ["#c80000"]
    assert pixclust.palette(pixels[2:]).hex == ["#000000"]
    with pytest.raises(DataError, match="transparent"):
        pixclust.palette(pixels[8:])


def test_images_of_mixed_kinds_count_by_their_pixels():
    images = [
        np.full((10, 10), 0x8080, np.uint16),
        Image.new("RGBA", (10, 30), "teal"),
        np.full((10, 60, 3), (1.0, 0, 0), np.float32),
    ]
    found = pixclust.palette(images)
    assert found.hex == ["#ff0000", "#008080", "#808080"]
    np.testing.assert_allclose(found.shares, [0.6, 0.3, 0.1])


def test_threads_and_an_opaque_alpha_change_nothing(photo):
    one = pixclust.palette(photo, threads=1)
    other = pixclust.palette(np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)]), threads=5)
    assert one.table() == other.table()


def test_what_has_no_palette():
    with pytest.raises(DataError, match="--bands 3,2,1"):
        pixclust.palette(np.zeros((8, 8, 12), np.uint8), channel_axis=-1)
    for shape in [(8, 8), (8, 8, 3)]:
        with pytest.raises(DataError, match="0 to 1"):
            pixclust.palette(np.full(shape, 200.0))
    for options in ({"colors": 0}, {"colors": 2.5}, {"method": pixclust.KMeans(init=[[0, 0, 0]])}):
        with pytest.raises(OptionError):
            pixclust.palette(logo(), **options)
