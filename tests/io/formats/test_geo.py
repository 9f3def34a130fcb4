import io
import pickle
import sys
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from pixclust.errors import DataError, FileError, MissingExtraError, PixclustWarning
from pixclust.image.places import pixel_area
from pixclust.image.rasters import Lazy, load
from pixclust.io.formats.gdal import maps as geo
from pixclust.io.masks import read_mask
from pixclust.io.reading import read
from pixclust.io.writing import default_suffix, write_bands, write_labels, write_picture

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.usefixtures("either_size")


def noise(*shape, dtype=np.uint16, top=200):
    return np.random.default_rng(0).integers(1, top, shape).astype(dtype)


def grid(size=10, left=500_000):
    return rasterio.Affine(size, 0, left, 0, -size, 4_000_000)


@pytest.fixture
def scene(tmp_path):
    def write(planes, name="scene.tif", mask=None, **options):
        count, height, width = planes.shape
        profile = {
            "driver": "GTiff",
            "crs": "EPSG:32633",
            "transform": grid(),
            "dtype": planes.dtype,
            **options,
        }
        with rasterio.open(tmp_path / name, "w", count=count, height=height, width=width, **profile) as file:
            file.write(planes)
            if mask is not None:
                file.write_mask(mask)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}),
        ("a.tif", {"driver": "COG"}),
        ("a.img", {"driver": "ENVI"}),
        ("a.jp2", {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}),
    ],
)
def test_formats_give_their_bands_and_place(scene, either_size, name, options):
    planes = noise(5, 40, 50)
    image = pickle.loads(pickle.dumps(read(scene(planes, name, **options), bands=[5, 1])))
    assert isinstance(image.data, np.ndarray) != either_size
    np.testing.assert_array_equal(
        image.data[slice(3, 40), slice(17, 30)], np.dstack(planes[[4, 0], 3:, 17:30])
    )
    assert image.place.transform == grid() and image.place.crs.to_epsg() == 32633
    assert pixel_area(image) == (100, "m^2") and not image.picture


def test_a_geotiff_through_a_pipe(scene):
    planes = noise(2, 9, 9)
    np.testing.assert_array_equal(read(scene(planes).read_bytes()), np.dstack(planes))


def test_a_vrt_with_nodata_and_types_that_differ_by_band(scene, tmp_path):
    planes = noise(2, 8, 8)
    scene(planes)
    band = (
        '<VRTRasterBand dataType="{}" band="{n}"><NoDataValue>{}</NoDataValue><SimpleSource><SourceFilename '
        'relativeToVRT="1">scene.tif</SourceFilename><SourceBand>{n}</SourceBand></SimpleSource></VRTRasterBand>'
    )
    bands = band.format("Byte", 7, n=1) + band.format("Float32", -3.40282e38, n=2)
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="8" rasterYSize="8">{bands}</VRTDataset>')
    image = read(tmp_path / "a.vrt")
    np.testing.assert_array_equal(image, np.dstack(planes))
    assert image.nodata == pytest.approx((7, -3.40282e38), rel=1e-5) and image.place is None


def test_envi_bad_bands_are_dropped_unless_chosen(scene):
    path = scene(noise(4, 8, 8), "cube.dat", driver="ENVI")
    header = path.with_suffix(".hdr")
    header.write_text(header.read_text() + "bbl = {1, 0,\n 0.0, 1}\n")
    path.with_suffix(".dat.aux.xml").unlink(missing_ok=True)
    with pytest.warns(PixclustWarning, match="bands 2-3"):
        assert read(header).band_numbers == (1, 4)
    assert read(path, bands=[2]).band_numbers == (2,)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FileError, match="cut off"):
        read(path)


def test_an_empty_band_is_dropped_and_a_healthy_file_is_only_probed(scene, either_size, monkeypatch):
    monkeypatch.setattr(geo, "_LEAST_READ_BYTES", 0)
    planes = noise(3, 700, 600)
    planes[:, :50] = 0
    asked, fetch = [], geo.GdalRaster.__getitem__
    monkeypatch.setattr(
        geo.GdalRaster, "__getitem__", lambda self, part: asked.append(part) or fetch(self, part)
    )
    assert read(scene(planes, nodata=0)).n_bands == 3
    assert len(asked) == 1 or not either_size
    planes[1] = 0
    with pytest.warns(PixclustWarning, match="left out band 2"):
        image = read(scene(planes, nodata=0))
    assert image.band_numbers == (1, 3) and image.nodata == (0, 0)


