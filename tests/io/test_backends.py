"""Every operation on a raster gives what NumPy gives, whichever back end holds it."""

import numpy as np
import pytest

from pixclust.image import rasters
from pixclust.image.image import whole

PIXELS = np.random.default_rng(0).integers(1, 200, (3, 20, 30, 4), dtype=np.uint8)


@pytest.fixture(params=["array", "windowed", "dask"])
def held(request):
    if request.param == "dask":
        da = pytest.importorskip("dask.array")
        return lambda array: da.from_array(array, (2, 7, 11, 3)[: array.ndim])
    if request.param == "windowed":
        return lambda array: rasters.Lazy(array.shape, array.dtype, (1, 8, 8), array.__getitem__)
    return np.asarray


def test_operations_equal_numpy(held):
    raster, gray, window = held(PIXELS), PIXELS[..., 0], np.s_[1:3, 2:15, 5:29]
    for result, expected, n_axes in [
        (rasters.mapped(raster, 3, lambda pixels: pixels.max(axis=-1)), PIXELS.max(axis=-1), 3),
        (rasters.mapped(held(gray), 3, lambda values: values[..., None]), PIXELS[..., :1], 3),
        (rasters.mapped(raster, 3, np.minimum, held(PIXELS[::-1])), np.minimum(PIXELS, PIXELS[::-1]), 3),
        (rasters.on_whole(held(gray), np.flip), np.flip(gray), 3),
        (rasters.take_channels(raster, [3, 0]), PIXELS[..., [3, 0]], 3),
        (rasters.take_plane(raster, 2, 3), PIXELS[2], 2),
        (rasters.cropped(raster, window), PIXELS[window], 3),
        (rasters.concatenated([raster, held(PIXELS[..., :1])]), PIXELS[..., [0, 1, 2, 3, 0]], 3),
    ]:
        np.testing.assert_array_equal(rasters.load(result, n_axes), expected, strict=True)
        np.testing.assert_array_equal(rasters.for_user(result, n_axes), expected)


def test_any_window_looks_only_where_it_is_told(held):
    pixels = PIXELS.copy()
    pixels[2, 19, 29] = 0
    found = [
        rasters.any_window(held(pixels), [window], lambda values: values == 0)
        for window in (whole((3, 20, 30)), whole((3, 20, 29)))
    ]
    assert found == [True, False]
