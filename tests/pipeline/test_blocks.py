from dataclasses import replace

import numpy as np
import pytest

import pixclust
from pixclust.image.blocks import grouped, ungrouped
from pixclust.image.image import Image, extent
from pixclust.image.scene import Scene, Validity
from pixclust.runtime.threads import using_threads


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


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_bands", [1, 3, 9])
@pytest.mark.parametrize(
    ("dtype", "nodata"), [("f4", 0), ("f4", 9999), ("i2", -9999), ("i2", 0), ("i2", 100)]
)
def test_labeling_leaves_out_nodata_and_ignored_pixels_and_no_others(dtype, nodata, n_bands, order):
    rng = np.random.default_rng(0)
    pixels = rng.integers(20, 90, (30, 41, n_bands)).astype(dtype, order=order)
    for value in (nodata, nodata + 1, nodata - 1, 7):
        pixels[rng.integers(30, size=4), rng.integers(41, size=4), rng.integers(n_bands, size=4)] = value
    pixels[rng.integers(30, size=3), rng.integers(41, size=3)] = 7
    mask = rng.random((30, 41)) < 0.99
    image = replace(pixclust.read(pixels, channel_axis=-1), nodata=(nodata,) * n_bands)
    found = pixclust.segment(image, 2, space="raw", mask=mask, ignore=7)
    counts = mask & (pixels != nodata).all(axis=2) & (pixels != 7).any(axis=2)
    assert np.array_equal(found.labels != found.nodata, counts)


@pytest.mark.parametrize("threads", [2, 3])
@pytest.mark.parametrize("shape", [(145, 145, 200), (513, 768, 3), (1, 900_001, 3)])
def test_threads_get_equal_parts(shape, threads):
    with using_threads(threads):
        windows = Scene.of(Image(np.empty(shape, np.uint16))).windows()
    sizes = [np.prod(extent(window)) for window in windows]
    assert sum(sizes) == shape[0] * shape[1]
    assert len(sizes) % threads == 0 and min(sizes) > 0.9 * max(sizes)