def test_mask_bands_alpha_and_infrared_tagged_as_alpha(scene):
    planes = noise(4, 20, 20, dtype=np.uint8)
    with pytest.warns(PixclustWarning, match="alpha=True"):
        assert read(scene(planes)).n_bands == 4
    assert read(scene(planes), alpha=True).picture
    planes[3] = 255 * (planes[3] > 150)
    assert read(scene(planes)).alpha and read(scene(planes)).picture
    np.testing.assert_array_equal(load(read(scene(planes[:2], mask=planes[3])).valid, 2), planes[3] > 0)


def test_a_damaged_tile_is_one_line(scene, capfd):
    path = scene(noise(1, 64, 64), tiled=True, blockxsize=16, blockysize=16, compress="deflate")
    content = bytearray(path.read_bytes())
    content[2000:2600] = bytes(600)
    path.write_bytes(content)
    with pytest.raises(FileError, match=r"^\S+scene.tif is cut off or damaged .*\.$"):
        np.asarray(read(path))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("endianness", ["little", "big"])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("tiled", [True, False])
def test_uncompressed_pixels_are_read_exactly_or_not_at_all(scene, tiled, interleave, endianness):
    planes = noise(5, 48, 80, top=60_000)
    layout = {"blockxsize": 16, "blockysize": 16, "interleave": interleave, "endianness": endianness}
    planes[:, :16] = 0  # A sparse file stores nothing for these rows.
    path = scene(planes, tiled=tiled, sparse_ok=True, **layout)
    np.testing.assert_array_equal(read(path), np.moveaxis(planes, 0, -1))
    np.testing.assert_array_equal(read(path, bands=[4, 2]), np.dstack([planes[3], planes[1]]))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(FileError, match="cut off"):
        np.asarray(read(path))


def test_without_rasterio_a_map_says_what_to_install(scene, monkeypatch):
    path = scene(noise(1, 4, 4))
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(MissingExtraError, match=r"\[geo\]"):
        read(path)


def test_bands_are_stacked_on_the_finest_grid(scene):
    fine, coarse = noise(1, 12, 18), noise(1, 4, 6, dtype=np.uint8)
    paths = [scene(coarse, "b1.tif", transform=grid(30), nodata=0), scene(fine, "b2.tif")]
    image = pickle.loads(pickle.dumps(read(paths, stack="bands")))
    expected = np.dstack([coarse[0].repeat(3, 0).repeat(3, 1), fine[0]])
    np.testing.assert_array_equal(image.data[slice(1, 12), slice(4, 17)], expected[1:, 4:17])
    assert image.place.transform == grid() and image.nodata == (0, None)


def test_landsats_panchromatic_band_covers_the_same_ground(scene):
    pan = scene(noise(1, 7, 7), "b8.tif", transform=rasterio.Affine(15, 0, 500_007.5, 0, -15, 3_999_992.5))
    assert read([scene(noise(1, 4, 4), transform=grid(30)), pan], stack="bands").shape == (7, 7)


@pytest.mark.parametrize("elsewhere", [{"transform": grid(left=500_005)}, {"crs": "EPSG:32634"}])
def test_other_ground_is_refused(scene, elsewhere):
    here, there = scene(noise(1, 8, 8)), scene(noise(1, 8, 8), "other.tif", **elsewhere)
    for stack in ("bands", "frames"):
        with pytest.raises(DataError, match="different ground"):
            read([here, there], stack=stack)
    with pytest.raises(DataError, match="different ground"):
        read_mask(there, read(here))


