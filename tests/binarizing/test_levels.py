"""Labeling by one comparison gives what the general pass gives."""

import dask.array as da
import numpy as np
import pytest

import pixclust


def two_peaks(dtype):
    rng = np.random.default_rng(0)
    if dtype is bool:
        return rng.random((70, 90)) < 0.3
    info = np.iinfo(np.dtype(dtype).newbyteorder("="))
    shares = rng.normal(np.where(rng.random((70, 90)) < 0.3, 0.3, 0.7), 0.08).clip(0, 1)
    return (info.min + shares * (info.max - info.min)).astype(dtype)


@pytest.mark.parametrize("dtype", [bool, "u1", "i1", "u2", "i2", ">u2"])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda gray: da.from_array(gray, 40)])
@pytest.mark.parametrize("masked", [False, True])
def test_labels_sizes_and_inertia_equal_those_of_the_model(dtype, layout, masked):
    gray = two_peaks(dtype)
    mask = np.indices(gray.shape).sum(axis=0) % 7 > 0 if masked else None
    result = pixclust.binarize(layout(gray), mask=mask)
    applied = result.model.apply(gray, mask=mask)
    expected = np.where(True if mask is None else mask, gray > result.threshold, 255)
    np.testing.assert_array_equal(np.asarray(result.labels), expected)
    np.testing.assert_array_equal(applied.labels, expected)
    assert result.counts.tolist() == applied.counts.tolist()
    assert result.inertia == pytest.approx(applied.inertia, rel=1e-5)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4"])
@pytest.mark.parametrize("offset", [0, -300])
def test_binned_floats_get_the_exact_threshold_in_any_layout(dtype, offset):
    rng = np.random.default_rng(0)
    gray = rng.normal(np.where(rng.random((200, 200)) < 0.3, 10, 60) + offset, 12).astype(dtype)
    gray[:5] = np.nan
    result, exact = pixclust.binarize(gray), pixclust.binarize(gray, exact=True)
    assert result.threshold == pytest.approx(exact.threshold, abs=0.25 if dtype == "f2" else 0.15)
    assert result.inertia == pytest.approx(exact.inertia, rel=1e-4 if dtype == "f2" else 1e-5)
    np.testing.assert_array_equal(result.labels, np.where(np.isnan(gray), 255, gray > result.threshold))
    assert pixclust.binarize(da.from_array(gray, 70)).threshold == result.threshold
