import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from references import least_error_in_one_dimension, squared_distances, squared_error
from skimage.filters import threshold_otsu

import pixclust
from pixclust import KMeans
from pixclust.cluster import seeding
from pixclust.cluster.algorithms.lloyd import Lloyd
from pixclust.cluster.arranging import nearest_of
from pixclust.runtime.threads import using_threads
from pixclust.summary.points import Points

STARTS = ["split", "k-means++", "random"]


def points_of(values, weights=None):
    values = np.array(values, np.float32).reshape(len(values), -1)
    return Points(values, np.ones(len(values)) if weights is None else np.array(weights, float))


@given(st.integers(1, 7), st.integers(1, 200), st.integers(1, 400), st.sampled_from([2, 9, 250]))
def test_nearest_equals_brute_force_and_ties_go_to_the_first(n_dims, k, size, spread):
    rng = np.random.default_rng(size)
    values, centers = rng.integers(0, spread, (size, n_dims)) + 3, rng.integers(0, spread + 6, (k, n_dims))
    lloyd = Lloyd(points_of(values[np.lexsort(values.T)]), centers.astype(np.float32))
    distances = squared_distances(lloyd.state.values, centers)
    assert lloyd.assign() == distances.min(axis=1).sum()
    assert np.array_equal(lloyd.state.labels, distances.argmin(axis=1))


@pytest.mark.parametrize("n_dims", [3, 12])
@pytest.mark.parametrize("step", [1e-24, 1e-23, 1e-21, 1e14])
def test_pruning_changes_no_label_at_the_ends_of_float32(n_dims, step):
    centers = np.outer(2 * np.random.default_rng(0).permutation(70), np.full(n_dims, step)).astype(np.float32)
    points = points_of(np.outer(np.arange(140).repeat(64), np.full(n_dims, step)))
    distances = [nearest_of(points, center[None])[1] for center in centers]
    assert np.array_equal(nearest_of(points, centers)[0], np.argmin(distances, axis=0))


def test_splitting_in_many_short_calls_gives_the_same_start(monkeypatch):
    points = points_of(np.random.default_rng(0).integers(0, 4, (500, 3)))
    whole = [seeding.start(points, k, "split", 0)[1] for k in (1, 20, 99)]
    monkeypatch.setattr(seeding, "_VALUES_PER_CALL", 1)
    assert list(map(len, whole)) == [1, 20, 64]
    for k, centers in zip((1, 20, 99), whole, strict=True):
        assert np.array_equal(seeding.start(points, k, "split", 0)[1], centers)


@given(
    st.dictionaries(st.integers(-300, 300), st.integers(1, 50), min_size=1, max_size=11), st.integers(1, 6)
)
def test_one_band_gets_the_global_optimum(counts, k):
    values, weights = list(counts), list(counts.values())
    outcome = KMeans().fit(points_of(values, weights), k, 0)
    assert len(outcome.fit.centers) == min(k, len(values))
    assert outcome.error == pytest.approx(
        least_error_in_one_dimension(values, weights, min(k, len(values))), rel=1e-6, abs=1e-9
    )


def test_a_huge_outlier_does_not_blur_the_optimum_of_the_rest():
    outcome = KMeans().fit(points_of([-1e15, 0, 1, 5, 6, 20, 1e15]), 5, 0)
    np.testing.assert_allclose(outcome.fit.centers[1:4, 0], [0.5, 5.5, 20])


def test_two_classes_of_one_band_equal_otsu(photo):
    gray = photo[..., 1]
    assert np.array_equal(pixclust.segment(gray, 2).labels, gray > threshold_otsu(gray))


def test_sixty_thousand_levels_are_no_worse_than_many_starts():
    image = (np.random.default_rng(0).beta(0.7, 1.5, (700, 700)) * 60_000).astype(np.uint16)
    best = pixclust.segment(image, 8, method=KMeans(init="k-means++", n_init=5), exact=True)
    assert pixclust.segment(image, 8).inertia <= best.inertia * (1 + 1e-7)


