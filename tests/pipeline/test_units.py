"""Bands in different units, and values of extreme size."""

import numpy as np
import pytest
import tifffile

import pixclust
from pixclust import PixclustWarning, segment

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], 24)[:, None] * np.ones(64, int)
NOISE = RNG.normal(0, 1, (2, *TRUTH.shape))
INDEX = np.dstack([(TRUTH > 0) * 0.6 + 0.02 * NOISE[0], 500 + 100 * NOISE[1]]).astype(np.float32)
COUNTS = 1000 * (TRUTH + 1) + 30 * NOISE[1]


@pytest.mark.parametrize("job", [lambda a: segment(a, 2), segment, pixclust.regions])
def test_an_index_has_its_say_beside_elevation(job):
    with pytest.warns(PixclustWarning, match="orders of magnitude"):
        labels = job(INDEX).labels
    assert np.mean((labels == labels[0, 0]) == (TRUTH == 0)) > 0.99


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        ([COUNTS, NOISE[0]], {}),
        ([COUNTS, 0 * COUNTS], {}),
        ([COUNTS.round(), TRUTH * 4.0], {}),
        ([COUNTS / 4000, COUNTS / 4e6], {}),
        ([COUNTS / 3**band for band in range(8)], {}),
        ([INDEX], {"method": pixclust.KMeans(tol=0.1)}),
        ([INDEX], {"method": pixclust.MeanShift(bandwidth=100), "k": "auto"}),
        ([INDEX], {"k": pixclust.XMeans(floor=50)}),
    ],
)
def test_dim_bands_spectra_and_given_lengths_stay_raw(bands, options):
    assert segment(np.dstack(bands), **{"k": 3} | options, channel_axis=-1).model.space.name == "raw"


def test_an_index_has_its_say_beside_kelvins():
    kelvins = 290 + 2.5 * NOISE[1]
    with pytest.warns(PixclustWarning, match="orders of magnitude"):
        labels = segment(np.dstack([INDEX[..., 0], kelvins]), 2, channel_axis=-1).labels
    assert np.mean((labels == labels[0, 0]) == (TRUTH == 0)) > 0.99


def test_a_microscopes_ratio_is_rescaled_beside_counts_but_a_dim_channel_is_not(tmp_path):
    def space(bright):
        planes = np.stack([INDEX[..., 0], bright])
        tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "CYX"})
        return segment(tmp_path / "a.tif", 2).model.space.name

    with pytest.warns(PixclustWarning, match="orders of magnitude"):
        assert space(INDEX[..., 1].round()) == "standard"
    assert space(INDEX[..., 1]) == "raw"


LEVELS = 50 * TRUTH + RNG.integers(0, 4, TRUTH.shape)
EXTREMES = {
    "1e200": LEVELS * 1e200,
    "-1e300": (LEVELS - 200) * 1e300,
    "1e100": LEVELS * 1e100,
    "1e-100": LEVELS * 1e-100,
    "1e-200": LEVELS * 1e-200,
    "1e-315": LEVELS * 1e-315,
    "int64": LEVELS + 2**60 + 77,
    "uint64": LEVELS.astype(np.uint64) + np.uint64(2**64 - 999),
}


@pytest.mark.parametrize("values", EXTREMES.values(), ids=EXTREMES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": "xmeans"},
        {"method": "meanshift"},
        {"k": 3},
        {"k": 3, "method": "gmm"},
        {"k": 3, "method": "fcm", "exact": True},
        {"k": 3, "space": "standard"},
    ],
    ids=str,
)
def test_extreme_values_get_their_classes_and_a_model(values, options, tmp_path):
    result = segment(values, **options)
    assert np.array_equal(result.labels, TRUTH)
    np.testing.assert_allclose(result.centers[:, 0], [values[n == TRUTH].mean() for n in range(3)], rtol=0.01)
    result.model.save(tmp_path / "model.json")
    assert np.array_equal(pixclust.load_model(tmp_path / "model.json").apply(values).labels, TRUTH)


@pytest.mark.parametrize("values", EXTREMES.values(), ids=EXTREMES)
def test_extreme_values_get_their_regions(values):
    assert np.array_equal(pixclust.regions(values).labels, TRUTH)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_lengths_and_starts_are_given_in_the_values_own_units(unit):
    for method in (pixclust.MeanShift(bandwidth=20 * unit), pixclust.KMeans([[0], [40 * unit], [90 * unit]])):
        assert np.array_equal(segment(LEVELS * unit, method=method).labels, TRUTH)
