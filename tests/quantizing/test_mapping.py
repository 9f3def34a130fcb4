import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab

from pixclust import quantize
from pixclust.color.transforms import decode_srgb

BLACK_AND_WHITE = ["black", "white"]


@given(st.integers(1, 256), st.sampled_from(["raw", "lab"]))
def test_the_nearest_entry_equals_brute_force(k, space):
    random = np.random.default_rng(k)
    pixels, table = random.integers(0, 256, (30, 41, 3), np.uint8), random.integers(0, 256, (k, 3), np.uint8)
    convert = rgb2lab if space == "lab" else np.float64
    distances = np.linalg.norm(convert(pixels)[:, :, None] - convert(table), axis=-1)
    indices = quantize(pixels, palette=table, dither="none", space=space).indices
    chosen = np.take_along_axis(distances, indices[..., None], -1)[..., 0]
    assert (chosen <= distances.min(axis=-1) + (0.02 if space == "lab" else 0)).all()


def floyd_steinberg(gray, strength):
    owed, white = np.zeros((gray.shape[0] + 1, gray.shape[1] + 2)), np.zeros(gray.shape, bool)
    for y, x in np.ndindex(gray.shape):
        wanted = gray[y, x] / 255 + owed[y, x + 1]
        white[y, x] = wanted > 0.5
        error = (wanted - white[y, x]) * strength
        owed[y, x + 2] += error * 7 / 16
        owed[y + 1, x : x + 3] += error * np.array([3, 5, 1]) / 16
    return white


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (64, 5), (150, 37), (70, 140)])
def test_diffusion_equals_the_plain_loop(shape):
    gray = np.random.default_rng(2).integers(1, 255, shape, np.uint8)
    result = quantize(gray, palette=BLACK_AND_WHITE, strength=0.9, space="raw")
    assert np.array_equal(result.indices, floyd_steinberg(gray, 0.9))


@pytest.mark.parametrize(("dither", "within"), [("diffusion", 0.005), ("ordered", 0.02)])
@pytest.mark.parametrize("level", [40, 128, 200, 240])
def test_full_strength_keeps_the_light(level, dither, within):
    result = quantize(
        np.full((256, 256), level, np.uint8), palette=BLACK_AND_WHITE, dither=dither, strength=1
    )
    assert result.indices.mean() == pytest.approx(decode_srgb(np.array(level / 255)), abs=within)


@pytest.mark.parametrize("options", [{"colors": 2, "keep": BLACK_AND_WHITE}, {"bits": 1}])
def test_a_flat_area_far_from_every_entry_is_mixed(options):
    shown = quantize(np.full((128, 128), 128, np.uint8), strength=1, **options).render()
    assert shown.mean() / 255 == pytest.approx(0.216, abs=0.01)


def test_a_flat_area_near_an_entry_is_left_clean():
    assert not np.ptp(quantize(np.full((64, 64, 3), (60, 130, 200), np.uint8), bits=5).indices)


def test_a_color_in_black_and_white_keeps_its_brightness():
    pixels = np.full((128, 128, 3), (255, 0, 0), np.uint8)
    assert quantize(pixels, palette=BLACK_AND_WHITE, strength=1).indices.mean() == pytest.approx(
        0.21, abs=0.02
    )


def test_no_seam_shows_between_bands():
    white = quantize(np.full((1640, 512), 60, np.uint8), palette=BLACK_AND_WHITE, strength=1).indices
    assert not white[:2].any()  # Error takes some rows to build up, which must not show again lower down.
    assert white[100:].reshape(-1, 2, 512).any(axis=(1, 2)).all()


@pytest.mark.parametrize("dither", ["diffusion", "ordered"])
@pytest.mark.parametrize("color", [(110, 150, 60), (128, 128, 128), (230, 180, 150)])
def test_the_corners_of_the_cube_mix_to_any_color(dither, color):
    corners = np.argwhere(np.ones((2, 2, 2))) * 255
    shown = quantize(
        np.full((128, 128, 3), color, np.uint8), palette=corners, dither=dither, strength=1
    ).render()
    assert shown.mean(axis=(0, 1)) / 255 == pytest.approx(decode_srgb(np.array(color) / 255), abs=0.03)


def test_ordered_dithering_depends_on_nothing_but_the_pixel_and_its_place(photo):
    options = {"palette": quantize(photo, 16).palette, "dither": "ordered"}
    whole, part = (quantize(pixels, **options).indices for pixels in (photo, photo[24:99, 40:173]))
    assert np.array_equal(part, whole[24:99, 40:173])


@pytest.mark.parametrize("dither", ["diffusion", "ordered"])
def test_stronger_dithering_follows_a_ramp_more_closely(dither):
    ramp = np.tile(np.repeat(np.arange(64, 192, dtype=np.uint8), 2), (64, 1))
    table = [[level] * 3 for level in (60, 100, 150, 200)]

    def error(strength):
        shown = quantize(ramp, palette=table, dither=dither, strength=strength).render()[..., 0]
        gaps = decode_srgb(shown / 255) - decode_srgb(ramp / 255)
        return np.abs(gaps.reshape(64, -1, 8).mean(axis=(0, 2))).mean()

    assert error(0) > error(0.3) > error(0.7) > error(1)


def test_repeating_entries_shrinks_a_smooth_picture_and_keeps_its_tones(monkeypatch):
    y, x = np.mgrid[:200, :300]
    sky = np.dstack([60 + x / 3, 90 + y / 2, 250 - (x + y) / 5]).astype(np.uint8)
    result = quantize(sky, 16)
    monkeypatch.setattr("pixclust.quantizing.dithering.diffusion._FEW_COLORS_SLACK", 0)
    plain = quantize(sky, 16)
    assert result.save(io.BytesIO()) < 0.85 * plain.save(io.BytesIO())
    drifts = [
        np.abs((each.render() - sky.astype(float)).reshape(20, 10, 30, 10, 3).mean(axis=(1, 3))).mean()
        for each in (result, plain)
    ]
    assert drifts[0] < 1.2 * drifts[1]
