"""What holds for every method."""

import json

import numpy as np
import pytest

import pixclust
from pixclust import FCM, GMM, KMeans, MeanShift
from pixclust.cluster.registry import as_method
from pixclust.errors import DataError, OptionError
from pixclust.summary.points import Points

WITH_K = [GMM(), GMM("diag"), GMM("spherical"), GMM("tied"), FCM(), FCM(1.3), KMeans(trim=0.001)]
every_method = pytest.mark.parametrize("method", [*WITH_K, MeanShift()], ids=repr)
with_k = pytest.mark.parametrize("method", WITH_K, ids=repr)


def segment(image, k, method, **options):
    return pixclust.segment(image, k if method.takes_k else "auto", method=method, **options)


def patches(levels, side, noise, seed=0):
    """A float32 image with a noisy patch for each row of `levels`, and its true labels."""
    truth = np.arange(len(levels)).repeat(side * side).reshape(-1, side)
    image = np.asarray(levels, float)[truth]
    return np.random.default_rng(seed).normal(image, noise).astype(np.float32), truth


@every_method
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_flat_image_is_one_exact_class(method, dtype):
    result = segment(np.full((500, 500), 201, dtype), 3, method)
    assert result.centers.tolist() == [[201]]
    assert (result.memberships() == 1).all()


@pytest.mark.parametrize("method", [GMM(max_iter=3), FCM(max_iter=3)], ids=repr)
def test_threads_change_nothing_in_an_exact_fit(method, photo):
    one, three = (segment(photo, 4, method, space="raw", exact=True, threads=n) for n in (1, 3))
    assert [step.objective for step in one.history] == [step.objective for step in three.history]


@pytest.mark.parametrize("method", [GMM(), FCM(), MeanShift()], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_a_few_red_pixels_are_a_class(method, seed):
    image = np.full((1500, 1500, 3), 40, np.uint8)
    image[750:] = 220
    image[100, 100:111] = 255, 0, 0
    result = segment(image, 3, method, space="raw", seed=seed)
    assert result.k == 3
    assert (result.labels == result.labels[100, 100]).sum() == 11


@with_k
@pytest.mark.parametrize("k", [7, 11, 15, 16, 20])
def test_sixteen_colors_fill_every_class(method, k):
    random = np.random.default_rng(1)
    image = random.integers(0, 256, (16, 3), np.uint8)[random.integers(0, 16, (40, 40))]
    result = segment(image, k, method, space="raw")
    assert result.k == len(np.unique(result.labels)) == min(k, 16)


@pytest.mark.parametrize("kind", [GMM, FCM])
def test_a_fit_stopped_early_agrees_with_its_model(kind, photo):
    result = segment(photo, 4, kind(init="random", max_iter=1), space="raw")
    assert len(result.history) == 2
    assert not result.converged
    assert np.array_equal(result.model.apply(photo).labels, result.labels)
    assert result.inertia == pytest.approx(((photo - result.centers[result.labels]) ** 2).sum(), rel=1e-5)


@pytest.mark.parametrize("method", [GMM(init=[[2, 2], [7, 8]]), FCM(init=[[2, 2], [7, 8]]), MeanShift(3)])
def test_weights_act_as_repeats(method):
    random = np.random.default_rng(0)
    values = random.normal([[2, 2]] * 40 + [[8, 8]] * 40).astype(np.float32)
    counts = random.integers(1, 6, len(values))
    weighted = method.fit(Points(values, counts.astype(float), step=0.1), 2, 0).fit
    repeated = method.fit(Points(values.repeat(counts, axis=0), np.ones(counts.sum()), step=0.1), 2, 0).fit
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=1e-4)


@every_method
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e12)])
def test_the_units_do_not_matter(method, scale, offset):
    image, truth = patches([0, 30, 70], 30, 2)
    result = segment(image.astype(float) * scale + offset, 3, method)
    assert np.array_equal(result.labels, truth)
    np.testing.assert_allclose((result.centers[:, 0] - offset) / scale, [0, 30, 70], atol=1)