def test_a_coarse_cloud_mask_leaves_out_its_codes_and_its_nodata(scene):
    codes = noise(1, 5, 5, dtype=np.uint8, top=11) - 1
    path = scene(codes, "scl.tif", transform=grid(20), nodata=0)
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {code: (9 * code, 0, 0, 255) for code in range(10)})
    mask = read_mask(path, read(scene(noise(2, 10, 10))), values=[3, 8])
    np.testing.assert_array_equal(load(mask, 2), ~np.isin(codes[0], [0, 3, 8]).repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(("dtype", "k"), [(np.uint8, 3), (np.uint16, 256)])
def test_labels_open_in_gdal_with_all_that_a_gis_needs(scene, tmp_path, dtype, k):
    image = read(scene(noise(1, 601, 530)))
    labels, colors, nodata = (
        noise(601, 530, dtype=dtype, top=k),
        noise(k, 3, dtype=np.uint8),
        np.iinfo(dtype).max,
    )
    labels[:9] = nodata
    names = ["forêt & <bois>", *map(str, range(1, k))]
    path = tmp_path / f"classes{default_suffix(image, 'labels')}"
    write_labels(path, labels, like=image, colors=colors, nodata=nodata, names=names)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(file.read(1), labels)
        assert (file.crs.to_epsg(), file.transform, file.nodata) == (32633, grid(), nodata)
        assert file.block_shapes == [(256, 256)] and file.compression.name == "deflate"
        assert file.colormap(1)[2] == (*colors[2], 255) and file.colormap(1)[nodata][3] == 0
        assert file.tags(1)["CLASS_0"] == names[0] and file.overviews(1) == [2, 4]
    with rasterio.open(path, overview_level=1) as file:
        np.testing.assert_array_equal(file.read(1), labels[::4, ::4])
    np.testing.assert_array_equal(np.asarray(read(path))[9:, :, :3], colors[labels[9:]])


def test_memberships_and_dates_become_bands(scene, tmp_path):
    source = scene(noise(1, 300, 20))
    values = noise(300, 20, 3, dtype=np.float32)
    write_bands(tmp_path / "m.tif", values, like=read(source), names=["a", "b", "c"])
    with rasterio.open(tmp_path / "m.tif") as file:
        np.testing.assert_array_equal(np.dstack(file.read()), values)
        assert file.descriptions == ("a", "b", "c") and np.isnan(file.nodata)
    labels, series = noise(2, 300, 20, dtype=np.uint8, top=3), read([source, source], stack="frames")
    write_labels(tmp_path / "s.tif", labels, like=series, colors=noise(3, 3, dtype=np.uint8), nodata=None)
    with rasterio.open(tmp_path / "s.tif") as file:
        np.testing.assert_array_equal(file.read(), labels)
        assert file.transform == grid()


def test_a_place_is_never_lost_silently(scene, tmp_path):
    labels = noise(4, 4, dtype=np.uint8, top=2)
    options = {"colors": noise(2, 3, dtype=np.uint8), "nodata": None}
    PIL.Image.fromarray(labels).save(tmp_path / "map.png")
    (tmp_path / "map.pgw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    image = read(tmp_path / "map.png")
    assert image.place.transform == grid()
    for target in (tmp_path / "a.npy", io.BytesIO()):
        with pytest.warns(PixclustWarning, match="map coordinates"):
            write_labels(target, labels, like=image, format="npy", **options)
    with pytest.warns(PixclustWarning, match="map coordinates"):
        write_labels(io.BytesIO(), labels, like=image, format="png", **options)

    points = [
        rasterio.control.GroundControlPoint(row, col, col + 9, row) for row, col in [(0, 0), (4, 0), (0, 4)]
    ]
    image = read(scene(labels[None], transform=None, gcps=points))
    for path in (tmp_path / "a.tif", tmp_path / "a.png"):
        write_labels(path, labels, like=image, **options)
        place = read(path).place
        assert [point.x for point in place.gcps] == [9, 9, 13] and place.crs.to_epsg() == 32633


def test_a_second_page_is_not_left_out_silently(scene):
    path = scene(noise(1, 4, 4))
    scene(noise(1, 6, 6), append_subdataset="YES", transform=grid(30))
    with pytest.warns(PixclustWarning, match="page="):
        assert read(path).shape == (4, 4)
    assert read(path, page=2).place.transform == grid(30)


@pytest.mark.filterwarnings("ignore:.*no geotransform")
def test_a_mask_band_counts_without_a_map_too(scene):
    planes = noise(1, 8, 8)
    image = read(scene(planes, mask=planes[0] > 99, crs=None, transform=None))
    np.testing.assert_array_equal(load(image.valid, 2), planes[0] > 99)


def test_float32_nodata_still_matches_in_a_wider_stack(scene):
    gap = scene(np.array([[[-3.4e38, 1]]], np.float32), "a.tif", nodata=-3.4e38)
    image = read([gap, scene(np.ones((1, 1, 2)))], stack="bands")
    assert np.asarray(image)[0, 0, 0] == image.nodata[0]


@pytest.mark.parametrize("suffix", ["png", "gif", "jpg", "webp"])
def test_a_picture_of_a_map_keeps_its_place(scene, tmp_path, suffix):
    degrees = rasterio.Affine(1 / 3, 0, 14.1, 0, -1 / 7, 47.3)
    image = read(scene(noise(3, 5, 6, dtype=np.uint8), crs="EPSG:4326", transform=degrees))
    write_picture(path := tmp_path / f"a.{suffix}", image.data, like=image)
    place = read(path).place
    assert (place.transform, place.crs.to_epsg()) == (degrees, 4326)


@pytest.mark.parametrize("suffix", ["tif", "png"])
def test_class_names_are_gdals_categories(scene, tmp_path, suffix):
    from rasterio.shutil import copy

    names, labels = ["forêt & <bois>", "water"], noise(4, 4, dtype=np.uint8, top=2)
    like, colors = read(scene(labels[None])), noise(2, 3, dtype=np.uint8)
    write_labels(path := tmp_path / f"a.{suffix}", labels, like=like, colors=colors, nodata=None, names=names)
    copy(path, tmp_path / "a.vrt", driver="VRT")
    assert [entry.text for entry in ElementTree.parse(tmp_path / "a.vrt").iter("Category")] == names


def test_sidecars_go_with_the_file_that_is_replaced_and_only_then(scene, tmp_path):
    path = scene(np.ones((1, 40, 40), np.uint8), "a.tif")
    with rasterio.Env(TIFF_USE_OVR=True, GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
        file.build_overviews([2])
        file.write_mask(False)
    (tmp_path / "a.tif.aux.xml").write_text(
        "<PAMDataset><GeoTransform>0,1,0,0,0,-1</GeoTransform></PAMDataset>"
    )
    labels = np.full((40, 40), 2, np.uint8)
    options = {"like": read(scene(labels[None])), "colors": noise(3, 3, dtype=np.uint8), "nodata": None}

    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert {"a.tif.ovr", "a.tif.msk"} < {file.name for file in before}
    with pytest.raises(ZeroDivisionError):
        write_labels(path, Lazy(labels.shape, labels.dtype, None, lambda _: 1 / 0), names="abc", **options)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before

    write_labels(path, labels, **options)
    with rasterio.open(path) as file:
        assert file.read(1, out_shape=(20, 20)).min() == 2 and file.read_masks(1).all()
        assert file.transform == grid() and len(file.files) == 1


def test_a_mask_whose_clear_sky_is_tagged_as_nodata_says_so(scene):
    clouds = noise(1, 8, 8, dtype=np.uint8, top=3) - 1
    like = read(scene(clouds))
    with pytest.raises(DataError, match=r"clouds.tif leaves out every pixel, as it tags 0 as nodata"):
        read_mask(scene(clouds, "clouds.tif", nodata=0), like, values=[1])
    assert not load(read_mask(scene(clouds | 1, "overcast.tif", nodata=0), like, values=[1]), 2).any()


def test_three_bands_of_a_scene_are_data_unless_colors_are_asked(scene):
    import pixclust

    planes = noise(7, 8, 8, dtype=np.uint8)
    image = read(scene(planes), bands=[3, 2, 1])
    assert not image.picture and pixclust.segment(image, 2).model.space.name == "raw"
    np.testing.assert_array_equal(pixclust.quantize(image).render(), np.dstack(planes[2::-1]))
    assert pixclust.palette(image, 2).colors.shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "nodata"), [("T30UYV_20230520T104629_B8A_20m.jp2", (0,)), ("B8A.jp2", None)]
)
def test_a_sentinel_band_has_nodata_0_without_saying_so(scene, name, nodata):
    assert read(scene(noise(1, 32, 32), name, driver="JP2OpenJPEG")).nodata == nodata


def test_a_cut_off_jpeg_2000_is_one_line(scene, capfd):
    path = scene(noise(1, 128, 128), "a.jp2", driver="JP2OpenJPEG", blockxsize=32, blockysize=32, quality=100)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(FileError, match="cut off"):
        np.asarray(read(path))
    assert capfd.readouterr().err == ""


def test_envi_headers_in_capitals_with_an_offset_or_missing(tmp_path):
    planes, path, header = noise(2, 3, 4, dtype=np.uint8), tmp_path / "A.IMG", tmp_path / "A.HDR"
    path.write_bytes(bytes(7) + planes.tobytes())
    with pytest.raises(FileError, match=r"need A\.hdr"):
        read(path)
    header.write_text(
        "ENVI\nsamples = 4\nlines = 3\nbands = 2\nheader offset = 7\ndata type = 1\ninterleave = bsq\n"
    )
    for name in (path, header):
        np.testing.assert_array_equal(read(name), np.dstack(planes))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(FileError, match="shorter"):
        read(path)


def test_the_files_of_bands_that_are_not_chosen_are_not_decoded(scene):
    planes = noise(4, 16, 16)
    paths = [
        scene(planes[:2], "a.tif"),
        scene(planes[2:3], "b.tif", compress="deflate"),
        scene(planes[3:], "c.tif"),
    ]
    paths[1].write_bytes(paths[1].read_bytes()[:-50])
    with pytest.raises(FileError):
        np.asarray(read(paths, stack="bands"))
    image = pickle.loads(pickle.dumps(read(paths, stack="bands", bands=[4, 2, 1])))
    np.testing.assert_array_equal(image, np.dstack(planes[[3, 1, 0]]))
