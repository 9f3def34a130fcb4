"""The thresholds of `Auto`'s stages. Each is checked with an input on either side of it."""

import numpy as np
import pytest

import pixclust
from pixclust import segment
from pixclust.choose.finishing import like_labels
from pixclust.choose.stages.chroma import Chroma
from pixclust.choose.stages.modes import modes
from pixclust.choose.stages.pixels import Pixels
from pixclust.choose.stages.scattered import _level
from pixclust.choose.stages.shading import without_shading
from pixclust.choose.stages.splitting import split_once
from pixclust.choose.stages.strokes import with_strokes
from pixclust.choose.view import View, _typical, sample_size
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import summary_of
from pixclust.summary.sample import sample

LIMITS = []
TAN = np.array([150.0, 120, 90])


def limit(no, yes):
    """Register a function that must be false for the argument `no` and true for `yes`."""

    def register(holds):
        LIMITS.append(pytest.param(holds, no, yes, id=holds.__name__))
        return holds

    return register


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def as_bytes(values):
    return values.round().clip(0, 255).astype(np.uint8)


def halves(side=100):
    return (np.indices((side, side))[1] >= side // 2).astype(int)


def summarized(pixels, space="raw"):
    image = pixclust.read(pixels, channel_axis=-1 if pixels.ndim == 3 else None)
    return summary_of(sample([Scene.of(image)], sample_size([image]), 0), space, image), [image]


def view_of(pixels, space="raw"):
    return View(*summarized(pixels, space))


@pytest.mark.parametrize("side", [400, 700])
def test_a_thumbnail_has_a_fixed_size_and_averages_four_pixels_to_a_cell(side):
    view = view_of(np.zeros((side, side), np.uint8))
    assert len(view.weights) == pytest.approx(32_768, rel=0.05)
    assert len(view.thumbnail.cells) / len(view.weights) == pytest.approx(4, rel=0.25)


def test_many_bands_get_a_smaller_sample():
    assert sample_size([pixclust.read(np.zeros((9, 9, 32)), channel_axis=-1)]) == 65_536


def test_smoothing_removes_most_of_the_noise():
    view = view_of(as_bytes(TAN + 10 * noise(100, 100, 3)))
    assert view.grain / view.noise == pytest.approx(0.26, abs=0.02)


def test_smoothing_keeps_a_step_well_above_the_noise():
    view = view_of(as_bytes(TAN + 30 * halves()[..., None] + 4 * noise(100, 100, 3)))
    columns = view.thumbnail.values[0].reshape(100, 100).mean(axis=0)
    assert (columns[50] - columns[49]) / (columns[-1] - columns[0]) > 0.9


def test_edges_are_not_counted_as_noise_where_most_cells_lie_on_one():
    assert _typical(np.repeat([2.0, 50.0], [20, 80])) == 10


@pytest.mark.parametrize(("step", "judged"), [(255, 160), (60, 77), (10, 15.7)])
def test_low_contrast_is_stretched_but_not_without_bound(step, judged):
    assert np.ptp(view_of(as_bytes(step * halves())).thumbnail.values) == pytest.approx(judged, rel=0.02)


def test_many_bands_are_reduced_and_wild_values_clipped():
    pixels = noise(40, 40, 20).astype(np.float32)
    pixels[5, 5, 0] = 1e9
    values = view_of(pixels).thumbnail.values
    assert len(values) == 8
    assert np.linalg.norm(values, axis=0).max() == pytest.approx(1e4, rel=0.2)


def test_a_split_is_followed_by_a_few_iterations_of_kmeans():
    values = np.linspace(0, 1, 1000, dtype=np.float32)[None] ** 6
    centers = values.mean() + np.array([-1, 1]) * values.std()
    for _ in range(5):
        upper = values > centers.mean()
        centers = np.array([values[~upper].mean(), values[upper].mean()])
    lloyd = split_once(values, np.ones(1000), np.zeros(1000, np.int32))[0]
    np.testing.assert_allclose(np.sort(lloyd.centers[:, 0]), centers, rtol=1e-3)


@limit(0.42, 0.51)
def a_step_in_noise_makes_regions(step):
    return view_of(step * halves(180) + noise(180, 180)).coherent


@limit(0.78, 0.94)
def a_step_in_noise_makes_regions_in_a_small_image(step):
    return view_of(step * halves(24) + noise(24, 24)).coherent


@limit(6, 9)
def a_step_is_an_edge(step):
    return view_of(as_bytes(40 + step * halves())).weights.min() < 0.05


@limit(56, 67)
def a_step_in_texture_is_an_edge(step):
    view = view_of(as_bytes(40 + step * halves()[..., None] + 30 * noise(100, 100, 3)))
    return view.weights.reshape(100, 100)[:, 49:51].mean() < 0.1


@limit(6, 12)
def a_picture_with_this_much_blue_is_not_gray(step):
    return not view_of(as_bytes(100 + 100 * halves()[..., None] + [0, 0, step])).lens.gray


@limit(4, 5)
def hot_pixels_set_the_range(count):
    pixels = halves(44).astype(np.float32)
    pixels.flat[: round(count)] = 50
    view = view_of(pixels)
    return np.ptp(view.thumbnail.values[0, -44:]) < 50


@limit(3, 4)
def two_flat_colors_are_told_apart(step):
    return segment(as_bytes(TAN + halves()[..., None] * [step, 0, 0])).k == 2


@limit(9, 12)
def a_square_of_a_similar_color_is_a_class(side):
    pixels = TAN + halves(180)[..., None] * [0, 0, 120]
    pixels[20 : 20 + round(side), 20 : 20 + round(side), 0] += 30
    return segment(as_bytes(pixels + 5 * noise(180, 180, 3))).k == 3


@limit(17, 21)
def values_in_ten_thousand_make_a_peak(count):
    values = np.float32(np.arange(10_000) < count)[None] * 50
    return modes(values, np.ones(10_000), 1, 0).max() == 1


@limit(2300, 2800)
def so_many_colors_widen_the_bins_until_close_peaks_merge(count):
    cloud = np.indices((20, 20, 20)).reshape(3, -1)[:, : round(count)] + 50
    peaks = np.repeat([[0, 2.4], [0, 0], [0, 0]], 2000, axis=1)
    labels = modes(np.hstack([peaks, cloud]).astype(np.float32), np.ones(4000 + cloud.shape[1]), 1, 0)
    return labels[0] == labels[3999]


@limit(19, 24)
def mottling_makes_a_photo(depth):
    waves = np.sin(np.arange(100) / 2) * np.sin(np.arange(100) / 2)[:, None]
    pixels = TAN + halves()[..., None] * [0, 0, 120] + depth * waves[..., None]
    return "vary widely" in segment(as_bytes(pixels)).choice.reason


@limit(15, 19)
def a_square_barely_above_the_noise_is_a_class(side):
    pixels = TAN + halves(180)[..., None] * [0, 0, 120]
    pixels[20 : 20 + round(side), 20 : 20 + round(side), 0] += 22
    return segment(as_bytes(pixels + 5 * noise(180, 180, 3))).k == 3


def shuffled():
    return np.random.default_rng(1).integers(0, 2, (90, 90))


@limit(3.8, 4.5)
def shuffled_levels_this_many_deviations_apart_are_classes(gap):
    return segment(gap * shuffled() + noise(90, 90)).k == 2


@limit(2.8, 3.4)
def shuffled_levels_beside_a_band_of_noise_are_classes(gap):
    return segment(np.dstack([gap * shuffled(), noise(90, 90)]), channel_axis=-1, space="raw").k == 2


@limit(71, 85)
def close_levels_among_four_pixels_are_classes(gap):
    return segment(as_bytes(np.array([[0, 255], [255, gap]]))).k == 3


@limit(22, 17)
def levels_with_a_rare_end_are_rounded_noise(count):
    levels = np.repeat([0.0, 0.37, 0.74, 1.11], [round(count), 400, 400, 400])
    return _level(summarized(levels[None])[0]) > 0


@limit(0.07, 0.035)
def levels_near_whole_numbers_are_rounded(miss):
    return _level(summarized(np.repeat([0, 1, 2 + miss], 20)[None])[0]) > 0


def stay_apart(pixels, labels):
    labels = without_shading(view_of(as_bytes(pixels)), labels.astype(np.int32).ravel())[0].reshape(100, 100)
    return labels[50, 0] != labels[50, -1]


@limit(5, 8)
def a_step_in_color_is_no_shading(step):
    return stay_apart(TAN + halves()[..., None] * [step, 0, 0] + 3 * noise(100, 100, 3), halves())


@limit(62, 75)
def a_step_across_a_ramp_is_no_shading(step):
    return stay_apart(TAN + np.linspace(-80, 80, 100)[:, None] + halves()[..., None] * [0, 0, step], halves())


@limit(14, 18)
def a_step_along_a_gray_ramp_is_no_shading(step):
    return stay_apart(np.linspace(0, 200, 100) + step * halves(), halves())


@limit(42, 51)
def a_step_beyond_the_range_of_patchy_light_is_no_shading(step):
    light = np.linspace(-20, 20, 100)[:, None] + step * (halves() - 0.5)
    return stay_apart(TAN + light[..., None] + 3 * noise(100, 100, 3), halves())


@limit(8, 6)
def pieces_this_narrow_cannot_show_their_shading(width):
    columns = np.indices((100, 100))[1]
    view = view_of(as_bytes(40 + 1.5 * columns))
    labels = np.digitize(columns, [width, 100 - width]).ravel()
    view.weights = np.float64(labels != 1)
    return len(set(without_shading(view, labels.astype(np.int32))[0][[0, -1]])) == 2


def test_a_fragment_of_three_cells_joins_its_class():
    labels = np.zeros(10_000, np.int32)
    labels[5055:5058] = 1
    assert without_shading(view_of(as_bytes(TAN + noise(100, 100, 3))), labels)[0].max() == 0


def with_specks(pixels, count, color):
    rows, columns = np.divmod(np.random.default_rng(2).permutation(pixels.shape[0] ** 2), pixels.shape[0])
    pixels[rows[: round(count)], columns[: round(count)]] = color
    return as_bytes(pixels)


@limit(29, 36)
def ink_this_dark_is_a_class(depth):
    return segment(with_specks(200.0 + 50 * halves(360), 1000, 200 - depth), space="lab").k == 3


@limit(47, 57)
def ink_this_dark_on_a_noisy_page_is_a_class(depth):
    return (
        segment(with_specks(170 + 60 * halves(360) + 12 * noise(360, 360), 1000, 170 - depth), space="lab").k
        == 3
    )


@limit(100, 130)
def this_many_dark_pixels_on_a_page_are_a_class(count):
    return segment(with_specks(np.tile(np.linspace(220, 230, 360), (360, 1)), count, 180), space="lab").k == 2


def has_strokes(n_classes, count):
    """Whether `count` of 4,000 pixels, of a color far from all the classes, get one of their own."""
    labels = np.arange(4000, dtype=np.int32) % round(n_classes)
    values = np.float32([10 * labels, 100 * (np.arange(4000) < count)])
    weights = np.float64(values[1] == 0)
    return with_strokes(Pixels(values, values, values, weights, labels)) is not None


@limit(14, 18)
def this_many_pixels_of_strokes_are_a_third_class(count):
    return has_strokes(2, count)


@limit(26, 22)
def strokes_are_sought_among_this_many_classes(count):
    return has_strokes(count, 100)


@limit(21, 17)
def this_many_shuffled_levels_are_told_apart(count):
    levels = np.random.default_rng(1).integers(0, round(count), (90, 90))
    return segment(levels + 0.01 * noise(90, 90)).k == round(count)


@limit(10, 7)
def spots_are_sought_among_this_many_colors(count):
    colors = np.indices((4, 4, 4)).reshape(3, -1).T[: round(count)] * 35.0
    tiles = (np.arange(64) % len(colors)).reshape(8, 8).repeat(22, 0).repeat(22, 1)
    pixels = colors[tiles]
    pixels[8:13, 8:13] = 255
    return segment(as_bytes(pixels), space="raw").counts.min() < 100


@limit(47, 57)
def a_tiny_spot_of_this_contrast_is_a_class(step):
    pixels = TAN + halves(180)[..., None] * [0, 0, 120]
    pixels[20:25, 20:25, 1] += step
    return segment(as_bytes(pixels)).k == 3


def ground(side=180):
    waves = np.sin(np.arange(side) / 2) * np.sin(np.arange(side) / 2.7)[:, None]
    return TAN * (1 + 0.4 * waves[..., None])


@limit(6, 9)
def a_red_patch_in_a_photo_is_a_class(side):
    pixels = ground()
    pixels[20 : 20 + round(side), 20 : 20 + round(side)] = 190, 75, 75
    result = segment(as_bytes(pixels))
    return result.shares[result.labels[21, 21]] < 0.03


@pytest.mark.parametrize("space", ["oklab", "ycbcr", "raw"])
def test_chroma_counts_about_as_much_in_every_space(space):
    def stretched_gap(space):
        summary, images = summarized(
            as_bytes(TAN + halves()[..., None] * [40, -15, 0] + ground(100) / 2 - 70), space
        )
        view = View(summary, images)
        values = Chroma.of(summary.space, view.lens, True).stretched(view.thumbnail.values)
        return np.linalg.norm(values @ (2 * halves().ravel() - 1))

    assert stretched_gap(space) == pytest.approx(stretched_gap("lab"), rel=0.35)


def has_gaussians(length, n_bands):
    """Whether a long class and a round one that lies beside its end get a mixture."""
    labels = np.int32(np.arange(2000) >= 1000)
    values = 0.3 * noise(n_bands, 2000)
    values[0, :1000] += np.linspace(-length, length, 1000)
    values[:2, 1000:] += [[20], [12]]
    local = values.astype(np.float32)
    pixels = Pixels(local, local, local, np.ones(2000), labels)
    return like_labels(summarized(values.T[None])[0], pixels, 0.5).fit.kind == "gmm"


@limit(14.5, 15)
def a_class_this_long_needs_gaussians(length):
    return has_gaussians(length, 2)


@limit(18, 15)
def gaussians_are_fitted_in_this_many_bands(n_bands):
    return has_gaussians(30, round(n_bands))


@pytest.mark.parametrize(("holds", "no", "yes"), LIMITS)
def test_limit(holds, no, yes):
    assert not holds(no)
    assert holds(yes)
