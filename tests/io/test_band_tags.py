import numpy as np
import pytest

from pixclust.errors import DataError
from pixclust.io.reading import read

rasterio = pytest.importorskip("rasterio")

PLANES = np.random.default_rng(0).integers(1, 200, (3, 8, 9)).astype(np.uint16)
NAMES = ("B2", "B3", "B4")


def scene(path, planes=PLANES, names=NAMES, scales=(1, 2, 4), offsets=(0, -1, 5), **options):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(path, "w", count=3, height=8, width=9, dtype="uint16", **place, **options) as file:
        file.write(planes)
        file.descriptions, file.scales, file.offsets = names, scales, offsets
    return path


def tags(image):
    return image.band_names, image.calibration


def test_a_geotiff_and_a_stack_of_bands(tmp_path):
    path = scene(tmp_path / "a.tif")
    plain = scene(tmp_path / "b.tif", names=("",) * 3, scales=(1,) * 3, offsets=(0,) * 3)
    assert tags(read(path)) == (NAMES, ((1, 0), (2, -1), (4, 5)))
    assert tags(read(plain)) == (None, None)
    assert tags(read([plain, path], stack="bands", bands=[1, 6])) == (("", "B4"), ((1, 0), (4, 5)))
    with pytest.raises(DataError, match="has none"):
        read([plain, path], stack="frames")


def test_an_envi_header(tmp_path):
    PLANES.tofile(tmp_path / "a.img")
    (tmp_path / "a.hdr").write_text(
        "ENVI\nsamples = 9\nlines = 8\nbands = 3\ndata type = 12\ninterleave = bsq\nbyte order = 0\n"
        "band names = {B2, B3, B4}\nwavelength = {490, 560, 665}\nwavelength units = nm\n"
        "data gain values = {1, 2, 4}\ndata offset values = {0, -1, 5}\n"
    )
    assert tags(read(tmp_path / "a.hdr")) == (NAMES, ((1, 0), (2, -1), (4, 5)))


def test_frames_are_matched_by_name_and_meaning(tmp_path):
    first = scene(tmp_path / "a.tif", nodata=PLANES[0, 0, 0])
    turned = scene(
        tmp_path / "b.tif", PLANES[::-1], NAMES[::-1], (4, 2, 1), (5, -1, 0), nodata=PLANES[0, 0, 0]
    )
    series = read([first, turned], stack="frames")
    np.testing.assert_array_equal(series, [read(first)] * 2)
    assert tags(series) == tags(read(first))

    shifted = scene(tmp_path / "c.tif", PLANES + 300, offsets=(-300, -601, -1195), nodata=PLANES[0, 0, 0])
    series = read([first, shifted], stack="frames")
    meant = np.moveaxis(PLANES, 0, -1) * (1, 2, 4) + (0, -1, 5)
    np.testing.assert_array_equal(
        series, [np.where(read(first).data == PLANES[0, 0, 0], np.nan, meant), meant]
    )
    assert tags(series) == (NAMES, None)
    with pytest.raises(DataError, match="B3, B4, B8"):
        read([first, scene(tmp_path / "d.tif", names=("B3", "B4", "B8"))], stack="z")


@pytest.mark.filterwarnings("ignore:.* differ across bands")
def test_a_data_array_follows_selection_and_scaling(tmp_path):
    rioxarray = pytest.importorskip("rioxarray")
    path = scene(tmp_path / "a.tif")
    with rioxarray.open_rasterio(path) as array:
        assert tags(read(array)) == tags(read(path))
        assert tags(read(array.sel(band=[3, 2, 1]))) == tags(read(path, bands=[3, 2, 1]))
        assert tags(read(array.sel(band=3))) == (("B4",), ((4, 5),))
        assert read(array.assign_coords(band=["b", "g", "r"])).band_names == ("b", "g", "r")
        assert read((array * 0.01).assign_attrs(array.attrs)).calibration is None
        assert read(array.astype(float)).calibration == read(path).calibration
    with rioxarray.open_rasterio(path, mask_and_scale=True) as array:
        assert tags(read(array)) == (NAMES, None)
