import numpy as np
import pytest

from pixclust.image.scene import Scene
from pixclust.io.reading import as_image
from pixclust.pipeline.fitting import summary_of
from pixclust.summary.sample import sample
from pixclust.summary.thumbnail import Thumbnail


def thumbnail_of(arrays, size, mask=None):
    images = [as_image(array.astype(np.float32), None) for array in arrays]
    summary = summary_of(sample([Scene.of(image, mask) for image in images], 1 << 20, 0), "raw", images[0])
    thumbnail = Thumbnail.of(summary.sample, summary.groups, images, size)
    return thumbnail._replace(values=thumbnail.values + np.float32(summary.space.scaling.origin))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (7, 13), (4, 5, 6), (3, 2, 2)])
@pytest.mark.parametrize("masked", [False, True])
def test_a_small_image_is_its_own_thumbnail_with_the_gradients_of_its_valid_pixels(shape, masked):
    random = np.random.default_rng(0)
    pixels, mask = random.integers(0, 99, shape), random.random(shape) < (0.7 if masked else 1)
    padded = np.pad(np.where(mask, pixels, np.nan), 1, constant_values=np.nan)
    inner = (slice(1, -1),) * len(shape)
    squares = 0
    for axis in range(len(shape)):
        before, after = (np.roll(padded, step, axis)[inner] for step in (1, -1))
        squares += (
            np.where(np.isnan(before), pixels, before) - np.where(np.isnan(after), pixels, after)
        ) ** 2
    thumbnail = thumbnail_of([pixels], 1000, mask)
    np.testing.assert_array_equal(thumbnail.values[0], pixels[mask])
    np.testing.assert_allclose(thumbnail.gradients(), np.sqrt(squares)[mask], rtol=1e-6)


def test_cells_are_block_means_lightly_blurred():
    pixels = np.random.default_rng(0).random((40, 60))
    means = pixels.reshape(10, 4, 15, 4).mean(axis=(1, 3))
    padded = np.pad(means, 1, "edge")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    expected = (means + 0.17 * around) / (1 + 4 * 0.17)
    np.testing.assert_allclose(thumbnail_of([pixels], 150).values.reshape(10, 15), expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(300, 400), (1, 50_000), (3, 20_000), (40, 50, 60)])
def test_any_shape_gets_about_the_cells_asked_for(shape):
    assert 850 < thumbnail_of([np.zeros(shape)], 1000).values.shape[1] < 1150


def test_the_images_of_a_list_do_not_touch():
    thumbnail = thumbnail_of([np.zeros((30, 40)), np.full((50, 20), 9)], 500)
    assert set(thumbnail.values[0]) == {0, 9}
    assert not thumbnail.gradients().any()


def test_blending_smooths_noise_but_not_across_an_edge():
    step = np.repeat([[0, 100]], 20, axis=1).repeat(40, axis=0)
    noise = np.random.default_rng(0).normal(size=step.shape)
    left = thumbnail_of([step + noise], 9999).blended(1, 10).values.reshape(step.shape) - step
    assert left.std() < 0.55 and abs(left).max() < 3
