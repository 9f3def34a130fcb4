import io

import numpy as np
import pytest
from PIL import Image

import pixclust

ROWS, COLUMNS = np.mgrid[:120, :160]
RADIUS = np.hypot(ROWS - 60, COLUMNS - 80)


def ring(background=(255, 255, 255)):
    return np.where(((RADIUS > 20) & (RADIUS < 45))[..., None], (200, 30, 40), background).astype(np.uint8)


def left_out(image, ignore="border"):
    result = pixclust.segment(image, 2, ignore=ignore)
    return result.labels == result.nodata


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_background_goes_but_an_enclosed_patch_of_its_color_stays(dtype):
    np.testing.assert_array_equal(left_out(ring().astype(dtype)), RADIUS >= 45)


def test_the_ripples_of_jpeg_go_too():
    stream = io.BytesIO()
    Image.fromarray(ring()).save(stream, "JPEG", quality=70)
    gone = left_out(Image.open(stream))
    assert gone[RADIUS > 50].mean() > 0.995
    assert not gone[RADIUS < 44].any()


def test_a_noisy_background_goes_without_specks():
    noisy = ring((100, 100, 100)) + np.random.default_rng(0).normal(0, 6, (120, 160, 3))
    gone = left_out(noisy)
    assert gone[RADIUS > 47].all()
    assert not gone[RADIUS < 45].any()


def test_each_frame_has_its_own_background():
    frames = pixclust.read([ring(), ring((0, 0, 0))], stack="frames")
    np.testing.assert_array_equal(left_out(frames), [RADIUS >= 45] * 2)


def test_a_tolerance_is_obeyed():
    image = ring()
    image[5:15, 5:15] = 251
    assert left_out(image)[10, 10]
    assert not left_out(image, ("border", 2))[10, 10]


def test_texture_is_not_taken_for_a_noisy_background():
    image = ring((100, 100, 100)) + np.random.default_rng(0).normal(0, 6, (120, 160, 3))
    with pytest.warns(pixclust.PixclustWarning, match="not one plain color"):
        assert not left_out(image + 15 * np.sin((ROWS + COLUMNS) / 12)[..., None]).any()


def test_a_varied_edge_leaves_nothing_out_and_says_so():
    image = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    with pytest.warns(pixclust.PixclustWarning, match="not one plain color"):
        assert not left_out(image).any()
