import numpy as np
import pytest
from references import squared_distances

import pixclust
from pixclust.cluster.algorithms.components import principal_components
from pixclust.summary.points import Points


def spectra(n_classes, size=4000, n_bands=90, noise=0.02):
    rng = np.random.default_rng(0)
    labels = rng.integers(n_classes, size=size)
    values = rng.random((n_classes, n_bands))[labels] + rng.normal(0, noise, (size, n_bands))
    return values.astype(np.float32), labels


def classes_found(values, labels, k):
    """The number of pairs of a true and a found class, which is K if they agree."""
    found = pixclust.segment(values[None], k, space="raw", channel_axis=-1).labels[0]
    return len(set(zip(labels, found, strict=True))) if len(set(found)) == k else 0


def test_points_in_a_subspace_keep_their_distances():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(700, 5)) @ rng.normal(size=(5, 70)) + 30).astype(np.float32)
    reduced = principal_components(Points(values, np.ones(700)), 8, seed=0).values
    assert reduced.shape == (700, 9)
    assert not reduced[:, -1].any()
    assert np.allclose(
        squared_distances(reduced, reduced[:9]), squared_distances(values, values[:9]), atol=0.05
    )


@pytest.mark.parametrize("k", [2, 7, 40])
def test_separate_classes_are_all_found(k):
    assert classes_found(*spectra(k), k) == k


@pytest.mark.parametrize(("fill", "count"), [(-9999, 2600), (-9999, 3), (1e12, 3), (1e12, 2600)])
def test_an_undeclared_fill_value_takes_one_class_and_spoils_no_other(fill, count):
    values, labels = spectra(6)
    values[:count], labels[:count] = fill, 6
    assert classes_found(values, labels, 7) == 7


def test_rare_classes_that_differ_in_one_band_each_are_told_apart():
    values, labels = spectra(5)
    for rare in range(3):
        values[rare, 10 * rare] += 30
        labels[rare] = 5 + rare
    assert classes_found(values, labels, 8) == 8


def test_more_directions_than_axes_still_give_every_class():
    labels = np.arange(3000) % 60
    values = np.eye(80, dtype=np.float32)[labels] + spectra(1, 3000, 80, 0.001)[0]
    assert classes_found(values, labels, 60) == 60


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("light", [1e-300, 5e-324])
def test_weights_of_any_range_give_the_axes_of_the_heavy_points(light):
    values, labels = spectra(5)
    heavy = np.arange(len(values)) % 3 == 0
    reduced = principal_components(Points(values / 100, np.where(heavy, 1e10, light)), 9, seed=0).values
    firsts = np.unique(labels, return_index=True)[1]
    assert np.array_equal(squared_distances(reduced, reduced[firsts]).argmin(axis=1), labels)


@pytest.mark.parametrize("noise", [0.02, 1])
def test_the_last_objective_is_near_the_error_of_the_nearest_centers(noise):
    values = spectra(6, noise=noise)[0]
    found = pixclust.segment(values[None], 6, space="raw", channel_axis=-1)
    assert found.history[-1].objective == pytest.approx(found.inertia, rel=0.01)
