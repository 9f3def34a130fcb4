import numpy as np
import pytest
from references import squared_distances
from sklearn import cluster
from sklearn.metrics import euclidean_distances

import pixclust
from pixclust import MeanShift
from pixclust.errors import DataError, OptionError
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import _sample_size


def climbed(starts, pixels, bandwidth):
    places = np.array(starts, float)
    for _ in range(200):
        near = euclidean_distances(places, pixels, squared=True) <= bandwidth**2
        places, before = near @ pixels / near.sum(axis=1, keepdims=True), places
        if np.allclose(places, before):
            break
    return places


def test_a_pixel_takes_the_mode_that_it_climbs_to_and_not_the_nearest():
    # A long slope up to 20, and a narrow peak at 150.
    counts = np.concatenate([np.zeros(20, int), np.arange(440, 0, -4), np.zeros(18, int), [900] * 5])
    image = np.arange(len(counts), dtype=np.uint8).repeat(counts)[None]
    result = pixclust.segment(image, method=MeanShift(16))
    assert result.k == 2
    assert np.array_equal(result.labels, image > 140)
    unseen = result.model.apply(np.array([[0, 131, 146, 255]], np.uint8))
    assert unseen.labels.tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize("exact", [False, True])
def test_labels_agree_with_a_plain_climb(exact, photo):
    image = photo[::7, ::7]
    pixels = image.reshape(-1, 3).astype(float)
    result = pixclust.segment(image, method=MeanShift(25), space="raw", exact=exact)
    unseen = photo[3::37, 3::37]
    ends = squared_distances(climbed(unseen.reshape(-1, 3), pixels, 25), result.centers).argmin(axis=1)
    assert (result.model.apply(unseen).labels.ravel() == ends).mean() > 0.95
    assert (
        abs(
            climbed(result.centers[result.shares > 0.05], pixels, 25) - result.centers[result.shares > 0.05]
        ).max()
        < 5
    )


def test_the_modes_are_scikit_learns(photo):
    image = photo[::6, ::6]
    peer = cluster.MeanShift(bandwidth=30, bin_seeding=True).fit(image.reshape(-1, 3).astype(float))
    centers = pixclust.segment(image, method=MeanShift(30), space="raw").centers
    assert (squared_distances(peer.cluster_centers_, centers).min(axis=1) <= 15**2)[
        peer.labels_
    ].mean() > 0.85
    assert len(centers) <= 2 * len(peer.cluster_centers_)


def test_the_memo_gives_the_nearest_anchor_of_each_cell(photo):
    result = pixclust.segment(photo, method="meanshift", space="raw")
    fit, noise = result.model.fit, np.random.default_rng(0).integers(0, 256, (700, 700, 3), np.uint8)
    some = noise[::9, ::9].reshape(-1, 3)
    nearest = squared_distances(np.floor(some / fit.grain + 0.5) * fit.grain, fit.anchors).argmin(axis=1)
    applied = result.model.apply(noise)
    assert np.array_equal(applied.labels[::9, ::9].ravel(), fit.anchor_modes[nearest])
    assert applied.inertia == pytest.approx(((noise - result.centers[applied.labels]) ** 2).sum(), rel=1e-5)


@pytest.mark.parametrize("space", ["auto", "raw", "oklab", "standard"])
def test_the_estimated_bandwidth_gives_a_usable_number_of_classes(space, photo):
    result = pixclust.segment(photo, method="meanshift", space=space)
    assert 3 <= result.k <= 16
    assert result.shares.min() > 0


@pytest.mark.parametrize("n_bands", [1, 3])
def test_noise_alone_is_one_mode(n_bands):
    image = np.random.default_rng(0).normal(128, 10, (200, 200, n_bands)).astype(np.uint8)
    assert pixclust.segment(image, method="meanshift", space="raw").k == 1


@pytest.mark.parametrize(("bandwidth", "k"), [(None, 1), (1e-300, 3), (0.5, 3), (1, 1), (1e300, 1)])
def test_three_close_levels_give_finite_modes(bandwidth, k):
    image = np.array([[107, 107, 108, 108, 108, 108, 109, 109]], np.uint8)
    result = pixclust.segment(image, method=MeanShift(bandwidth))
    assert result.k == k
    assert abs(result.centers - 108).max() <= 1


def test_too_many_modes_ask_for_a_larger_bandwidth(photo):
    with pytest.raises(DataError, match="larger bandwidth"):
        pixclust.segment(photo, method=MeanShift(0.1), space="raw")


def test_options_that_cannot_apply_are_refused(photo):
    with pytest.raises(OptionError, match="spatial_radius"):
        pixclust.segment(photo, method=MeanShift(spatial_radius=4))
    with pytest.raises(OptionError, match="k=3"):
        pixclust.segment(photo, 3, method="meanshift")


def test_many_bands_follow_a_curved_class_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    angles, in_blob = rng.normal(0, 0.8, (160, 160)), rng.random((160, 160)) < 0.3
    image = rng.normal(0, 0.3, (160, 160, 8))
    image[..., :2] += np.where(in_blob[..., None], [2, 0], 10 * np.dstack([np.cos(angles), np.sin(angles)]))
    one, three = (
        pixclust.segment(image, method=MeanShift(5), channel_axis=-1, threads=threads) for threads in (1, 3)
    )
    assert np.array_equal(one.labels, three.labels)
    assert ((one.labels == one.labels[in_blob][0]) == in_blob).mean() > 0.985


@pytest.mark.parametrize(("n_bands", "fill"), [(3, -9999), (35, -9999), (35, 1e30)])
def test_a_few_far_pixels_leave_the_bandwidth_alone(n_bands, fill):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=(50, 50))
    image = 5 * np.eye(n_bands)[labels] + rng.normal(0, 0.3, (50, 50, n_bands))
    image[0, :6], labels[0, :6] = fill, 3
    result = pixclust.segment(image, method="meanshift", space="raw", channel_axis=-1)
    assert sorted(result.counts) == sorted(np.bincount(labels.ravel()))


def test_a_large_image_of_many_bands_gets_no_more_points_to_climb():
    scene = Scene.of(pixclust.read(np.broadcast_to(np.uint8(0), (3000, 3000, 200)), channel_axis=-1))
    assert _sample_size([scene], MeanShift(), None) == 3000


@pytest.mark.parametrize("n_bands", [3, 12, 35])
@pytest.mark.parametrize("share", [0.73, 0.95])
@pytest.mark.parametrize("fill", [0, 12])
def test_a_fill_value_is_one_more_class_however_common(n_bands, share, fill):
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((80, 80)) < share, 3, rng.integers(3, size=(80, 80)))
    image = 10 + 5 * np.eye(n_bands)[labels % 3] + rng.normal(0, 0.3, (80, 80, n_bands))
    image[labels == 3] = fill
    result = pixclust.segment(image, method="meanshift", space="raw", channel_axis=-1)
    assert sorted(result.counts) == sorted(np.bincount(labels.ravel()))


def test_a_ground_that_is_clipped_at_black_is_no_fill():
    rng = np.random.default_rng(0)
    image = rng.normal(-1.5, 2, (200, 200))
    image[:10], image[10:20] = rng.normal(16, 1.5, (10, 200)), rng.normal(100, 10, (10, 200))
    image = image.round().clip(0).astype(np.uint8)
    result = pixclust.segment(image, method="meanshift")
    assert result.model.bandwidth == pytest.approx(0.3 * image.std(), rel=0.1)
    assert result.counts.tolist() == pytest.approx([36_000, 2000, 2000], rel=0.02)
