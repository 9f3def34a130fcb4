import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.warp import transform


class Field:
    """A map of three stripes, 30 columns each, and a way to draw shapes on it in pixels."""

    crs, grid = "EPSG:32633", rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)
    truth = np.tile(np.repeat([1, 2, 3], 30), (60, 1))

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "field.tif"
        means = np.array([[0, 0, 0], [900, 300, 500], [200, 700, 400], [500, 400, 1100]])
        bands = means[self.truth] + np.random.default_rng(0).normal(0, 30, (60, 90, 3))
        bands[:5] = 0
        place = {"crs": self.crs, "transform": self.grid, "nodata": 0}
        with rasterio.open(self.path, "w", "GTiff", 90, 60, 3, dtype="uint16", **place) as file:
            file.write(np.moveaxis(bands, -1, 0).astype(np.uint16))

    def shapes(self, geometries, name="shapes.gpkg", crs=crs, /, layer=None, **fields):
        def placed(points):
            return np.transpose(transform(self.crs, crs, *(points * (10, -10) + (5e5, 4e6)).T))

        columns = [
            np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()
        ]
        stored = shapely.to_wkb(shapely.transform(geometries, placed))
        pyogrio.raw.write(
            self.folder / name, stored, columns, list(fields), layer=layer, crs=crs, geometry_type="Unknown"
        )
        return self.folder / name


@pytest.fixture
def field(tmp_path):
    return Field(tmp_path)
