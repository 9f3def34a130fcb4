"""Pixels on which clustering is known to go wrong, through every interface."""

import numpy as np
import pytest
from cases.interfaces import ESTIMATORS, EXPLORER, JOBS, through
from references import least_error_in_one_dimension, squared_distances, squared_error

import pixclust

WITH_K = ["kmeans", "gmm", "fcm"]
METHODS = [*WITH_K, "meanshift"]


def asking(k, method):
    """The options for `k` classes, unless the method finds its own number."""
    return {"method": method} | ({} if method == "meanshift" else {"k": k})


@through(dtype=["u1", "u2", "f4"])
def test_a_flat_image_is_one_class_at_exactly_its_value(via, dtype):
    found = via.segment(np.full((2000, 2000), 201, dtype), k=3)
    assert (found.centers.tolist(), found.inertia, found.labels.max()) == ([[201]], 0, 0)


@through(but=EXPLORER, method=METHODS)
def test_threads_change_nothing(via, method):
    image = (np.random.default_rng(0).standard_exponential((300, 413, 3)) * 20).astype(np.uint8)
    first, *others = (via.segment(image, **asking(4, method), threads=n) for n in (1, 2, 7))
    for other in others:
        assert (other.centers.tobytes(), other.inertia) == (first.centers.tobytes(), first.inertia)
        assert np.array_equal(other.labels, first.labels)


@through(but=["estimators"])
def test_stripes_are_numbered_darkest_first(via):
    stripes = np.tile(np.array([200, 10, 90], np.uint8).repeat(40), (60, 1))
    starts = [
        {"k": 3, "method": method, "init": "random", "seed": seed} for seed, method in enumerate(WITH_K)
    ]
    rules = [{"k": rule} for rule in ("auto", "xmeans", "gmeans", "roughset")]
    for options in [*starts, *rules, {"method": "meanshift"}]:
        assert via.segment(stripes, **options).labels[0, ::40].tolist() == [2, 0, 1], options


@through(method=METHODS)
def test_a_few_red_pixels_among_millions_are_a_class(via, method):
    flag = np.zeros((1000, 2000, 3), np.uint8)
    flag[:500], flag[500:], flag[777, 1000:1010] = (20, 60, 200), (240, 220, 40), (255, 0, 0)
    found = via.segment(flag, **asking(3, method))
    red = found.labels[777, 1000]
    assert (found.labels == red).sum() == 10
    assert found.centers[red] == pytest.approx([255, 0, 0], abs=0.01)


@through()
def test_a_photo_of_ten_levels_loses_nothing(via, photo):
    flat = 120 + photo // 26
    best = pixclust.segment(flat, 8, exact=True, space="raw", method=pixclust.KMeans(n_init=10))
    assert squared_error(flat, via.segment(flat, k=8, space="raw").centers) < 1.01 * best.inertia


@through(but=EXPLORER)
def test_a_sparse_mask_loses_nothing(via, photo):
    large = np.tile(photo, (2, 2, 1))
    mask = np.random.default_rng(0).random(large.shape[:2]) < 0.001
    best = pixclust.segment(large, 8, mask=mask, exact=True, space="raw")
    assert via.segment(large, k=8, mask=mask, space="raw").inertia < 1.01 * best.inertia


@through(method=WITH_K)
@pytest.mark.filterwarnings("ignore:.*had not settled")
def test_a_fit_stopped_after_one_iteration_agrees_with_its_model(via, method, photo):
    image = photo[::2, ::2]
    found = via.segment(image, k=5, method=method, init="random", max_iter=1, space="raw")
    assert found.inertia == pytest.approx(((image - found.centers[found.labels]) ** 2).sum(), rel=1e-5)
    if isinstance(found.model, pixclust.Model):
        assert np.array_equal(found.labels, found.model.apply(image).labels)


@through(method=WITH_K)
def test_sixteen_colors_give_k_classes_or_sixteen(via, method):
    random = np.random.default_rng(1)
    image = random.integers(0, 256, (16, 3), np.uint8)[random.integers(0, 16, (40, 40))]
    for k in (7, 15, 16, 20):
        found = via.segment(image, k=k, method=method)
        assert len(found.centers) == len(np.unique(found.labels)) == min(k, 16)


@through(but=EXPLORER, method=WITH_K)
def test_all_pixels_give_the_model_of_their_distinct_colors_with_counts(via, method):
    random = np.random.default_rng(0)
    colors = random.normal(np.repeat([60, 120, 200], 20)[:, None], 15, (60, 3)).astype(np.uint8)
    indices = random.integers(0, 60, (40, 40))
    weighted = ESTIMATORS[method](3, exact=True).fit(colors, sample_weight=np.bincount(indices.ravel()))
    found = via.segment(colors[indices], k=3, method=method, space="raw", exact=True)
    assert squared_distances(weighted.cluster_centers_, found.centers).min(axis=1).max() < 0.1**2


@through()
def test_a_mixture_of_two_values_has_the_least_variances(via):
    found = via.segment(np.tile(np.array([0, 0, 9999], np.float32), (50, 50)), k=2, method="gmm")
    assert sorted(found.centers.tolist()) == [[0], [9999]]
    low, high = np.sort(found.model.covariances.ravel())
    assert 0 < low == pytest.approx(high) and high < 0.1