@pytest.mark.parametrize("max_iter", [1, 5, 300])
def test_exact_follows_scikit_learn(photo, max_iter):
    image = photo[::2, ::2]
    pixels = image.reshape(-1, 3).astype(float)
    init = pixels[:: len(pixels) // 6][:6] + np.random.default_rng(0).random((6, 3))
    peer = sklearn.cluster.KMeans(6, init=init, max_iter=max_iter, tol=0).fit(pixels)
    ours = pixclust.segment(image, method=KMeans(init=init, max_iter=max_iter), space="raw", exact=True)
    assert np.sqrt(squared_distances(peer.cluster_centers_, ours.centers).min(axis=1)).max() < 0.02
    assert ours.converged == (max_iter == 300)


def test_weights_act_as_repeats():
    rng = np.random.default_rng(0)
    values, counts = rng.random((300, 3)), rng.integers(1, 6, 300)
    method = KMeans(init=values[:5])
    weighted, repeated = (
        method.fit(points_of(values, counts), 5, 0),
        method.fit(points_of(values.repeat(counts, 0)), 5, 0),
    )
    np.testing.assert_allclose(weighted.fit.centers, repeated.fit.centers, atol=1e-6)


@pytest.mark.parametrize("init", STARTS)
def test_the_objective_never_rises_and_ends_at_the_inertia(photo, init):
    seg = pixclust.segment(photo, 12, method=KMeans(init=init, refine=True))
    objectives = np.array([step.objective for step in seg.history])
    assert (np.diff(objectives) <= 1e-6 * objectives[0]).all()
    assert objectives[-1] == pytest.approx(seg.inertia, rel=0.05)
    assert np.array_equal(seg.history[-1].centers, seg.model.centers)


def test_refine_escapes_a_bad_start_and_is_off_when_a_start_is_given():
    means = np.array([[0, 0], [0, 100], [100, 0], [100, 100], [200, 50]])
    points = points_of(means.repeat(60, axis=0) + np.random.default_rng(0).normal(0, 2, (300, 2)))
    init = [[-1, 0], [1, 0], [0, 2], [0, 100], [130, 50]]
    assert squared_error(means, KMeans(init=init).fit(points, 5, 0).fit.centers) > 1000
    assert squared_error(means, KMeans(init=init, refine=True).fit(points, 5, 0).fit.centers) < 5


def test_n_init_keeps_the_best_start():
    points = points_of(np.random.default_rng(0).random((500, 2)))
    errors = [KMeans(init="random", n_init=n_init).fit(points, 20, 0).error for n_init in (1, 3, 12)]
    assert errors[0] >= errors[1] >= errors[2] and errors[2] < errors[0]


def test_tol_stops_at_the_first_small_move(photo):
    history = pixclust.segment(photo, 6, method=KMeans(init="random", tol=1.5), space="raw").history
    moves = np.linalg.norm(np.diff([step.centers for step in history], axis=0), axis=2).max(axis=1)
    assert moves[-1] <= 1.5 < moves[:-1].min()


@pytest.mark.parametrize("max_iter", [1, 300])
def test_centers_that_start_far_from_every_point_still_get_a_class(photo, max_iter):
    method = KMeans(init=[[0, 0, 0], [900, 0, 0], [900, 0, 0], [0, -900, 0]], max_iter=max_iter)
    seg = pixclust.segment(photo, method=method, space="raw")
    assert seg.k == 4 and seg.counts.all()


def test_many_points_give_the_same_bytes_on_any_threads():
    points, centers = points_of(np.random.default_rng(0).random((70_000, 12))), []
    assert Lloyd(points, points.values[:30]).n_parts > 1
    for threads in (1, 5):
        with using_threads(threads):
            centers.append(KMeans(max_iter=4).fit(points, 30, 0).fit.centers.tobytes())
    assert centers[0] == centers[1]


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_trim_keeps_hot_voxels_from_taking_a_class(init, dtype):
    rng = np.random.default_rng(0)
    volume = rng.normal(rng.choice([50, 90, 110], (60, 80, 80)), 3)
    volume[rng.random(volume.shape) < 1e-4] = 5000
    options = {"image": volume.astype(dtype), "k": 3, "channel_axis": None}
    trimmed = pixclust.segment(**options, method=KMeans(init=init, trim=0.01, refine=True))
    np.testing.assert_allclose(trimmed.centers[:, 0], [50, 90, 110], atol=1)
    assert (trimmed.labels[volume == 5000] == 2).all()
    assert pixclust.segment(**options).centers[2, 0] == 5000


@pytest.mark.parametrize(
    "options",
    [
        {"init": "kmeans++"},
        {"init": [[np.nan]]},
        {"n_init": 0},
        {"max_iter": 0.5},
        {"tol": -1},
        {"trim": 1},
        {"n_init": 2, "init": [1, 2]},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(pixclust.PixclustError, match=next(iter(options))):
        KMeans(**options)


def test_many_bands_are_fitted_as_well_as_by_scikit_learn_and_keep_a_rare_class():
    rng = np.random.default_rng(0)
    pixels = rng.normal(0, 1, (7, 40))[rng.integers(0, 7, 30_000)] + rng.normal(0, 1, (30_000, 40))
    pixels[100:105] += 30
    result = pixclust.segment(pixels.reshape(150, 200, 40), 8, channel_axis=-1)
    assert np.bincount(result.labels.ravel()).min() == 5
    assert result.inertia < 1.01 * sklearn.cluster.KMeans(8, n_init=3, random_state=0).fit(pixels).inertia_


def test_small_gains_end_the_iteration_on_noise_unless_it_is_to_be_exact():
    noise = np.random.default_rng(0).integers(0, 256, (150, 150, 5), np.uint8)
    quick, exact = (
        pixclust.segment(noise, 40, method=KMeans(refine=False), channel_axis=-1, exact=exact)
        for exact in (False, True)
    )
    assert quick.converged
    assert len(quick.history) < len(exact.history) / 2
    assert np.array_equal(exact.history[-1].centers, exact.history[-2].centers)


def test_a_limit_on_iterations_does_not_change_the_solver(photo):
    gray = photo[..., 1]
    exact = pixclust.segment(gray, 7)
    for options in ({"max_iter": 301}, {"tol": 0.5}, {"refine": True}):
        assert np.array_equal(pixclust.segment(gray, 7, method=KMeans(**options)).centers, exact.centers)
    iterated = pixclust.segment(gray, 7, method=KMeans(algorithm="lloyd"))
    assert len(iterated.history) > len(exact.history) and iterated.inertia >= exact.inertia


@pytest.mark.parametrize("max_iter", [6, 300])
def test_iterating_in_many_short_calls_gives_the_same_history(photo, monkeypatch, max_iter):
    method = KMeans("random", tol=0, max_iter=max_iter)
    whole = pixclust.segment(photo, 6, method=method)
    monkeypatch.setattr("pixclust.cluster.algorithms.lloyd._STEPS_PER_CALL", 3)
    parts = pixclust.segment(photo, 6, method=method)
    assert parts.run.converged == whole.run.converged == (max_iter == 300)
    assert len(parts.history) == len(whole.history) >= 7
    for ours, theirs in zip(parts.history, whole.history, strict=True):
        assert ours.objective == theirs.objective and np.array_equal(ours.centers, theirs.centers)
