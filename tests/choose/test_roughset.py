import numpy as np
import pytest

from pixclust import RoughSet, segment

EXAMPLE = np.repeat(np.uint8([10, 28, 33, 90, 105]), [5, 9, 7, 4, 2]).reshape(3, 9)


def layers():
    truth = np.arange(3).repeat(40)[None].repeat(100, axis=0)
    return truth, 100 + 12 * truth + np.random.default_rng(0).normal(0, 1, truth.shape)


def test_the_worked_example():
    result = segment(EXAMPLE, RoughSet(spacing=20))
    assert result.history[0].centers.ravel().tolist() == [30.5, 90]
    assert result.centers.ravel() == pytest.approx([25.381, 95], abs=1e-3)
    assert result.choice.scores == {2: 59.5, 3: 5}


@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 300), ("f4", 0.001)])
def test_the_default_spacing_follows_the_occupied_range(dtype, scale):
    truth, values = layers()
    values[0, 0], truth[0, 0] = 210, 2
    np.testing.assert_array_equal(segment((values * scale).astype(dtype), "roughset").labels, truth)


def test_a_color_picture_starts_from_lightness():
    truth, values = layers()
    np.testing.assert_array_equal(
        segment(np.uint8(values[..., None] * [1.5, 1, 0.5]), "roughset").labels, truth
    )


def test_a_spacing_wider_than_the_range_gives_one_class_and_a_tiny_one_every_level():
    assert [segment(EXAMPLE, RoughSet(spacing=spacing)).k for spacing in (500, 1e-9)] == [1, 5]
