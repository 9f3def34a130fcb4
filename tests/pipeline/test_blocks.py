from dataclasses import replace

import numpy as np
import pytest

import pixclust
from pixclust.image.blocks import grouped, ungrouped
from pixclust.image.scene import Validity


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_interleaved_bands_are_parted_whatever_their_number(dtype):
    rng = np.random.default_rng(0)
    for n_bands, size in [(5, 1700), (8, 1088), (17, 513), (200, 64), (200, 129)]:
        rows = rng.integers(0, 256, (size, n_bands)).astype(dtype)
        groups = grouped(rows)
        assert np.array_equal(ungrouped(groups, size), rows)
        assert np.array_equal(groups[-1, :, -1], rows[-1])


@pytest.mark.parametrize("n_bands", [1, 3, 9])
@pytest.mark.parametrize("gap", [np.nan, np.inf, -3.4e38, -9999])
def test_one_gap_is_found_wherever_it_lies(n_bands, gap):
    clean = np.random.default_rng(0).random((1, 150, n_bands), np.float32)
    validity = Validity.of(replace(pixclust.read(clean, channel_axis=-1), nodata=(-9999,) * n_bands))
    assert validity.block(clean)[1].all()
    for place in (0, 63, 64, clean.size - 1):
        pixels = clean.copy()
        pixels.flat[place] = gap
        assert np.flatnonzero(validity.block(pixels)[1] == 0).tolist() == [place // n_bands]