@every_method
@pytest.mark.parametrize("n_bands", [8, 120])
def test_patches_are_found_in_many_bands(method, n_bands):
    image, truth = patches(np.random.default_rng(2).uniform(0, 100, (4, n_bands)), 16, 3)
    result = segment(image, 4, method, channel_axis=-1)
    assert result.k == len(set(zip(truth.flat, result.labels.flat, strict=True))) == 4


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 9)])
def test_tiny_images_have_finite_classes(method, shape):
    result = segment(np.arange(shape[1], dtype=np.uint8).reshape(shape) * 20, 3, method)
    assert np.isfinite(result.centers).all()
    assert result.shares.min() > 0


@every_method
def test_memberships_sum_to_one_and_agree_with_the_labels(method, photo):
    result = segment(photo, 5, method, space="raw")
    shares = result.memberships()
    np.testing.assert_allclose(shares.sum(axis=-1), 1, atol=1e-5)
    assert np.array_equal(np.take_along_axis(shares, result.labels[..., None], -1)[..., 0], shares.max(-1))
    crop = np.s_[7:90, 13:101]
    assert np.array_equal(result.model.apply(photo[crop]).memberships(), shares[crop])


@every_method
def test_pixels_far_from_every_class_have_memberships(method):
    model = segment(patches([0, 1e-3], 20, 1e-5)[0], 2, method).model
    shares = model.apply(np.array([[-3e38, 1e20, 3e38]], np.float32)).memberships()
    np.testing.assert_allclose(shares.sum(axis=-1), 1, atol=1e-5)


@every_method
def test_a_saved_model_gives_the_same_labels(method, photo, tmp_path):
    result = segment(photo, 4, method, space="raw")
    result.model.save(tmp_path / "model.json")
    assert np.array_equal(pixclust.load_model(tmp_path / "model.json").apply(photo).labels, result.labels)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("gmm", "weights", [-0.5, 1, 0.5]),
        ("gmm", "weights", [0, 0, 0]),
        ("gmm", "covariances", [[[1, 2, 0], [2, 1, 0], [0, 0, 1]]] * 3),
        ("gmm", "covariances", [[[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]] * 3),
        ("gmm", "covariances", np.zeros((3, 3, 3)).tolist()),
        ("gmm", "covariance", "round"),
        ("gmm", "count", 0),
        ("gmm", "log_likelihood", None),
        ("fcm", "m", 1),
        ("fcm", "m", "two"),
        ("fcm", "partition_coefficient", 7),
        ("meanshift", "bandwidth", -1),
        ("meanshift", "grain", -1),
        ("meanshift", "anchors", [[1, 2]] * 3),
        ("meanshift", "anchors", "none"),
        ("meanshift", "anchor_modes", [0, 1, 3]),
        ("meanshift", "anchor_modes", [0, 1, 2.5]),
        ("meanshift", "anchor_modes", 1),
    ],
)
def test_a_damaged_fit_names_its_field(name, field, value, tmp_path):
    image = np.array([[[190, 205, 60], [35, 45, 55], [195, 60, 45]]], np.uint8).repeat(50, axis=0)
    segment(image, 3, as_method(name), space="raw").model.save(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    document["fit"][field] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(DataError, match=f"damaged: .*{field}"):
        pixclust.load_model(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (GMM, "covariance", "diagonal"),
        (GMM, "max_iter", 0),
        (GMM, "tol", -1),
        (FCM, "m", 1),
        (FCM, "m", float("inf")),
        (FCM, "init", "best"),
        (FCM, "init", [10, 10, 200]),
        (GMM, "init", [[1, 2], [1, 2]]),
        (MeanShift, "bandwidth", 0),
        (MeanShift, "bandwidth", float("nan")),
    ],
)
def test_bad_options_are_named(kind, option, value):
    with pytest.raises(OptionError, match=option):
        kind(**{option: value})
