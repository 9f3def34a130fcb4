import dataclasses
import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebgrid2d

import pixclust
from pixclust.color.transforms import decode_srgb, encode_srgb
from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.image import Calibration, whole
from pixclust.image.scene import Scene
from pixclust.lighting.flattening import Flattening, checked_flatten, flatten_scenes
from pixclust.lighting.least_squares import Regression, factor, find_residuals, step
from pixclust.lighting.polynomial import MOST_TERMS, terms_for
from pixclust.lighting.removal import FrameLight, Lighting
from pixclust.lighting.shading import Shading

SHAPE = (150, 203)


def axes(shape=SHAPE):
    return np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")


def vignette(shape=SHAPE):
    """From 1 in the middle to a third in the corners."""
    return 1 - 2 / 3 * np.mean(np.square(axes(shape)), axis=0)


def spots(shape=SHAPE, share=0.2, seed=0):
    """True in random squares of 5 pixels."""
    coarse = np.random.default_rng(seed).random([-(-side // 5) for side in shape]) < share
    return np.kron(coarse, np.ones((5,) * len(shape), bool))[whole(shape)]


def noisy(values, deviation=2.0, seed=0):
    return values + np.random.default_rng(seed).normal(0, deviation, np.shape(values))


def cells(shape=SHAPE):
    return noisy(np.where(spots(shape), 180.0, 100.0))


def scene_of(pixels, mask=None, channel_axis="auto", **changes):
    return Scene.of(dataclasses.replace(pixclust.read(pixels, channel_axis=channel_axis), **changes), mask)


def flattened(*scenes, length=None):
    """The evened pixels and the field of each scene."""
    lightings = flatten_scenes(scenes, length)[1]
    return [
        (np.array(light.removed(scene).image), np.asarray(light.field(scene)[whole(scene.image.shape)]))
        for light, scene in zip(lightings, scenes, strict=True)
    ]


def error(field, light):
    """The deviation of the field from the true light, as a share and up to a factor."""
    return np.log(field / light).std()


@pytest.mark.parametrize(
    ("dtype", "scale"), [("u1", 1), (">u2", 200), ("i8", 1e15), ("f2", 1), ("f4", 1e-20), ("f8", 1e200)]
)
def test_a_vignette_is_found_in_any_type(dtype, scale):
    given = (cells() * vignette() * scale).astype(dtype)
    [(even, field)] = flattened(scene_of(given))
    assert even.dtype == given.dtype.newbyteorder("=")
    assert error(field, vignette()) < 0.01
    np.testing.assert_allclose(even * field.astype(float), given.astype(float), rtol=0.02)
    assert even[spots()].min() > even[~spots()].max()


def test_a_volume_is_evened_inside_its_mask_whatever_lies_outside():
    shape = (40, 50, 60)
    z, y, x = axes(shape)
    inside, light = x**2 + y**2 + z**2 < 0.6, np.exp(0.4 * x - 0.3 * y * z + 0.3 * z**2)
    given = cells(shape) * light
    fields = [flattened(scene_of(np.where(inside, given, rest), inside, None))[0][1] for rest in (0, 1e4)]
    np.testing.assert_array_equal(*fields)
    assert error(fields[0][inside], light[inside]) < 0.005
    assert 0.5 < fields[0].min() < fields[0].max() < 2


def test_beam_hardening_in_hounsfield_units_is_removed():
    y, x = axes()
    inside, cupping = x**2 + y**2 < 0.8, 1 + 0.3 * (x**2 + y**2) ** 2
    given = noisy(np.where(inside, np.where(spots(), 1200, 1050) * cupping, 0) - 1000, 8).astype(np.int16)
    [(even, _)] = flattened(scene_of(given))
    assert even[inside & spots()].min() > even[inside & ~spots()].max()
    assert abs(even[~inside].mean() + 1000) < 10


def test_light_multiplies_the_calibrated_values():
    given = (cells() * vignette() * 50 + 7000).astype(np.uint16)
    [(_, field)] = flattened(scene_of(given, calibration=(Calibration(0.001, -7),)))
    assert error(field, vignette()) < 0.01


EVEN = {
    "spots": lambda y, x: np.where(spots(), 180, 100),
    "halves": lambda y, x: np.where(x < 0, 90, 130),
    "disk": lambda y, x: np.where(x**2 + y**2 < 0.5, 160, 100),
    "quarters": lambda y, x: 60 + 40 * (x > 0) + 90 * (y > 0),
    "steps": lambda y, x: 60 + 25 * np.floor(3.49 * (x + 1)),
}


@pytest.mark.parametrize("deviation", [0, 2, 5])
@pytest.mark.parametrize("name", EVEN)
def test_an_evenly_lit_image_stays_as_it_is(name, deviation):
    scene = scene_of(noisy(EVEN[name](*axes()), deviation).astype(np.uint8))
    assert flatten_scenes([scene])[1][0].removed(scene) is scene


@pytest.mark.parametrize("name", EVEN)
def test_large_classes_are_not_taken_for_light(name):
    [(_, field)] = flattened(scene_of(noisy(EVEN[name](*axes()) * vignette(), 0.5)))
    assert error(field, vignette()) < 0.05


def test_haze_on_a_dark_ground_is_not_divided_by():
    y, x = axes()
    given = noisy(np.where(spots(), 150, 0) + 5 + 25 * np.exp(-3 * (x**2 + y**2)), 1)
    [(even, _)] = flattened(scene_of(given))
    assert even[spots()].std() <= given[spots()].std()


def test_a_length_follows_finer_light():
    y, x = axes()
    light = 1 + 0.3 * np.sin(10 * x) * np.cos(2 * y)
    scene = scene_of(cells() * light)
    assert error(flattened(scene, length=20)[0][1], light) < 0.02 < error(flattened(scene)[0][1], light)


def test_too_short_a_length_is_raised_with_a_warning():
    with pytest.warns(PixclustWarning, match=r"flatten=2 is too short .* so \d+ pixels"):
        [(_, field)] = flattened(scene_of(cells() * vignette()), length=2)
    assert error(field, vignette()) < 0.02
    for extent in (10**5, 10**5), (500, 500, 500), (1, 10**6), (30, 4000), (4, 900, 900), (20, 20, 20, 20):
        assert len(terms_for(extent, 2).detail) <= MOST_TERMS


@pytest.mark.parametrize("value", [0, 1, -5, np.nan, np.inf, "yes", [8]])
def test_a_bad_option_is_refused(value):
    with pytest.raises(OptionError, match="flatten must be"):
        checked_flatten(value)


@pytest.mark.parametrize(
    "given",
    [
        np.zeros((40, 40), np.uint8),
        np.full((40, 40, 3), 255, np.uint8),
        np.full((40, 40), -7.5),
        np.full((40, 40), np.nan),
        np.array([[3]], np.uint16),
        np.array([[0.0, 9], [-4, 2]]),
        spots(),
        noisy(np.zeros(SHAPE)),
    ],
)
def test_images_without_light_stay_as_they_are_alone_or_in_a_list(given):
    for count in 1, 2:
        for even, field in flattened(*[scene_of(given)] * count):
            np.testing.assert_array_equal(even, given)
            assert (field == 1).all()


def test_a_single_row_is_evened():
    light = np.linspace(1, 3, 3000)[None]
    assert error(flattened(scene_of(cells(light.shape) * light))[0][1], light) < 0.01


@pytest.mark.parametrize("gap", [np.nan, 90.0])
def test_the_same_pixels_are_left_out(gap):
    missing = spots(seed=1)
    scene = scene_of(np.where(missing, gap, cells() * vignette()), nodata=(gap,))
    light = flatten_scenes([scene])[1][0]
    even = light.removed(scene)
    piece = even.piece(whole(SHAPE))
    np.testing.assert_array_equal(even.validity.block(piece.pixels, piece.mask)[1] == 0, missing.ravel())
    assert error(light.field(scene)[whole(SHAPE)], vignette()) < 0.01


def test_a_bright_class_in_a_dark_corner_is_not_clipped():
    y, x = axes()
    levels = np.where(spots() & (x < -0.5), np.where(y > 0, 600, 450), 150)
    [(even, _)] = flattened(scene_of(noisy(levels * (2 + x) / 4, 1).astype(np.uint8)))
    assert even[levels == 600].mean() / even[levels == 450].mean() == pytest.approx(4 / 3, rel=0.03)


def test_windows_and_chunks_give_the_same_pixels():
    given = (cells()[..., None] * vignette()[..., None] * [1, 0.5, 0.1]).astype(np.uint8)
    scene = scene_of(given)
    light = pickle.loads(pickle.dumps(flatten_scenes([scene])[1][0]))
    even = np.array(light.removed(scene).image)
    assert not light.is_even
    window = slice(17, 90), slice(33, 170)
    np.testing.assert_array_equal(light.removed(scene).image.data[window], even[window])
    np.testing.assert_array_equal(flattened(scene_of(da.from_array(given, (41, 67, 3))))[0][0], even)


def field_photo(share, gains, seed):
    """Plants on soil, each under its own shadows, and then in light of these linear gains."""
    colors = np.where(spots(share=share, seed=seed)[..., None], [60, 150, 55], [95, 85, 80])
    photo = noisy(colors * noisy(np.ones((*SHAPE, 1)), 0.1, seed), 1.5, seed + 9) / 255
    return (255 * encode_srgb(decode_srgb(photo) * gains)).round().astype(np.uint8)


def test_exposure_and_casts_are_evened_whatever_the_cover():
    shares, gains = (
        (0.05, 0.6, 0, 0.3, 1),
        [[1, 1, 1], [0.1, 0.07, 0.12], [2, 2.6, 1.6], [0.3] * 3, [0.7, 0.5, 0.5]],
    )
    scenes = [scene_of(field_photo(*pair, seed)) for seed, pair in enumerate(zip(shares, gains, strict=True))]
    evens = [even for even, _ in flattened(*scenes)]
    plants = [spots(share=share, seed=seed) for seed, share in enumerate(shares)]
    for masks in plants, [~mask for mask in plants]:
        means = [even[mask].mean(axis=0) for even, mask in zip(evens, masks, strict=True) if mask.any()]
        assert np.ptp(means, axis=0).max() < 4


def test_images_in_the_same_light_stay_as_they_are_whatever_the_cover():
    scenes = [scene_of(field_photo(share, 1, seed)) for seed, share in enumerate((0.05, 0.6, 0, 0.95))]
    assert all(light.is_even for light in flatten_scenes(scenes)[1])


def land_tiles(seed):
    """Four tiles in the same light. They share one material, and each has two of its own."""
    random = np.random.default_rng(seed)
    spectra = random.uniform(500, 1500, (9, 6))
    kinds = [np.where(spots(share=0.8, seed=at), 1 + 2 * at + spots(share=0.5, seed=9), 0) for at in range(4)]
    return [noisy(spectra[kind], 20, at) for at, kind in enumerate(kinds)]


@pytest.mark.parametrize("seed", range(4))
def test_tiles_with_materials_of_their_own_get_no_gains(seed):
    scenes = [scene_of(tile, channel_axis=-1) for tile in land_tiles(seed)]
    assert all(light.is_even for light in flatten_scenes(scenes)[1])


def test_a_black_frame_gets_no_gain_and_moves_no_other():
    scenes = [scene_of(each) for each in (cells(), np.zeros(SHAPE), np.zeros(SHAPE))]
    assert all(light.is_even for light in flatten_scenes(scenes)[1])


def test_a_sky_that_changes_color_is_not_light():
    y, _ = axes()
    sky = np.exp(y[..., None] * [0.4, 0.2, 0]) * [110, 150, 220]
    scene = scene_of(noisy(np.where(spots()[..., None], [90, 110, 60], sky), 10).clip(0, 255).astype("u1"))
    assert flatten_scenes([scene])[1][0].is_even


def test_empty_bands_do_not_weaken_the_field():
    given = (cells() * vignette())[..., None] * [0, 1, 0, 0, 0]
    assert error(flattened(scene_of(given, channel_axis=-1))[0][1], vignette()) < 0.01


def test_dates_with_haze_are_evened():
    spectra = np.random.default_rng(0).uniform(200, 3000, (4, 6))
    land = noisy(spectra[spots(share=0.5) + 2 * spots(seed=1)], 20)
    dates = land, land * np.linspace(0.6, 0.9, 6) + np.linspace(500, 50, 6)
    (first, _), (second, _) = flattened(*(scene_of(date, channel_axis=-1) for date in dates))
    assert abs(first - second).mean() < 10


def test_each_frame_has_its_own_light_and_an_empty_one_gains_no_class():
    lights = np.array([vignette(), 0.5 * (2 + axes()[1]), np.full(SHAPE, 0.6)])
    given = np.array([cells(), cells(), noisy(np.full(SHAPE, 100.0))]) * lights
    [(even, field)] = flattened(scene_of(given, channel_axis=None, frames=True))
    assert error(field, lights) < 0.02
    assert even[2].max() < even[:2, spots()].min()


def test_a_stored_flattening_evens_its_own_images_alike_and_new_ones_to_match():
    scenes = [scene_of(cells() * vignette() * gain) for gain in (1, 3)]
    fitted, lightings = flatten_scenes(scenes)
    flattening = Flattening(**dataclasses.asdict(fitted))
    evens = [np.array(light.removed(scene).image) for light, scene in zip(lightings, scenes, strict=True)]
    np.testing.assert_array_equal(flattening.lighting(scenes[1]).removed(scenes[1]).image, evens[1])
    new = scene_of(cells() * (2 + axes()[0]) / 10)
    assert abs(np.array(flattening.lighting(new).removed(new).image) / evens[0] - 1).mean() < 0.01


@pytest.mark.parametrize("gain", [0.25, 0.9, 3])
def test_a_color_picture_is_divided_in_linear_light(gain):
    random = np.random.default_rng(0)
    given, coefficients = random.integers(0, 256, (*SHAPE, 3), np.uint8), random.normal(0, 0.1, (3, 4))
    middle = (np.array(SHAPE) - 1) / 2
    shading = Shading(coefficients, middle, middle, -9, 9)
    light = Lighting((FrameLight(shading, np.full(3, gain), np.zeros(3), np.zeros(3)),))
    field = gain * np.exp(chebgrid2d(*(np.linspace(-1, 1, side) for side in SHAPE), coefficients))
    expected = 255 * encode_srgb(decode_srgb(given / 255) / field[..., None] ** 2.4)
    np.testing.assert_allclose(light.removed(scene_of(given)).image, expected, atol=1)


def test_a_step_is_weighted_least_squares():
    random = np.random.default_rng(0)
    design, targets = random.normal(size=(5, 333)).astype("f4"), random.normal(size=333).astype("f4")
    problem, found = Regression.of(design, targets, np.zeros(5)), random.normal(size=5)
    problem.weights[:] = random.random(333)
    find_residuals(problem, found)
    factor(problem)
    step(problem, found, np.zeros(5))
    roots = np.sqrt(problem.weights)
    np.testing.assert_allclose(found, np.linalg.lstsq((design * roots).T, targets * roots)[0], atol=1e-5)