@through(flaw=["gray", "constant", "saturated"])
def test_degenerate_bands_give_a_finite_mixture(via, flaw, photo):
    image = photo[::4, ::4].copy()
    if flaw == "gray":
        image[:] = image[..., :1]
    else:
        image[np.s_[..., 1] if flaw == "constant" else np.s_[:40]] = 255
    found = via.segment(image, k=4, method="gmm")
    assert np.linalg.eigvalsh(found.model.covariances).min() > 0
    np.testing.assert_allclose(found.memberships().sum(axis=-1), 1, atol=1e-5)


@through()
def test_mean_shift_has_finite_modes_on_a_few_close_levels(via):
    close = np.array([[107, 107, 108, 108, 108, 108, 109, 109]], np.uint8)
    assert abs(via.segment(close, method="meanshift").centers - 108).max() <= 1
    assert via.segment(np.full((9, 9), 108, np.uint8), method="meanshift").centers.tolist() == [[108]]


@through()
def test_each_of_many_blobs_gets_a_fuzzy_center(via):
    random = np.random.default_rng(0)
    blobs = random.uniform(0, 255, (25, 8))
    image = random.normal(blobs[:, None], 4, (25, 400, 8)).astype(np.float32)
    assert squared_distances(blobs, via.segment(image, k=25, method="fcm").centers).min(axis=1).max() < 2**2


@through(but=EXPLORER)
def test_a_pixel_on_a_fuzzy_center_belongs_to_it_wholly(via):
    found = via.segment(np.array([[5, 80, 200]] * 2, np.uint8), k=3, method="fcm", m=1.01)
    assert np.array_equal(found.memberships(), np.eye(3)[found.labels])


@through(but=EXPLORER)
def test_trim_keeps_hot_voxels_from_taking_a_class(via):
    random = np.random.default_rng(0)
    volume = random.normal(random.choice([50, 90, 110], (30, 80, 80, 1)), 3).astype(np.uint16)
    volume.reshape(-1)[::10_000] = 5000
    found = via.segment(volume, k=3, method="kmeans", trim=0.01)
    assert np.sort(found.centers[:, 0]) == pytest.approx([50, 90, 110], abs=1)


def four_patches(side):
    colors = np.array([[200, 40, 40], [40, 160, 60], [50, 60, 200], [230, 220, 90]])
    image = colors[np.arange(4).reshape(2, 2).repeat(side // 2, axis=0).repeat(side // 2, axis=1)]
    return np.random.default_rng(0).normal(image, 8).clip(0, 255).astype(np.uint8)


@through(side=[64, 256, 1024])
def test_four_noisy_patches_are_four_classes_at_any_size(via, side):
    assert len(via.segment(four_patches(side)).centers) == 4


@through(but=[*EXPLORER, "applied"])
def test_a_result_that_hit_k_max_says_so(via):
    found = via.segment(four_patches(64), k_max=3)
    assert len(found.centers) == 3 and "k_max=3" in found.reason


@through()
def test_many_levels_of_gray_get_the_least_error(via):
    levels, counts = np.array([0, 9, 700, 20_000, 21_000, 23_000, 45_000, 59_999]), np.arange(8) % 3 + 1
    few = np.tile(levels.repeat(counts).astype(np.uint16), (2, 1))
    assert via.segment(few, k=4).inertia == pytest.approx(
        least_error_in_one_dimension(levels, 2 * counts, 4), rel=1e-5
    )
    ramp = np.arange(60_000, dtype=np.uint16).reshape(200, 300)
    assert via.segment(ramp, k=8).inertia == pytest.approx(60_000 * (7500**2 - 1) / 12, rel=1e-4)


@through(method=METHODS)
def test_one_pixel_and_one_row(via, method):
    found = via.segment(np.array([[[9, 8, 7]]], np.uint8), **asking(1, method))
    assert found.centers.tolist() == [[9, 8, 7]]
    labels = via.segment(np.array([[90, 10, 90, 200] * 9], np.uint8), **asking(3, method)).labels
    assert labels[0, 0] == labels[0, 2] and len(set(labels[0])) == 3


@through(but=["estimators", "applied"], job=JOBS)
def test_an_image_without_pixels_is_refused(via, job):
    with pytest.raises(pixclust.PixclustError, match="empty"):
        via.save(job, np.zeros((0, 5), np.uint8), "out.png")


@through(but=["estimators", "applied", "lists", *EXPLORER], job=["segment", "binarize", "regions", "palette"])
def test_a_mask_that_keeps_nothing_is_refused(via, job):
    with pytest.raises(pixclust.PixclustError, match="mask"):
        via.save(job, np.eye(5, dtype=np.uint8), "out.png", mask=np.zeros((5, 5), bool))


@through(but=["estimators"])
def test_an_image_of_nothing_but_gaps_is_refused(via):
    with pytest.raises(pixclust.PixclustError, match="nothing to cluster"):
        via.segment(np.full((4, 5), np.nan, np.float32), k=2)


@through()
def test_the_layout_of_an_array_changes_nothing(via, photo):
    image = photo[::8, ::8, 0] * np.uint16(200)
    expected = via.segment(image, k=5)
    for view in (np.asfortranarray(image), image[::-1, ::-1].copy()[::-1, ::-1], image.astype(">u2")):
        view.flags.writeable = False
        found = via.segment(view, k=5)
        assert np.array_equal(found.labels, expected.labels) and np.array_equal(
            found.centers, expected.centers
        )
        assert np.array_equal(view, image)
