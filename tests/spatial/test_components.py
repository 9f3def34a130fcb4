import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from pixclust.spatial import components as module
from pixclust.spatial.components import components, sizes_of
from pixclust.spatial.small import large_components, without_small_regions

SHAPES = st.sampled_from([(1, 1), (1, 70), (70, 1), (9, 64), (12, 131), (4, 5, 66), (6, 1, 3)])


def random_labels(shape, k, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, k, shape, np.uint8).repeat(1 + seed % 3, axis=-1)[..., : shape[-1]]
    return np.where(rng.random(shape) < 0.2 * (seed % 2), np.uint8(255), labels)


@given(SHAPES, st.integers(1, 4), st.integers(0, 99))
def test_components_equal_those_of_scikit_image(shape, k, seed):
    labels = random_labels(shape, k, seed)
    expected, count = label(labels, background=255, connectivity=1, return_num=True)
    numbers, found = components(labels)
    assert found == count
    np.testing.assert_array_equal(numbers, expected - 1)


def test_components_do_not_depend_on_the_step(monkeypatch):
    labels = random_labels((40, 50), 2, 1)
    expected = components(labels)[0]
    monkeypatch.setattr(module, "STEP_PIXELS", 70)
    np.testing.assert_array_equal(components(labels)[0], expected)


def test_no_region_crosses_frames():
    numbers, count = components(np.zeros((3, 4, 5), np.uint8), frames=True)
    assert count == 3
    assert numbers[:, 0, 0].tolist() == [0, 1, 2]


@given(SHAPES, st.integers(1, 5), st.integers(0, 99), st.integers(2, 40))
def test_only_islands_stay_small_and_large_regions_never_change(shape, k, seed, least):
    labels = random_labels(shape, k, seed)
    result = without_small_regions(labels, least)

    def sizes(labels):
        numbers = label(labels, background=255, connectivity=1)
        return np.bincount(numbers.ravel())[numbers]

    islands = sizes(np.where(labels == 255, 255, 0))
    assert (sizes(result) >= np.minimum(least, islands)).all()
    unchanged = (sizes(labels) >= least) | (labels == 255)
    np.testing.assert_array_equal(result[unchanged], labels[unchanged])
    np.testing.assert_array_equal(result == 255, labels == 255)
    np.testing.assert_equal(large_components(labels, least), components(result))


def test_long_runs_are_numbered_and_merged_like_short_ones():
    labels = random_labels((12, 9), 3, 0)
    wide, (numbers, count) = labels.repeat(150, axis=1), components(labels)
    np.testing.assert_equal(components(wide), (numbers.repeat(150, axis=1), count))
    np.testing.assert_array_equal(
        sizes_of(components(wide)[0], count), 150 * np.bincount(numbers[numbers >= 0])
    )
    np.testing.assert_equal(large_components(wide, 400), components(without_small_regions(wide, 400)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_small_region_joins_the_longest_border_not_the_largest_neighbor(dtype):
    labels = np.zeros((10, 20), dtype)
    labels[:, 15:] = 1
    labels[4:6, 15:18] = 2
    assert (without_small_regions(labels, 7)[4:6, 15:18] == 1).all()
    np.testing.assert_array_equal(without_small_regions(labels, 6), labels)


def test_a_speck_that_lasts_many_frames_is_still_small():
    labels = np.zeros((9, 5, 5), np.uint8)
    labels[:, 2, 2] = 1
    assert not without_small_regions(labels, 4, frames=True).any()
    assert without_small_regions(labels, 4, frames=False).sum() == 9
