import io

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw

import pixclust
from benchmarks.choosing import largest_lost_patch
from benchmarks.harness.known_k import HELD_OUT, TUNED, known_image
from pixclust import Auto, segment

COLORS = np.array([[200, 40, 40], [40, 160, 60], [50, 60, 190], [220, 210, 120]])


def quadrants(side):
    return np.arange(4).reshape(2, 2).repeat(side // 2, 0).repeat(side // 2, 1)


def noisy(values, sigma=10):
    noise = np.random.default_rng(0).normal(0, sigma, np.shape(values))
    return (values + noise).round().clip(0, 255).astype(np.uint8)


def as_jpeg(pixels, quality):
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(stream))


def assert_finds(result, truth, accuracy=0.98):
    k = truth.max() + 1
    assert result.k == result.choice.k == k, result.choice.reason
    table = np.bincount((result.labels.astype(int) * k + truth).ravel(), minlength=k * k).reshape(k, k)
    assert table.max(axis=1).sum() >= accuracy * truth.size


@pytest.mark.parametrize("side", [2, 8, 64, 256, 1024])
def test_four_noisy_patches_at_any_size(side):
    assert_finds(segment(noisy(COLORS[quadrants(side)])), quadrants(side))


@pytest.mark.parametrize("space", ["raw", "lab", "oklab", "ycbcr", "standard", "chroma"])
def test_every_space(space):
    assert_finds(segment(noisy(COLORS[quadrants(200)], 6), space=space), quadrants(200))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("u1", 1, 0), ("u2", 257, 0), ("u2", 1, 30_000), ("f4", 1e-20, 0), ("f4", 1e25, 0), ("f8", 1, 1e12)],
)
def test_gray_in_any_units(dtype, scale, offset):
    pixels = noisy(40 + 55 * quadrants(200), 6).astype(float) * scale + offset
    assert_finds(segment(pixels.astype(dtype)), quadrants(200))


@pytest.mark.parametrize("n_bands", [2, 7, 200])
def test_many_bands(n_bands):
    spectra = np.random.default_rng(1).uniform(30, 220, (4, n_bands))
    assert_finds(segment(noisy(spectra[quadrants(96)], 5), channel_axis=-1), quadrants(96))


def test_a_volume_of_nested_shells():
    radius = np.linalg.norm(np.indices((70, 80, 90)) - 38.0, axis=0)
    truth = np.digitize(radius, [18, 30])
    assert_finds(segment(noisy(60 + 60 * truth), channel_axis=None), truth)


def test_frames_and_lists_count_the_colors_of_all_their_images():
    pictures = [noisy(COLORS[quadrants(100) % 2 + first]) for first in (0, 2)]
    assert [each.k for each in segment([pictures[0], pictures[1][:40]])] == [4, 4]
    assert segment(pixclust.read(pictures, stack="frames")).k == 4


@pytest.mark.parametrize("kept", ["a corner", "scattered pixels"])
def test_only_what_a_mask_keeps_counts(kept):
    truth = quadrants(1200)
    mask = np.zeros(truth.shape, bool)
    if kept == "a corner":
        mask[:30, 570:630] = True
    else:
        mask[:600] = np.random.default_rng(0).random((600, 1200)) < 0.002
    assert segment(noisy(COLORS[truth], 5), mask=mask).k == 2


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_flat_image_is_one_class_of_exactly_its_value(dtype):
    assert segment(np.full((700, 700), 201, dtype)).centers.tolist() == [[201]]


@pytest.mark.parametrize("shape", [(16, 16), (150, 150), (300, 300), (64, 64, 3), (200, 200, 3)])
@pytest.mark.parametrize(("level", "sigma"), [(128, 0.6), (128, 2), (128, 12), (128, 60), (250, 12)])
def test_noise_is_one_class(shape, level, sigma):
    pixels = noisy(np.full(shape, level), sigma)
    scaled = (pixels * np.float32(scale) + offset for scale, offset in [(1, 0), (1 / 255, 0), (0.003, 5)])
    assert [segment(each).k for each in (pixels, *scaled)] == [1, 1, 1, 1]


