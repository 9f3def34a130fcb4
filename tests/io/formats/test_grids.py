import http.server
import threading

import numpy as np
import pytest

import pixclust
from pixclust.errors import FileError

rasterio = pytest.importorskip("rasterio")
copy = pytest.importorskip("rasterio.shutil").copy

VALUES = np.arange(120, dtype=np.float32).reshape(2, 6, 10)
GRID = rasterio.Affine(30, 0, 500_000, 0, -30, 5_000_000)


def converted(path, driver, values):
    place = {"crs": "EPSG:32633", "transform": GRID, "nodata": 7}
    with rasterio.open("", "w+", "MEM", 10, 6, len(values), dtype=values.dtype, **place) as file:
        file.write(values)
        copy(file, path, driver=driver)
    return path


@pytest.mark.parametrize(
    ("name", "driver"), [("a.asc", "AAIGrid"), ("a.sdat", "SAGA"), ("a: b.nc", "netCDF"), ("a.rst", "RST")]
)
def test_a_grid_keeps_its_values_and_place(tmp_path, name, driver, either_size):
    image = pixclust.read(converted(tmp_path / name, driver, VALUES[:1]))
    assert np.array_equal(image, VALUES[0])
    assert (image.place.transform, image.place.crs.to_epsg(), image.nodata) == (GRID, 32633, (7,))


def test_variables_are_bands(tmp_path, either_size):
    path = converted(tmp_path / "a: b.nc", "netCDF", VALUES)
    image = pixclust.read(path)
    assert np.array_equal(image, np.moveaxis(VALUES, 0, -1))
    assert (image.band_names, image.name) == (("Band1", "Band2"), str(path))
    assert np.array_equal(pixclust.read(path, page=2), VALUES[1])


def test_positions_are_no_bands_and_degrees_are_on_the_earth(tmp_path):
    with pytest.importorskip("scipy.io").netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, length in {"time": 2, "lat": 6, "lon": 10, "ends": 2}.items():
            file.createDimension(name, length)
        for name, unit, length in (("lat", "degrees_north", 6), ("lon", "degrees_east", 10)):
            axis = file.createVariable(name, "d", [name])
            axis[:], axis.units, axis.bounds = np.arange(length) + 0.5, unit, f"{name}_bounds"
            file.createVariable(f"{name}_bounds", "d", [name, "ends"])[:] = 0
        file.createVariable("rain", "f", ["time", "lat", "lon"])[:] = VALUES
        file.createVariable("height", "h", ["lat", "lon"])[:] = VALUES[0]
    image = pixclust.read(tmp_path / "a.nc")
    assert dict(zip(image.band_names, np.asarray(image)[-1, 1], strict=True)) == {
        "rain_1": 1,
        "rain_2": 61,
        "height": 1,
    }
    assert (image.place.crs.to_epsg(), image.place.transform[:6]) == (4326, (1, 0, 0, 0, -1, 6))


def test_a_file_that_names_a_server_is_not_followed(tmp_path):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a"
        texts = {
            "a.xml": f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>",
            "b.xml": f"<WCS_GDAL><ServiceURL>{url}</ServiceURL><CoverageName>a</CoverageName></WCS_GDAL>",
            "c.txt": f'<!-- a --><VRTDataset rasterXSize="1" rasterYSize="1"><VRTRasterBand><SimpleSource>'
            f"<SourceFilename>/vsicurl/{url}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>",
        }
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(FileError, match="not an image"):
                pixclust.read(tmp_path / name)
        server.shutdown()
    assert asked == []


def test_a_variable_with_no_place_keeps_its_rows_and_a_short_file_is_refused(tmp_path):
    path, values = tmp_path / "a.nc", np.arange(6000, dtype=np.float32).reshape(60, 100)
    with pytest.importorskip("scipy.io").netcdf_file(path, "w") as file:
        file.createDimension("row", 60)
        file.createDimension("column", 100)
        file.createVariable("a", "f", ["row", "column"])[:] = values
    assert np.array_equal(pixclust.read(path), values)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(FileError, match="cut off"):
        pixclust.read(path)
