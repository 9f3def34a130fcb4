import dask.array as da
import numpy as np
import pytest
from skimage.filters import threshold_otsu

import pixclust

SHAPE = (150, 200)

DARK_FRAMES = {
    "8 bits": lambda rng: rng.normal(10, 3, SHAPE).round().clip(0).astype("u1"),
    "clipped at black": lambda rng: rng.normal(0, 3, SHAPE).round().clip(0).astype("u1"),
    "few photons": lambda rng: rng.poisson(0.3, SHAPE).astype("u2"),
    "an offset and banding": lambda rng: rng.normal(rng.normal(2000, 2, (150, 1)), 10, SHAPE).astype("u2"),
    "bias subtracted": lambda rng: rng.normal(0, 1, SHAPE),
    "float counts": lambda rng: rng.poisson(100, SHAPE).astype("f4"),
    "color": lambda rng: rng.poisson(8, (*SHAPE, 3)).astype("u1"),
    "three bands": lambda rng: rng.poisson(100, (*SHAPE, 3)).astype("u2"),
}


@pytest.mark.parametrize("make", DARK_FRAMES.values(), ids=DARK_FRAMES)
def test_a_dark_frame_is_all_dark(make, tmp_path):
    image = make(np.random.default_rng(0))
    result = pixclust.binarize(image)
    assert result.shares.tolist() == [1, 0]
    result.model.save(tmp_path / "model.json")
    assert not pixclust.load_model(tmp_path / "model.json").apply(image).labels.any()
    assert pixclust.binarize(image, exact=True).shares.min() > 0.1


@pytest.mark.parametrize("method", ["kmeans", "fcm"])
def test_a_masked_dark_frame_keeps_a_lone_star(method):
    image = DARK_FRAMES["8 bits"](np.random.default_rng(0))
    image[140, 150] = 50
    mask = np.indices(SHAPE)[1] > 130
    labels = np.asarray(pixclust.binarize(da.from_array(image, 50), mask=mask, method=method).labels)
    assert np.argwhere(labels == 1).tolist() == [[140, 150]]


ROWS, COLUMNS = np.indices(SHAPE)

SUBJECTS = {
    "a disc as faint as the noise": lambda rng: rng.poisson(9 + 3 * (np.hypot(ROWS - 70, COLUMNS - 90) < 25)),
    "a fine weave": lambda rng: rng.poisson(9 + 3 * np.sin(COLUMNS * np.pi / 2)),
    "two levels in no order": lambda rng: rng.poisson(np.where(rng.random(SHAPE) < 0.3, 10, 40)),
    "a random mask": lambda rng: rng.random(SHAPE) < 0.3,
    "even values": lambda rng: rng.integers(256, size=SHAPE),
}


@pytest.mark.parametrize("make", SUBJECTS.values(), ids=SUBJECTS)
def test_what_is_more_than_noise_is_divided(make):
    image = make(np.random.default_rng(0)).astype(np.uint16)
    np.testing.assert_array_equal(pixclust.binarize(image).labels, image > threshold_otsu(image))


@pytest.mark.parametrize(("count", "sigma", "peak"), [(3, 2.5, 5), (20, 1.5, 8), (200, 1, 12), (100, 3, 1)])
def test_small_spots_in_noise_are_no_dark_frame(count, sigma, peak):
    rng = np.random.default_rng(0)
    places = rng.integers(SHAPE, size=(count, 2))
    spots = sum(np.exp(-((ROWS - y) ** 2 + (COLUMNS - x) ** 2) / (2 * sigma**2)) for y, x in places)
    labels = pixclust.binarize(rng.normal(100 + 10 * peak * spots, 10).astype("u2")).labels
    assert labels[*places.T].mean() > 0.7


def test_a_dark_frame_may_have_hot_pixels_and_gaps():
    rng = np.random.default_rng(0)
    image, is_hot = rng.normal(100, 10, SHAPE), rng.random(SHAPE) < 0.001
    image[is_hot], image[:45, :70] = 250, np.nan
    np.testing.assert_array_equal(pixclust.binarize(image).labels == 1, image == 250)