@pytest.mark.parametrize("width", [100, 256, 900])
def test_a_ramp_is_one_class(width):
    assert segment(np.tile(np.linspace(0, 255, width).astype(np.uint8), (200, 1))).k == 1


def test_flat_colors_are_reported_exactly():
    assert sorted(segment(COLORS[quadrants(500)].astype(np.uint8)).centers.tolist()) == sorted(
        COLORS.tolist()
    )


def test_jpeg_fringes_are_no_classes():
    truth = (np.arange(300) // 37 % 4)[None].repeat(200, 0)
    assert_finds(segment(as_jpeg(COLORS[truth].astype(np.uint8), 60)), truth, 0.95)


def test_separate_pieces_under_uneven_light_are_one_class():
    truth = (np.arange(320) // 40 % 4)[None].repeat(200, 0)
    light = np.linspace(0.7, 1.1, 320)[:, None]
    assert_finds(segment(noisy(COLORS[truth] * light, 2)), truth)


def test_text_on_a_page_is_two_classes():
    page = Image.new("L", (900, 1200), 235)
    for row in range(60, 1100, 24):
        ImageDraw.Draw(page).text((70, row), "Thin strokes vanish in a thumbnail. " * 3, 20, font_size=14)
    result = segment(noisy(np.array(page), 3))
    assert result.k == 2
    assert ((result.labels == 0) == (np.array(page) < 140)).mean() > 0.99


def test_thin_outlines_are_a_class():
    truth = quadrants(900)
    truth[::150] = truth[:, ::150] = 4
    assert_finds(segment(np.vstack([COLORS, [0, 0, 0]])[truth].astype(np.uint8)), truth, 1)


@pytest.mark.parametrize("side", [30, 600])
def test_colors_that_form_no_regions(side):
    shuffled = np.random.default_rng(0).integers(0, 4, (side, side))
    assert_finds(segment(noisy(COLORS[shuffled], 4)), shuffled)
    stripes = np.indices((side, side))[1] % 3
    np.testing.assert_array_equal(
        segment(np.uint8([200, 10, 90])[stripes]).labels, np.array([2, 0, 1])[stripes]
    )


def test_a_photo_keeps_its_k_at_other_sizes_and_qualities(photo):
    picture, k = Image.fromarray(photo), segment(photo).k
    others = [picture.reduce(2), picture.resize((picture.width * 2, picture.height * 2)), as_jpeg(photo, 50)]
    assert 3 <= k <= 12
    assert all(abs(segment(other).k - k) <= 1 for other in others)


def test_the_evidence_bends_at_the_true_k():
    scores = segment(noisy(COLORS[quadrants(128)], 3), Auto()).choice.scores
    assert list(scores) == [1, 2, 3, 4, 5]
    assert scores[3] > 5 * scores[4] and scores[5] > 0.8 * scores[4]


@pytest.mark.parametrize("side", [7, 13, 19])
@pytest.mark.parametrize("spoil", [np.uint8, noisy, lambda pixels: as_jpeg(np.uint8(pixels), 75)])
def test_a_small_spot_on_flat_colors_is_a_class(side, spoil):
    truth = quadrants(300) // 2 + 2
    truth[20 : 20 + side, 20 : 20 + side] = 0
    result = segment(spoil(COLORS[truth]))
    assert result.k == 3
    assert result.counts[result.labels[23, 23]] == pytest.approx(side**2, rel=0.2)


def test_hot_pixels_are_no_spots():
    pixels = noisy(COLORS[quadrants(600) // 2 + 2], 3)
    pixels[::97, ::89] = 255, 0, 0
    assert segment(pixels).k == 2


def mottled(seed, side=360, knots=60):
    """A random field with a standard deviation of about 1, and detail at a few pixels."""
    coarse = np.random.default_rng(seed).normal(size=(knots, knots)).astype(np.float32)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))


def ground():
    """Brown earth in light and shade, whose colors have no peaks."""
    return np.array([130, 105, 80]) * (1 + 0.3 * mottled(0))[..., None]


def own_share(result, region):
    """How much of the region's commonest class lies in the region."""
    own = result.labels == np.bincount(result.labels[region]).argmax()
    return own[region].sum() / own.sum()


@pytest.mark.parametrize("space", ["lab", "oklab", "ycbcr", "raw"])
def test_small_patches_in_a_photo_keep_their_colors(space):
    pixels, regions = ground(), [np.s_[20:38, 20:38], np.s_[99:117, 200:218]]
    pixels[regions[0]], pixels[regions[1]] = (220, 20, 40), (40, 90, 220)
    result = segment(noisy(pixels, 2), space=space)
    assert all(own_share(result, mask_of(region)) > 0.9 for region in regions)


def mask_of(region):
    mask = np.zeros((360, 360), bool)
    mask[region] = True
    return mask


@pytest.mark.parametrize(
    ("side", "color", "added"),
    [(18, (190, 75, 75), 1), (14, (190, 75, 75), 0), (18, (160, 95, 80), 0)],
    ids=["red", "too small", "too like the ground"],
)
def test_which_patches_count(side, color, added):
    pixels = ground()
    plain = segment(noisy(pixels, 2)).k
    pixels[20 : 20 + side, 20 : 20 + side] = color
    assert segment(noisy(pixels, 2)).k == plain + added


def test_blue_nuclei_in_a_brown_stain_get_a_class():
    result = segment(skimage.data.immunohistochemistry())
    blueness = result.centers[:, 2] - result.centers[:, 0]
    assert result.k == 4 and blueness.max() > 12 and 0.05 < result.shares[blueness.argmax()] < 0.25


@pytest.mark.parametrize(("name", "k"), [("astronaut", 6), ("coffee", 6), ("chelsea", 4), ("camera", 3)])
def test_photos_get_a_few_classes_and_lose_no_color(name, k):
    photo = getattr(skimage.data, name)()
    result = segment(photo)
    assert result.k == k
    assert photo.ndim == 2 or largest_lost_patch(photo, result.labels) < 0.002


def test_a_shaded_backdrop_is_one_class():
    radius = np.hypot(*(np.indices((360, 360)) - 180))
    pixels = np.array([110, 150, 210]) * (0.9 + 0.2 * np.cos(radius / 30))[..., None]
    pixels[radius < 90] = ground()[radius < 90]
    result = segment(noisy(pixels, 1))
    assert result.k > 1 and len(np.unique(result.labels[radius > 92])) == 1


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
def test_a_method_keeps_the_k_of_a_photo(method, photo):
    result = segment(photo, method=method)
    assert (result.k, result.model.method) == (segment(photo).k, method)


@pytest.mark.parametrize("spoil", [*TUNED[1], *HELD_OUT[1]])
def test_images_with_a_known_k(spoil):
    images = {k: known_image(spoil, TUNED[0][k % 6], k, 1) for k in range(1, 13)}
    found = {k: segment(each, channel_axis=-1 if each.ndim == 3 else None).k for k, each in images.items()}
    assert sum(k == each for k, each in found.items()) >= 10, found


@pytest.mark.parametrize("space", ["oklab", "ycbcr", "raw"])
def test_a_faint_patch_is_no_class_in_any_space(space):
    pixels = ground()
    plain = segment(noisy(pixels, 2), space=space).k
    pixels[20:38, 20:38] = 160, 95, 80
    assert segment(noisy(pixels, 2), space=space).k == plain


@pytest.mark.parametrize(("contrast", "k"), [(0.06, 1), (0.08, 2)])
def test_only_clear_mottling_is_split(contrast, k):
    pixels = np.array([130, 105, 80]) * (1 + contrast * mottled(0, knots=40))[..., None]
    assert segment(noisy(pixels, 1)).k == k
