import pickle
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import pixclust
from pixclust.errors import OptionError
from pixclust.features.context import Context, Ward
from pixclust.features.neighbors import compressed
from pixclust.image.image import Image, whole, windows
from pixclust.image.rasters import Lazy
from pixclust.image.scene import Scene


def fields(shape, bands, width, contrast, k=4):
    """Square fields of k classes under noise of deviation 1; the nearest classes are `contrast` apart."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, k, [-(-length // width) for length in shape])
    truth = truth[np.ix_(*(np.arange(length) // width for length in shape))]
    centers = np.arange(k)[:, None] * 1.0 if bands == 1 else rng.normal(size=(k, bands))
    gaps = np.linalg.norm(centers[:, None] - centers, axis=2)
    pixels = centers[truth] * contrast / gaps[gaps > 0].min() + rng.normal(size=(*shape, bands))
    return (pixels + 40).astype(np.float32), truth


def learned(image, mask=None, scale=None, k=None):
    return Context(scale).learn([Scene.of(image, mask)], "lab" if image.picture else "auto", k, 0)


def features_of(extractor, image, mask=None):
    return np.asarray(extractor.extract(Scene.of(image, mask))[whole(image.shape)])


def labels_of(image, k=None, mask=None, scale=None):
    found = learned(image, mask, scale, k)
    features, rule = Image(features_of(found, image, mask)), found.rule() or "auto"
    return pixclust.segment(features, k or rule, mask=mask, space="raw", method=found.method()).labels


def accuracy(labels, truth):
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return table[linear_sum_assignment(-table)].sum() / truth.size


def naive_round(values, valid, axis, step, tolerance):
    sums, weights = values.copy(), np.ones(valid.shape)
    for shift in (step, -step):
        source = np.arange(valid.shape[axis]) + shift
        inside = np.expand_dims((source >= 0) & (source < len(source)), 1 - axis)
        other = values.take(source, axis, mode="clip")
        weight = 1 / (1 + (np.square(other - values).sum(axis=2) / tolerance) ** 2)
        weight *= inside & valid.take(source, axis, mode="clip")
        sums, weights = sums + weight[..., None] * other, weights + weight
    return sums / weights[..., None]


@pytest.mark.parametrize("knee", [0.0, 0.1])
def test_equals_a_naive_filter(knee):
    pixels = fields((50, 70), 5, 16, 3)[0]
    valid = np.random.default_rng(1).random((50, 70)) > 0.2
    found = learned(Image(pixels), valid, scale=4)
    pixels[0, :9] = -3
    found = replace(found, knee=knee)
    expected = (compressed((pixels - found.origin) * found.gain, knee) - found.mean) @ found.axes.T
    for step, tolerance in zip((1, 2, 4), found.tolerances, strict=True):
        for axis in (0, 1):
            expected = naive_round(expected, valid, axis, step, tolerance)
    np.testing.assert_allclose(features_of(found, Image(pixels), valid)[valid], expected[valid], 1e-4, 1e-3)


@pytest.mark.parametrize(("shape", "bands"), [((120, 120), 1), ((120, 120), 30), ((40, 40, 40), 1)])
def test_noisy_fields_are_found_and_counted(shape, bands):
    pixels, truth = fields(shape, bands, 20, 2.5)
    labels = labels_of(Image(pixels))
    assert labels.max() == 3
    assert accuracy(labels, truth) > 0.97
    assert accuracy(pixclust.segment(Image(pixels), 4).labels, truth) < 0.9


def test_fields_keep_their_corners():
    pixels, truth = fields((120, 120), 6, 20, 8)
    assert accuracy(labels_of(Image(pixels), 4), truth) > 0.9995


@pytest.mark.parametrize("width", [1, 2, 3, 5])
@pytest.mark.parametrize("bands", [1, 8])
def test_narrow_classes_are_no_worse_than_by_values(width, bands):
    pixels, truth = fields((100, 100), bands, width, 5)
    by_values = accuracy(pixclust.segment(Image(pixels), 4).labels, truth)
    assert accuracy(labels_of(Image(pixels), 4), truth) > by_values - 0.003


def test_scale_follows_the_image():
    scales = [learned(Image(fields((200, 200), 3, width, 4)[0])).scale for width in (1, 8, 40)]
    assert scales == [0, 2, 8]


def test_a_drawing_is_left_as_it_is():
    truth = fields((90, 90), 1, 15, 1)[1]
    truth[::9] = 4
    assert accuracy(labels_of(Image(truth[..., None].astype(np.uint8)), 5, scale=8), truth) == 1


def test_a_flat_ground_does_not_hide_the_noise():
    pixels, truth = fields((100, 100), 1, 20, 2.5)
    found = learned(Image(np.pad(pixels, [(60, 60), (60, 60), (0, 0)])))
    features = features_of(found, Image(pixels))
    assert accuracy(pixclust.segment(Image(features), 4).labels, truth) > 0.95


def test_an_enlarged_band_does_not_draw_its_blocks():
    pixels, truth = fields((120, 120), 4, 21, 6)
    coarse = pixels[..., 0].reshape(20, 6, 20, 6).mean(axis=(1, 3)).repeat(6, 0).repeat(6, 1)
    assert accuracy(labels_of(Image(np.dstack([pixels, coarse])), 4), truth) > 0.99


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9), (1, -40)])
def test_units_do_not_matter(gain, offset):
    pixels, truth = fields((80, 80), 3, 20, 3)
    assert accuracy(labels_of(Image(pixels.astype(float) * gain + offset), 4), truth) > 0.98


def test_constant_and_repeated_bands_and_a_hot_pixel_do_no_harm():
    pixels, truth = fields((80, 80), 3, 20, 3)
    pixels = np.dstack([pixels, pixels[..., 0], np.zeros((80, 80)), np.full((80, 80), 7)])
    assert accuracy(labels_of(Image(pixels), 4), truth) > 0.98
    pixels[5, 5:8, :4] = np.eye(3, 4) * 1e7
    features = features_of(learned(Image(pixels)), Image(pixels))
    assert accuracy(pixclust.segment(Image(features[8:]), 4, space="raw").labels, truth[8:]) > 0.98


@pytest.fixture(params=["bands", "volume", "frames", "photo", "large photo"])
def image(request, photo):
    if "photo" in request.param:
        zoom = 2 if "large" in request.param else 1
        return Image(photo[:400, :400].repeat(zoom, 0).repeat(zoom, 1), picture=True)
    if request.param == "bands":
        return Image(fields((90, 150), 7, 20, 3)[0])
    frames = request.param == "frames"
    return Image(
        fields((20, 40, 50), 2, 10, 3)[0], frames=frames, spacing=None if frames else (2.0, 1.0, 1.0)
    )


def test_windows_and_dask_change_nothing(image):
    mask = np.random.default_rng(0).random(image.shape) > 0.1
    found = learned(image, mask, k=4)
    assert bool(len(found.palette)) == image.picture
    expected = features_of(found, image, mask)
    chunks = tuple(length // 2 - 1 for length in image.shape)
    lazy = replace(image, data=Lazy(image.data.shape, image.dtype, chunks, image.data.__getitem__))
    raster = learned(lazy, mask, k=4).extract(Scene.of(lazy, mask))
    for window in windows(image.shape, 1, chunks):
        np.testing.assert_array_equal(raster[window][mask[window]], expected[window][mask[window]])
    chunked = replace(image, data=da.from_array(image.data, (*chunks, -1)))
    found = pickle.loads(pickle.dumps(learned(chunked, mask, k=4)))
    np.testing.assert_array_equal(features_of(found, chunked, mask)[mask], expected[mask])


def test_pixels_that_are_left_out_never_leak(image):
    mask = np.random.default_rng(0).random(image.shape) > 0.1
    mask[..., 10:20] = False
    other = replace(image, data=np.where(mask[..., None], image.data, 255 if image.picture else np.nan))
    other = replace(other, data=other.data.astype(image.dtype))
    one, two = (features_of(learned(each, mask, k=4), each, mask)[mask] for each in (image, other))
    np.testing.assert_array_equal(one, two)


def test_frames_are_independent(photo):
    for frames, picture in (
        (fields((3, 60, 60), 2, 15, 3)[0], False),
        (np.stack([photo, photo[::-1]]), True),
    ):
        found = learned(Image(frames[0], picture))
        together = features_of(found, Image(frames, picture, frames=True))
        np.testing.assert_array_equal(together[1], features_of(found, Image(frames[1], picture)))


def test_scale_counts_in_the_shortest_side():
    pixels = fields((21, 41, 41), 1, 50, 1)[0]
    image, moved = Image(pixels, spacing=(4.0, 1.0, 1.0)), pixels.copy()
    moved[10, 20, 20] += 1
    found = learned(image, scale=4)
    changed = features_of(found, image) != features_of(found, replace(image, data=moved))
    assert np.ptp(np.argwhere(changed), axis=0)[:3].tolist() == [2, 14, 14]


def test_a_list_shares_its_features():
    pixels, truth = fields((120, 120), 5, 20, 2.5)
    images = [Image(pixels[:40]), Image(pixels[40:, :90])]
    found = Context().learn([Scene.of(each) for each in images], "auto", 4, 0)
    results = pixclust.segment([Image(features_of(found, each)) for each in images], 4, space="raw")
    labels = np.concatenate([each.labels.ravel() for each in results])
    assert accuracy(labels, np.append(truth[:40], truth[40:, :90])) > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (3, 3), (2, 2, 2), (12, 12)])
@pytest.mark.parametrize("scale", [None, 0.1, 1e9])
def test_tiny_images_and_any_scale(shape, scale):
    image = Image(fields(shape, 3, 2, 5)[0])
    found = learned(image, scale=scale)
    found.check()
    features = features_of(found, image)
    assert features.shape == (*shape, 3)
    assert abs(features).max() < 1000


def test_things_ignore_shading_and_stripes():
    rows, columns = np.indices((240, 300))
    truth = (np.hypot(rows - 120, columns - 90) < 60) + 2 * (columns > 190)
    light = 0.7 + 0.3 * rows / 240 + 0.15 * np.sin(rows * 0.8) * (truth == 2)
    pixels = np.array([[90, 140, 200], [200, 70, 50], [110, 170, 70]])[truth] * light[..., None]
    noise = np.random.default_rng(0).normal(0, 3, (60, 75, 3)).repeat(4, 0).repeat(4, 1)
    image = Image((pixels + noise).round().astype(np.uint8), picture=True)
    assert len(learned(image).palette)
    assert accuracy(labels_of(image), truth) > 0.99


def test_too_large_a_scale_is_lowered():
    pixels, truth = fields((200, 200), 3, 40, 4)
    assert learned(Image(pixels), scale=5000).scale == 25
    assert accuracy(labels_of(Image(pixels), len(np.unique(truth)), scale=5000), truth) > 0.9


def test_a_noisy_drawing_and_a_given_scale_get_no_things(photo):
    drawing = (fields((200, 200), 3, 25, 3)[0] * 8 - 200).clip(0, 255).astype(np.uint8)
    assert not len(learned(Image(drawing, picture=True)).palette)
    assert not len(learned(Image(photo, picture=True), scale=4).palette)


@pytest.mark.parametrize(("rule", "k"), [(Ward(), 4), (Ward(k_max=2), 2), (Ward(k_min=6), 6)])
def test_rule_keeps_its_limits(rule, k):
    result = pixclust.segment(Image(fields((60, 60), 1, 6, 20)[0]), rule)
    assert (result.k, result.choice.at_limit) == (k, k == 2)


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, "wide"])
def test_bad_scale(scale):
    with pytest.raises(OptionError, match="scale must be a number above 0"):
        Context(scale)


@pytest.mark.parametrize(
    "change",
    [{"space": "x"}, {"axes": np.eye(2)}, {"tolerances": ()}, {"gain": np.full(3, np.nan)}, {"knee": -1}],
)
def test_damaged_fields_are_refused(change):
    with pytest.raises(ValueError, match=r"knee|context"):
        replace(learned(Image(fields((60, 60), 3, 20, 3)[0])), **change).check()


@pytest.mark.parametrize("k", [4, "auto"])
def test_a_saved_model_gives_the_same_labels(image, k, tmp_path):
    result = pixclust.segment(image, k, features="context")
    result.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        pixclust.load_model(tmp_path / "model.json").apply(image).labels, result.labels
    )
