"""A map of classes keeps its class numbers when it is quantized."""

import numpy as np
import PIL.Image
import pytest
import rasterio

import pixclust

CLASSES = np.array([0, 11, 21, 42, 90], np.uint8).repeat(60).reshape(15, 20)
COLORS = {0: (0, 0, 0), 11: (70, 107, 159), 21: (222, 197, 197), 42: (28, 95, 44), 90: (28, 95, 44)}


@pytest.mark.parametrize("nodata", [None, 0, 42])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_map_keeps_its_indices(tmp_path, nodata, dtype):
    grid = {"crs": "EPSG:32630", "transform": rasterio.Affine(10, 0, 5, 0, -10, 5), "nodata": nodata}
    with rasterio.open(tmp_path / "a.tif", "w", width=20, height=15, count=1, dtype=dtype, **grid) as file:
        file.write(CLASSES, 1)
        file.write_colormap(1, COLORS)
    pixclust.quantize(tmp_path / "a.tif").save(tmp_path / "a.png")
    with PIL.Image.open(tmp_path / "a.png") as saved:
        np.testing.assert_array_equal(saved, CLASSES)
        shown = np.asarray(saved.convert("RGBA"))
    np.testing.assert_array_equal(shown[..., 3] == 0, nodata == CLASSES)
    assert tuple(shown[-1, -1, :3]) == COLORS[90]
