"""What lies beside a file or behind a DataArray, compared with what GDAL makes of it."""

import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.image.places import ground_of

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore::PendingDeprecationWarning"
)

PLANES = np.random.default_rng(0).integers(30, 200, (3, 24, 40), dtype=np.uint8)
PLANES[:, :8] = PLANES[0, 20] = 0
MASK = np.tri(24, 40, dtype=np.uint8)[None] * 255
GRID = rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)
ON_MAP = {"crs": "EPSG:32633", "transform": GRID}
ONE = [1.0] + [0.0] * 19
RPCS = rasterio.rpc.RPC(
    0, 500, 50, 1, ONE, ONE[-2:] + ONE[:-2], 12, 12, 10, 1, ONE, ONE[-1:] + ONE[:-1], 20, 20
)


def write(path, planes=PLANES, tags=None, **options):
    layout = {"count": len(planes), "height": 24, "width": 40, "dtype": "uint8"}
    with rasterio.open(path, "w", driver="GTiff", **layout, **options) as file:
        file.write(planes)
        file.update_tags(**tags or {})
    return path


def picture(path, orientation=None):
    exif = PIL.Image.Exif()
    exif[274] = orientation or 1
    PIL.Image.fromarray(np.moveaxis(PLANES, 0, -1)).save(path, **{"exif": exif} if orientation else {})
    return path


def write_mask(path):
    write(f"{path}.msk", MASK, {f"INTERNAL_MASK_FLAGS_{band}": 2 for band in (1, 2, 3)})


def write_nodata(path, values):
    bands = (
        f'<PAMRasterBand band="{band}"><NoDataValue>{value}</NoDataValue></PAMRasterBand>'
        for band, value in enumerate(values, 1)
    )
    path.with_name(f"{path.name}.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")


def counted(source):
    return np.asarray(pixclust.segment(source, k=2).labels) < 2


def gdal_valid(path):
    with rasterio.open(path) as file:
        return file.read_masks().all(axis=0)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp", "gif", "tif", "ppm", "tga"])
def test_a_mask_beside_a_picture(tmp_path, suffix):
    write_mask(path := picture(tmp_path / f"a.{suffix}"))
    np.testing.assert_array_equal(counted(path), gdal_valid(path))
    assert not gdal_valid(path).all()


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_nodata_beside_a_picture(tmp_path, suffix, either_size):
    write_nodata(path := picture(tmp_path / f"a.{suffix}"), (0, 50, 60))
    np.testing.assert_array_equal(counted(path), gdal_valid(path))
    assert not gdal_valid(path).all()


@pytest.mark.parametrize("nodata", [None, 0])
def test_nodata_values_must_match_in_all_bands(tmp_path, nodata, either_size):
    path = write(tmp_path / "a.tif", tags={"NODATA_VALUES": "0 0 0"}, nodata=nodata, **ON_MAP)
    np.testing.assert_array_equal(counted(path), gdal_valid(path))
    assert gdal_valid(path).sum() == 16 * 40


@pytest.mark.parametrize("option", ["RPB", "RPCTXT"])
def test_a_sensor_model_beside_a_tiff(tmp_path, option):
    path = write(tmp_path / "a.tif", rpcs=RPCS, PROFILE="BASELINE", **{option: "YES"})
    (tmp_path / "a.tif.aux.xml").unlink(missing_ok=True)
    pixclust.segment(path, k=2, ignore=0).save(tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert file.rpcs.line_num_coeff == RPCS.line_num_coeff


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_map_lies_as_it_is_stored(tmp_path, suffix, orientation):
    path = picture(tmp_path / f"a.{suffix}", orientation)
    write_mask(path)
    shown = pixclust.read(path)
    assert shown.valid.shape == shown.shape == ((40, 24) if orientation > 4 else (24, 40))
    path.with_suffix(".wld").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    if suffix == "webp":  # GDAL reads no world file beside one.
        notes = "<PAMDataset><GeoTransform>5e5, 10, 0, 4e6, 0, -10</GeoTransform></PAMDataset>"
        (tmp_path / "a.webp.aux.xml").write_text(notes)
    image = pixclust.read(path)
    np.testing.assert_array_equal(image, PIL.Image.open(path))
    np.testing.assert_array_equal(image.valid, MASK[0] > 0)
    assert image.place.transform == GRID
    assert sorted(shown.data[shown.valid].flat) == sorted(image.data[image.valid].flat)


def test_a_plain_picture_needs_no_gdal(tmp_path):
    path = picture(tmp_path / "a.jpg")
    (tmp_path / "a.jpg.aux.xml").write_text("<PAMDataset><Histograms/></PAMDataset>")
    code = "import sys, pixclust; pixclust.read(sys.argv[1]); sys.exit('rasterio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == 0


@pytest.mark.parametrize("chunks", [None, 16])
def test_rioxarray_keeps_masks_and_the_nodata_of_each_band(tmp_path, chunks):
    rioxarray = pytest.importorskip("rioxarray")
    write_nodata(tagged := write(tmp_path / "a.tif", **ON_MAP), (0, 50, 60))
    write_mask(masked := write(tmp_path / "b.tif", **ON_MAP))
    for path in (tagged, masked):
        with rioxarray.open_rasterio(path, chunks=chunks) as array:
            np.testing.assert_array_equal(counted(array), gdal_valid(path))
            part = array.isel(band=[2, 0, 1], y=slice(None, 3, -1), x=slice(5, 30, 2))
            np.testing.assert_array_equal(counted(part), gdal_valid(path)[:3:-1, 5:30:2])


def test_rioxarray_keeps_control_points_and_sensor_models(tmp_path):
    rioxarray = pytest.importorskip("rioxarray")
    corners = [(row, col, 10 + col / 400, 50 - row / 400) for row in (0, 24) for col in (0, 40)]
    points = [rasterio.control.GroundControlPoint(*corner, 0) for corner in corners]
    with rioxarray.open_rasterio(write(tmp_path / "a.tif", gcps=points, crs="EPSG:4326")) as array:
        pixclust.segment(array, k=2, ignore=0).save(tmp_path / "out.tif")
        with pytest.warns(pixclust.PixclustWarning, match="control points"):
            assert ground_of(pixclust.read(array[:, 5:])) is None
    with rasterio.open(tmp_path / "out.tif") as file:
        assert [(point.row, point.col, point.x, point.y) for point in file.gcps[0]] == corners
        assert file.gcps[1] == "EPSG:4326"
    with rioxarray.open_rasterio(write(tmp_path / "b.tif", rpcs=RPCS)) as array:
        ground = ground_of(pixclust.read(array[:, 5:, 2:]))
    assert (ground.transform, ground.rpcs.line_off, ground.rpcs.samp_off) == (None, 7, 18)


@pytest.mark.parametrize("angle", [0, 20])
@pytest.mark.parametrize("height", [1, 6])
def test_a_slice_of_any_grid_stays_in_place(tmp_path, angle, height):
    rioxarray = pytest.importorskip("rioxarray")
    grid = GRID * rasterio.Affine.rotation(angle)
    with rioxarray.open_rasterio(write(tmp_path / "a.tif", crs="EPSG:32633", transform=grid)) as array:
        found = ground_of(pixclust.read(array[:, 9 : 9 + height, 20:])).transform
    assert found.almost_equals(grid * rasterio.Affine.translation(20, 9))
