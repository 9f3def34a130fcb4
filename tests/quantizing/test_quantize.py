import io
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pixclust
from pixclust import PixclustWarning, quantize
from pixclust.errors import DataError, OptionError

DITHERS = ["none", "diffusion", "ordered"]


@pytest.fixture(scope="module")
def small(photo):
    return np.asarray(Image.fromarray(photo).resize((200, 140)))


def with_colors(count, channels=3, seed=0):
    """A picture of exactly `count` colors, none of them fully transparent."""
    random = np.random.default_rng(seed)
    colors = random.permutation(np.unique(random.integers(1, 256, (2 * count, channels)), axis=0))[:count]
    return colors.astype(np.uint8)[random.permutation(np.arange(64 * 80) % count).reshape(64, 80)]


def distinct(pixels):
    return len(np.unique(pixels.reshape(-1, pixels.shape[-1]), axis=0))


def squared_error(a, b):
    return ((a.astype(float) - b) ** 2).mean()


def over(rgba, ground):
    opacity = rgba[..., 3:] / 255
    return rgba[..., :3] * opacity + ground * (1 - opacity)


def soft_disc():
    y, x = np.mgrid[:128, :128]
    alpha = np.clip((56 - np.hypot(x - 64, y - 64)) * 12, 0, 255)
    return np.dstack([200 + x // 4, 60 + y // 4, np.full_like(x, 40), alpha]).astype(np.uint8)


@pytest.mark.parametrize("dither", DITHERS)
@pytest.mark.parametrize(("count", "channels"), [(1, 3), (200, 3), (256, 3), (256, 4)])
def test_a_picture_that_fits_is_unchanged(count, channels, dither):
    pixels = with_colors(count, channels)
    result = quantize(pixels, dither=dither)
    assert np.array_equal(result.render(), pixels)
    assert (len(result.palette), result.quality) == (count, 100)


def test_one_stray_pixel_of_a_large_picture_still_fits():
    pixels = np.full((1500, 1500, 3), 200, np.uint8)
    pixels[1499, 3] = (200, 201, 200)
    assert np.array_equal(quantize(pixels, 2).render(), pixels)


@pytest.mark.parametrize("dither", DITHERS)
@pytest.mark.parametrize(("k", "most"), [(2, 900), (4, 250), (8, 110), (16, 60), (64, 20)])
def test_a_soft_disc_keeps_its_clear_and_opaque_pixels(k, most, dither):
    disc = soft_disc()
    result = quantize(disc, k, dither=dither)
    shown = result.render()
    assert len(result.palette) <= k
    assert result.palette[0, 3] == 0
    assert (result.indices[disc[..., 3] == 0] == 0).all()
    assert (shown[disc[..., 3] == 255, 3] == 255).all()
    for ground in (0, 255):
        assert squared_error(over(shown, ground), over(disc, ground)) < most


def test_colors_under_full_transparency_do_not_matter(small):
    rgba = np.dstack([small, np.where(np.indices(small.shape[:2])[1] < 90, 0, 255).astype(np.uint8)])
    blanked = rgba * (rgba[..., 3:] > 0)
    assert np.array_equal(quantize(rgba, 16).render(), quantize(blanked, 16).render())
    assert quantize(np.zeros((5, 5, 4), np.uint8)).palette.tolist() == [[0, 0, 0, 0]]


def test_every_form_of_one_picture_gives_one_result(small, tmp_path):
    expected = quantize(small, 16)
    Image.fromarray(small).save(tmp_path / "a.png")
    twins = [
        np.dstack([small, np.full(small.shape[:2], 255, np.uint8)]),
        (small * np.uint16(257)).astype(">u2"),
        (small / 255).astype(np.float32),
        np.asfortranarray(small),
        Image.fromarray(small),
        tmp_path / "a.png",
    ]
    for twin in twins:
        result = quantize(twin, 16)
        assert np.array_equal(result.palette, expected.palette)
        assert np.array_equal(result.indices, expected.indices)


@pytest.mark.parametrize("space", ["auto", "raw", "lab", "oklab", "ycbcr"])
def test_gray_stays_gray_and_color_stays_close(small, space):
    palette = quantize(small[..., 1], 8, space=space).palette
    assert len(palette) == 8
    assert (palette == palette[:, :1]).all()
    assert squared_error(quantize(small, space=space).render(), small) < 40


def test_missing_values_become_transparent(small):
    pixels = (small / 255).astype(np.float32)
    pixels[3, 4, 1] = np.nan
    assert np.argwhere(quantize(pixels, 16).render()[..., 3] < 255).tolist() == [[3, 4]]


@pytest.mark.parametrize("dither", DITHERS)
def test_threads_change_nothing(photo, dither):
    tall = np.tile(photo[:400, :300], (4, 1, 1))
    results = [quantize(tall, 32, dither=dither, threads=threads) for threads in (1, 2, 7)]
    with ThreadPoolExecutor(2) as pool:
        results += pool.map(lambda _: quantize(tall, 32, dither=dither), range(2))
    assert all(np.array_equal(result.render(), results[0].render()) for result in results)


@given(
    st.integers(1, 70), st.integers(1, 70), st.integers(2, 256), st.sampled_from(DITHERS), st.integers(3, 4)
)
def test_any_size_gives_valid_indices(height, width, k, dither, channels):
    pixels = np.random.default_rng(k).integers(0, 256, (height, width, channels), np.uint8)
    before = pixels.copy()
    result = quantize(pixels, k, dither=dither)
    assert result.indices.shape == (height, width)
    assert result.indices.max() < distinct(result.palette) == len(result.palette) <= k
    assert np.array_equal(pixels, before)


def test_raw_has_the_least_rgb_error(small):
    raw, auto = (quantize(small, 32, dither="none", space=space).render() for space in ("raw", "auto"))
    pillows = np.asarray(Image.fromarray(small).quantize(32, kmeans=3).convert("RGB"))
    assert squared_error(raw, small) < min(squared_error(auto, small), squared_error(pillows, small))


def test_a_few_bright_pixels_that_the_sample_misses_get_an_entry():
    pixels = np.random.default_rng(0).integers(90, 120, (1500, 1500, 3), np.uint8)
    pixels[700:702, 800:802] = (255, 0, 0)
    assert np.abs(quantize(pixels, 64).render()[700, 800] - np.array([255, 0, 0])).max() < 8


def test_flat_areas_beside_a_photo_keep_their_exact_color(small):
    pixels = np.pad(small, ((0, 90), (0, 0), (0, 0)))
    pixels[140:, :100], pixels[140:, 100:] = (250, 250, 247), (30, 90, 160)
    assert np.array_equal(quantize(pixels, 12).render()[140:], pixels[140:])


def test_the_steps_of_a_slow_gradient_are_not_taken_for_flat_areas():
    ramp = np.tile(np.repeat(np.arange(100, 132, dtype=np.uint8), 16), (64, 1))
    means = quantize(ramp, 4).render()[..., 0].reshape(64, 32, 16).mean(axis=(0, 2))
    assert len(np.unique(means.round())) > 16


def test_a_given_palette_is_kept_as_it_is(small):
    table = [[255, 255, 255], [0, 255, 0], [0, 0, 0], [128, 128, 128], [0, 0, 0]]
    for palette in (table, np.array(table), pixclust.Palette(np.array(table))):
        result = quantize(small[..., 0], palette=palette)
        assert result.palette.tolist() == table
        assert set(np.unique(result.indices)) <= {0, 2, 3}


def test_a_given_palette_gains_an_entry_only_for_transparency():
    disc = soft_disc()
    result = quantize(disc, palette=["red", "gray"], dither="none")
    assert result.palette.tolist() == [[255, 0, 0, 255], [128, 128, 128, 255], [0, 0, 0, 0]]
    assert np.array_equal(result.indices, np.where(disc[..., 3] >= 128, 0, 2))
    with pytest.raises(DataError, match="needs 257 entries"):
        quantize(disc, palette=np.repeat(np.arange(256), 3).reshape(-1, 3))


def test_the_best_entries_of_a_palette_match_an_exhaustive_search(small):
    table = np.random.default_rng(1).integers(0, 256, (12, 3))
    costs = ((small[::3, ::3].reshape(-1, 1, 3) - table) ** 2).sum(axis=2)
    least = min(costs[:, chosen].min(axis=1).mean() for chosen in itertools.combinations(range(12), 4))
    result = quantize(small, 4, palette=table, dither="none", space="raw")
    chosen = [table.tolist().index(color) for color in result.palette.tolist()]
    assert chosen == sorted(chosen)
    assert costs[:, chosen].min(axis=1).mean() < 1.02 * least


@pytest.mark.parametrize("bits", [1, 2, 5, (5, 6, 5), (3, 3, 2), (5, 5, 5, 1)])
def test_bits(small, bits):
    levels = 2 ** np.array([*np.broadcast_to(bits, np.size(bits) if np.ndim(bits) else 4), 8][:4]) - 1
    for pixels in (small, soft_disc(), with_colors(5)):
        palette = quantize(pixels, 64, bits=bits).palette
        own = levels[: palette.shape[1]]
        assert np.array_equal(palette, np.rint(np.rint(palette / 255 * own) * 255 / own))
        assert distinct(palette) == len(palette) <= 64


def test_kept_colors_are_in_the_palette_and_their_pixels_unchanged(small):
    pixels = small.copy()
    pixels[5, 5] = (255, 0, 255)
    result = quantize(pixels, 4, keep=["#ff00ff", (1, 2, 3)])
    assert len(result.palette) == 4
    assert [1, 2, 3] in result.palette.tolist()
    assert result.render()[5, 5].tolist() == [255, 0, 255]
    assert quantize(small, 2, keep=["white", "black"]).palette.tolist() == [[0] * 3, [255] * 3]
    assert [0, 255, 0] in quantize(small, 2, palette=["black", "white", "gray"], keep="lime").palette.tolist()


def test_quality_uses_the_fewest_colors(small):
    results = [quantize(small, quality=quality) for quality in (0, 30, 60)]
    counts = [len(result.palette) for result in results]
    assert 2 == counts[0] < counts[1] < counts[2] < 256
    assert quantize(small, counts[2] - 1).quality < 60 <= results[2].quality
    assert len(quantize(with_colors(37), quality=100).palette) == 37
    with pytest.warns(PixclustWarning, match=r"With 8 colors, the image reaches quality \d+, not 90"):
        quantize(small, 8, quality=90)


def test_auto_finds_the_colors_under_noise():
    noise = np.random.default_rng(0).integers(-2, 3, (64, 80, 3))
    assert len(quantize((with_colors(5) + noise).clip(0, 255).astype(np.uint8), "auto").palette) == 5


def test_a_list_shares_one_palette(small):
    red, blue = np.full((40, 30, 3), (220, 0, 0), np.uint8), np.full((10, 90, 3), (0, 0, 220), np.uint8)
    results = quantize([small, red, blue, small[..., 0]], 24)
    assert all(np.array_equal(result.palette, results[0].palette) for result in results)
    assert np.array_equal(results[1].render(), red)
    assert np.array_equal(results[2].render(), blue)
    fitting = quantize([with_colors(100), with_colors(100, seed=1)] * 20)
    assert np.array_equal(fitting[-1].render(), with_colors(100, seed=1))


def test_a_result_describes_itself(small):
    result = quantize(small, 4)
    assert repr(result).startswith("<Quantized the image (140x200): 4 colors, quality ")
    assert result._repr_html_().count("<tr>") == 4
    stream = io.BytesIO()
    result.to_pil().save(stream, "PNG")
    assert np.array_equal(Image.open(stream).convert("RGB"), result.render())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": 1}, "from 2 to 256"),
        ({"colors": 257}, "from 2 to 256"),
        ({"colors": "many"}, '"auto" or a number'),
        ({"dither": "difusion"}, "Did you mean 'diffusion'"),
        ({"dither": "none", "strength": 0.5}, "strength cannot apply"),
        ({"strength": 75}, "from 0 to 1"),
        ({"quality": float("nan")}, "from 0 to 100"),
        ({"bits": (5, 6)}, "one for each channel"),
        ({"bits": 9}, "from 1 to 8"),
        ({"bits": 5, "palette": ["red"]}, "bits cannot apply"),
        ({"bits": 4, "keep": "#121212"}, "nearest that they allow is #111111"),
        ({"colors": 2, "keep": ["red", "lime", "blue"]}, "Cannot keep 3 colors"),
        ({"keep": [(0.5, 0.5, 0.5)]}, "whole numbers from 0 to 255"),
        ({"palette": []}, "empty"),
        ({"palette": np.zeros((300, 3), int)}, "pass colors=256"),
        ({"space": "chroma"}, "space must be one of"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(OptionError, match=message):
        quantize(np.zeros((4, 4), np.uint8), **options)


@pytest.mark.parametrize(
    ("pixels", "axis", "message"),
    [
        (np.zeros((8, 8, 12), np.uint8), -1, r"12 bands.*--bands 3,2,1"),
        (np.zeros((8, 8, 8), np.uint8), None, "volume"),
        (np.zeros((8, 8), np.int64), "auto", "which int64 value"),
        (np.full((8, 8), 200.0), "auto", "far outside 0 to 1"),
    ],
)
def test_what_is_not_a_picture(pixels, axis, message):
    with pytest.raises(DataError, match=message):
        quantize(pixels, channel_axis=axis)


@settings(max_examples=120)
@given(st.integers(0, 10**6))
def test_options_in_any_combination(seed):
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    table = random.integers(0, 256, (one_of(1, 3, 40, 900), 4)).astype(np.uint8)
    table[:, 3] = random.choice(one_of([255], [0], [0, 255], [40], [200, 255], range(256)), len(table))
    pixels = table[random.integers(len(table), size=(9, 12))].repeat(one_of(1, 8), 0).repeat(one_of(1, 8), 1)
    given_palette = {"palette": random.integers(1, 256, (one_of(1, 5, 30), one_of(3, 4)))}
    options = one_of({}, {"bits": one_of(1, 3, (5, 5, 5, 1))}, given_palette, {"quality": 0}, {"keep": "red"})
    k, keep = one_of(2, 3, 16, 256), options.get("keep")
    result = quantize(pixels, k, dither=one_of(*DITHERS), space=one_of("auto", "raw", "lab"), **options)
    alpha = result.render()[..., 3] if result.palette.shape[1] == 4 else np.full(pixels.shape[:2], 255)
    assert result.indices.max() < len(result.palette) <= k
    assert not alpha[pixels[..., 3] == 0].any()
    assert "palette" in options or (alpha[pixels[..., 3] == 255] == 255).all()
    assert not keep or [255, 0, 0] in result.palette[:, :3].tolist()
    assert 0 <= result.quality <= 100


def test_a_color_kept_twice_takes_one_entry(photo):
    assert [255, 0, 0] in quantize(photo[:40, :40], 2, keep=["red", "#f00", "red"]).palette.tolist()
