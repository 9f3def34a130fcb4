import numpy as np
import pytest

import pixclust
from pixclust.color.spaces import Space
from pixclust.errors import OptionError
from pixclust.image.blocks import to_working
from pixclust.plot.borders import border_lines, leads
from pixclust.plot.cloud import Cloud


@pytest.fixture(scope="module")
def gray(photo):
    return photo[::4, ::4, 1]


def test_a_small_images_histogram_counts_every_level_of_every_class(gray):
    seg = pixclust.segment(gray, 3)
    edges, shares = Cloud.of(seg, None, None, (1,)).histogram(256)
    assert set(np.diff(edges)) == {1}
    for number in range(3):
        assert np.allclose(shares[number], np.histogram(gray[seg.labels == number], edges)[0] / gray.size)


def test_thresholds_of_kmeans_lie_halfway_between_centers(gray):
    seg = pixclust.segment(gray, 4)
    centers = seg.centers[:, 0]
    assert np.allclose(
        Cloud.of(seg, None, None, (1,)).thresholds(), (centers[1:] + centers[:-1]) / 2, atol=0.01
    )


def test_gray_saved_as_rgb_is_drawn_as_gray(gray):
    seg = pixclust.segment(np.dstack([gray] * 3), 2)
    cloud = Cloud.of(seg, None, None, (2,))
    assert cloud.projection.names == ("gray",)
    assert np.allclose(cloud.centers(), seg.centers[:, :1], atol=0.01)
    (threshold,) = cloud.thresholds()
    assert np.array_equal(gray > threshold, seg.labels)


def test_a_mixtures_curves_hold_its_weights_about_its_means(gray):
    seg = pixclust.segment(gray, 2, method="gmm")
    values = np.arange(-500.0, 800)
    curves = Cloud.of(seg, None, None, (1,)).curves(values, 1)
    assert np.allclose(curves.sum(axis=1), seg.model.weights)
    assert np.allclose(curves @ values / curves.sum(axis=1), seg.model.means[:, 0])


def test_ellipses_lie_two_deviations_from_each_mean(photo):
    seg = pixclust.segment(photo, 3, method="gmm")
    rings = Cloud.of(seg, None, ("a", "b"), (2,)).ellipses()
    for ring, mean, covariance in zip(rings, seg.model.means, seg.model.covariances, strict=True):
        offsets = ring - mean[1:]
        assert np.allclose((offsets @ np.linalg.inv(covariance[1:, 1:]) * offsets).sum(axis=1), 4)


def test_centers_are_carried_into_another_space(photo):
    seg = pixclust.segment(photo, 3)
    assert np.allclose(Cloud.of(seg, "rgb", ("B", "R"), (2,)).centers(), seg.centers[:, [2, 0]], atol=0.01)
    expected = to_working(seg.centers, Space.for_pictures("ycbcr", 3, np.uint8))[:, 1:]
    assert np.allclose(Cloud.of(seg, "ycbcr", ("Cb", "Cr"), (2,)).centers(), expected, atol=0.01)


def test_in_the_models_own_plane_the_nearest_center_leads(photo):
    seg = pixclust.segment(photo, 4, space="chroma")
    cloud = Cloud.of(seg, None, None, (2,))
    x, y, ahead = leads(cloud, cloud.bounds())
    grid = np.stack(np.meshgrid(x, y), axis=-1)
    nearest = np.linalg.norm(grid[..., None, :] - seg.model.centers, axis=-1).argmin(axis=-1)
    assert (ahead.data.argmax(axis=0) == nearest).mean() > 0.998
    corners = np.concatenate(border_lines(cloud, cloud.bounds()))
    distances = np.sort(np.linalg.norm(corners[:, None] - seg.model.centers, axis=-1))
    assert np.median(distances[:, 1] - distances[:, 0]) < x[1] - x[0]


def test_many_bands_default_to_principal_components_and_keep_their_numbers():
    cube = np.random.default_rng(0).normal(size=(40, 40, 6)) * (1, 1, 9, 1, 4, 1)
    seg = pixclust.segment(pixclust.read(cube, bands=[2, 3, 5, 6], channel_axis=-1), 2)
    projection = Cloud.of(seg, None, None, (2,)).projection
    assert projection.names == ("PC1", "PC2")
    assert abs(projection.basis).argmax(axis=0).tolist() == [1, 2]
    assert np.allclose(np.sort(Cloud.of(seg, None, (5, 3), (2,)).spots[:, 0]), np.sort(cube[..., 4], None))
    with pytest.raises(OptionError, match=r"no band 1 .* 2, 3, 5, 6"):
        Cloud.of(seg, None, (1, 2), (2,))


def test_pixels_left_out_are_not_drawn_and_a_hot_one_does_not_stretch_the_axis():
    image = np.random.default_rng(0).normal(100, 5, (100, 100)).astype(np.float32)
    image[0, 0], image[1] = 60_000, np.nan
    seg = pixclust.segment(image, 2, method=pixclust.KMeans(trim=0.01), mask=np.indices(image.shape)[0] < 50)
    cloud = Cloud.of(seg, None, None, (1,))
    assert len(cloud.spots) == 4900
    assert cloud.bounds()[0, 1] < 130


def test_a_plain_background_does_not_flatten_the_histogram(gray):
    plain, padded = (
        Cloud.of(pixclust.segment(image, 3), None, None, (1,)).histogram(64)
        for image in (gray, np.pad(gray, 30))
    )
    assert plain.ceiling == plain.shares.sum(axis=0).max()
    assert padded.ceiling < padded.shares.max() / 4


def test_a_documents_histogram_has_its_own_labels_and_no_one_threshold(gray):
    page = pixclust.binarize(gray, document=True)
    cloud = Cloud.of(page, None, None, (1,))
    assert np.allclose(cloud.histogram(256).shares.sum(axis=1), page.shares)
    assert not len(cloud.thresholds())
