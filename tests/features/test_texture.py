"""Texture features, on generated patterns of equal mean and variance."""

import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

import pixclust
from pixclust.errors import DataError, OptionError
from pixclust.features import texture, texture_cells
from pixclust.features.texture import Texture
from pixclust.image.image import Image, whole, windows
from pixclust.image.scene import Scene

GRAINS = [(0.5, 2), (2, 0.5), (0.4, 0.4), (1.5, 1.5)]


def pattern(shape, sigmas, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigmas)
    return (noise - noise.mean()) / noise.std()


def mosaic(k, shape=(203, 250), seed=0):
    """Wedges around a point off the center, and their labels."""
    y, x = np.indices(shape)
    angles = np.arctan2(y - 0.47 * shape[0], x - 0.52 * shape[1]) + 0.3
    truth = (angles / (2 * np.pi) % 1 * k).astype(int)
    values = np.choose(truth, [pattern(shape, grain, seed + i) for i, grain in enumerate(GRAINS[:k])])
    return (128 + 25 * values).clip(0, 255).astype(np.uint8), truth


def scene_of(pixels, mask=None, bands=False, **fields):
    return Scene.of(Image(pixels if bands else pixels[..., None], **fields), mask)


def features_of(extractor, scene):
    return np.asarray(extractor.extract(scene)[whole(scene.image.shape)])


def labels_of(scene, k, scale=None, space="raw", **options):
    mask = scene.masks[0] if scene.masks else None
    found = pixclust.segment(
        scene.image, k or "auto", features=Texture(scale), space=space, mask=mask, **options
    )
    return found.labels


def accuracy(labels, truth):
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return table[linear_sum_assignment(-table)].sum() / truth.size


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_textures_and_their_number_are_found(k):
    pixels, truth = mosaic(k)
    labels = labels_of(scene_of(pixels), None)
    assert labels.max() + 1 == k
    assert accuracy(labels, truth) > 0.96


@pytest.mark.parametrize("k", [2, 7, 20])
def test_any_number_of_classes_can_be_asked_for(k):
    assert len(np.unique(labels_of(scene_of(mosaic(4)[0]), k))) == k


@pytest.mark.parametrize("method", ["gmm", "fcm"])
def test_other_methods_find_the_same_textures(method):
    pixels, truth = mosaic(4)
    assert accuracy(labels_of(scene_of(pixels), 4, method=method), truth) > 0.96


@pytest.mark.parametrize("space", ["lab", "chroma"])
def test_a_saved_model_finds_its_textures_elsewhere(tmp_path, space):
    first, second = (np.dstack([mosaic(3, seed=seed)[0]] * 3) // np.uint8([1, 1, 2]) for seed in (0, 7))
    found = pixclust.segment(first, features="texture", space=space)
    found.model.save(tmp_path / "model.json")
    model = pixclust.load_model(tmp_path / "model.json")
    assert found.choice.reason == "3 classes: fewer would join unlike textures."
    np.testing.assert_array_equal(model.apply(first).labels, found.labels)
    assert (model.apply(second).labels == found.labels).mean() > 0.95


def test_the_scale_follows_the_resolution():
    pixels, truth = mosaic(3)
    large = scene_of(ndimage.zoom(pixels, 3, order=3, mode="nearest"))
    small_scale, large_scale = (Texture().learn([s], "raw", 3, 0).scale for s in (scene_of(pixels), large))
    assert 2 < large_scale / small_scale < 4
    assert accuracy(labels_of(large, 3), truth.repeat(3, 0).repeat(3, 1)) > 0.96


def test_an_edge_between_plain_areas_is_no_texture():
    truth = mosaic(3)[1]
    pixels = 60.0 * truth + np.random.default_rng(0).normal(size=truth.shape)
    labels = labels_of(scene_of(pixels), None)
    assert labels.max() == 2
    assert accuracy(labels, truth) > 0.985


def test_stripes_without_noise():
    y, x = np.indices((128, 160))
    truth = (x > 70).astype(int)
    assert accuracy(labels_of(scene_of(np.where(truth, x, y) % 6 < 3), None), truth) > 0.97


@pytest.mark.parametrize(("gain", "offset"), [(1e-30, 0), (1e200, 0), (1, 1e12)])
def test_units_do_not_matter(gain, offset):
    pixels, truth = mosaic(3)
    assert accuracy(labels_of(scene_of(pixels * float(gain) + offset), 3), truth) > 0.96


@pytest.mark.parametrize(("n_bands", "space"), [(3, "lab"), (3, "chroma"), (2, "standard"), (20, "raw")])
def test_a_pattern_in_just_one_band(n_bands, space):
    pixels, truth = mosaic(3)
    bands = np.random.default_rng(0).integers(120, 136, (*truth.shape, n_bands), np.uint8)
    bands[..., -1] = pixels
    assert accuracy(labels_of(scene_of(bands, bands=True), 3, space=space), truth) > 0.95


@pytest.mark.parametrize("spacing", [None, (4.0, 1.0, 1.0)])
def test_a_volume(spacing):
    shape = (40, 64, 70)
    truth = (np.indices(shape)[2] > 30).astype(int)
    volume = np.where(truth, pattern(shape, (2, 0.5, 0.5)), pattern(shape, 0.5, 1))
    assert accuracy(labels_of(scene_of(volume, spacing=spacing), 2), truth) > 0.96


def test_frames_are_independent_and_share_their_textures():
    frames = np.stack([mosaic(3, seed=seed)[0] for seed in (0, 5)])
    scene = scene_of(frames, frames=True)
    extractor = Texture().learn([scene], "raw", 3, 0)
    alone = np.stack([features_of(extractor, scene_of(frame)) for frame in frames])
    np.testing.assert_array_equal(features_of(extractor, scene), alone)
    assert accuracy(alone[..., :3].argmax(axis=-1), np.stack([mosaic(3)[1]] * 2)) > 0.96


def test_a_list_with_one_texture_to_an_image():
    scenes = [scene_of(pattern((90 + 10 * i, 100), GRAINS[i % 3], i)) for i in range(6)]
    extractor = Texture().learn(scenes, "raw", None, 0)
    classes = [np.unique(features_of(extractor, scene)[..., :3].argmax(axis=-1)).item() for scene in scenes]
    assert extractor.n_classes == 3
    assert sorted(classes[:3]) == [0, 1, 2]
    assert classes[:3] == classes[3:]


def test_a_large_image_is_learned_from_tiles(monkeypatch):
    monkeypatch.setattr(texture, "_LEARNED_CELLS", 12_000)
    pixels, truth = mosaic(4, (600, 700))
    assert accuracy(labels_of(scene_of(pixels), None), truth) > 0.98


def test_pixels_that_are_left_out_never_leak():
    pixels, truth = mosaic(3)
    y, x = np.indices(truth.shape)
    mask = (np.hypot(y - 100, x - 120) < 98) & (np.random.default_rng(0).random(truth.shape) > 0.05)
    scenes = [scene_of(np.where(mask, pixels, np.float32(junk)), mask) for junk in (0, 1e30, np.nan)]
    scenes.append(scene_of(np.where(mask, pixels, np.float32(np.nan))))
    first, *others = (features_of(Texture().learn([scene], "raw", 3, 0), scene)[mask] for scene in scenes)
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert accuracy(labels_of(scenes[0], None)[mask], truth[mask]) > 0.95


@pytest.mark.parametrize(
    ("shape", "frames", "scale"),
    [((203, 250), False, 11), ((203, 250), False, 22), ((2, 90, 101), True, 7), ((61, 50, 67), False, 5)],
)
def test_windows_and_dask_give_exactly_the_same_features(monkeypatch, shape, frames, scale):
    pixels = np.stack([pattern(shape, 0.7, seed) for seed in range(2)], axis=-1)
    mask = pattern(shape, 3) > -1.5
    scene = scene_of(pixels, mask, bands=True, frames=frames)
    extractor = Texture(scale).learn([scene], "raw", 3, 0)
    expected = features_of(extractor, scene)
    chunked = da.from_array(pixels, [n // 2 + 1 for n in pixels.shape])
    lazy = scene_of(chunked, mask, bands=True, frames=frames)
    np.testing.assert_array_equal(features_of(Texture(scale).learn([lazy], "raw", 3, 0), lazy), expected)
    monkeypatch.setattr(texture, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(texture_cells, "WINDOW_PIXELS", 5000)
    raster = pickle.loads(pickle.dumps(extractor.extract(scene)))
    for window in windows(shape, 1, tuple(n // 3 + 6 for n in shape)):
        np.testing.assert_array_equal(raster[window], expected[window])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (9, 7), (1, 30, 30), (2, 2, 2)])
@pytest.mark.parametrize("scale", [None, 1, 1e9])
def test_tiny_images_and_extreme_scales(shape, scale):
    scene = scene_of(np.random.default_rng(0).random(shape))
    assert labels_of(scene, None, scale).shape == shape
    assert Texture(scale).learn([scene], "raw", 2, 0).scale <= 10


def test_a_constant_image_has_one_class():
    assert not labels_of(scene_of(np.full((50, 60), 7, np.uint8)), None).any()


def test_descriptors_equal_their_definition():
    values = np.random.default_rng(0).normal(size=(12, 140)).astype(np.float32)
    described = texture_cells.describe(np.stack([values, np.ones_like(values)]), (2, 2))
    n_energies, n_all = texture_cells.n_descriptors(1, (2, 2))
    assert described.shape == (n_all + 1, 6, 70)
    for index, step in enumerate([(0, 1), (1, -1), (1, 0), (1, 1)]):
        before, after = (np.roll(values, np.multiply(step, sign), (0, 1)) - values for sign in (1, -1))
        smaller = np.minimum(abs(before), abs(after))
        extreme = smaller * (before * after > 0)
        planes = np.stack([smaller, extreme, np.sign(after) * np.sqrt(extreme), 0.2 * values])
        expected = planes.reshape(4, 6, 2, 70, 2).mean(axis=(2, 4))
        found = described[[index, 4 + index, n_energies + index, -2]]
        np.testing.assert_allclose(found[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1], atol=1e-6)


def test_bad_input():
    for scale in (0, -1, np.nan, np.inf, "8"):
        with pytest.raises(OptionError, match="scale must be a number"):
            Texture(scale)
    flat, volume = scene_of(mosaic(2)[0]), scene_of(np.zeros((8, 8, 8)))
    with pytest.raises(DataError, match=r"is 3-D, but .* 2-D"):
        Texture().learn([flat, volume], "raw", 2, 0)
    extractor = Texture().learn([flat], "raw", 2, 0)
    with pytest.raises(DataError, match=r"is 3-D, but .* 2-D"):
        extractor.extract(volume)
    for damage in (
        {"cell": (3, 4)},
        {"n_classes": 99},
        {"weights": extractor.weights[1:]},
        {"spans": (1e9, 4)},
    ):
        with pytest.raises(ValueError, match="texture"):
            replace(extractor, **damage).check()
