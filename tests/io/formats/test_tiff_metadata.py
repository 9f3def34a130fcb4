"""What a TIFF says about its pixels is read, and written back."""

import struct
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tifffile

import pixclust
from pixclust.errors import FileError, PixclustWarning
from pixclust.image.image import Calibration
from pixclust.io.reading import read

pytestmark = pytest.mark.usefixtures("either_size")

OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'


def counts(*shape):
    return np.random.default_rng(0).integers(1, 4000, shape, dtype=np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.tif"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tif"


def results(image, out):
    """Each kind of TIFF that can be saved of an image, read back."""
    result = pixclust.segment(image, 2)
    for save in (
        result.save,
        lambda target: result.save(target, render=True),
        result.save_memberships,
        pixclust.binarize(image).save,
    ):
        save(out)
        yield read(out)


def test_dpi_is_turned_upright_and_kept(path, out):
    tifffile.imwrite(path, counts(20, 30), resolution=(204, 98), extratags=[(274, "H", 1, 6)])
    assert {(image.dpi, image.spacing) for image in results(path, out)} == {((98, 204), None)}
    pixclust.binarize(path).save(out.with_suffix(".png"))
    with PIL.Image.open(out.with_suffix(".png")) as peer:
        assert peer.info["dpi"] == pytest.approx((98, 204), abs=0.02)


@pytest.mark.parametrize(
    ("resolution", "unit", "spacing"),
    [
        (20000, "CENTIMETER", 0.5),
        (50800, "INCH", 0.5),
        (100, "CENTIMETER", 100),
        (28.34, "CENTIMETER", None),
        (1, "CENTIMETER", None),
        (72, "INCH", None),
        (2400, "INCH", None),
        (20000, "NONE", None),
    ],
)
def test_only_a_calibration_is_a_pixel_size(path, resolution, unit, spacing):
    tifffile.imwrite(path, counts(20, 30), resolution=(resolution, resolution), resolutionunit=unit)
    assert read(path).spacing == (spacing and (spacing, spacing))


def test_pixel_size_gives_areas_and_is_kept(path, out):
    tifffile.imwrite(path, counts(20, 30), resolution=(20000, 40000), resolutionunit="CENTIMETER")
    assert sum(row["area"] for row in pixclust.segment(path, 2).table()) == pytest.approx(600 / 8)
    assert {(image.spacing, image.unit) for image in results(path, out)} == {((0.25, 0.5), "µm")}


@pytest.mark.parametrize(
    ("dialect", "metadata"),
    [
        ("imagej", {"finterval": 1.5, "tunit": "min"}),
        ("ome", {"TimeIncrement": 90_000, "TimeIncrementUnit": "ms"}),
    ],
)
def test_frame_interval_is_kept(path, out, dialect, metadata):
    tifffile.imwrite(path, counts(5, 20, 30), metadata={"axes": "TYX", **metadata}, **{dialect: True})
    assert {image.frame_interval for image in results(path, out)} == {90}


def test_imagej_has_a_unit_for_each_axis(path):
    metadata = {"axes": "ZYX", "unit": "nm", "yunit": "micron", "zunit": "\\u00B5m", "spacing": 0.5}
    tifffile.imwrite(path, counts(5, 6, 7), imagej=True, resolution=(0.01, 5), metadata=metadata)
    assert read(path).spacing == pytest.approx((500, 200, 100)) and read(path).unit == "nm"


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_an_inverting_table_does_not_change_measurements(path, dtype):
    values = counts(5, 6, 7).astype(dtype)
    tifffile.imwrite(path, values, imagej=True, photometric="miniswhite", metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(read(path), values)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
def test_only_rendered_values_keep_names_and_calibration(out, suffix):
    names, calibration = ("λ <&amp;>", "NIR"), (Calibration(1e-4, -0.1), Calibration(2, 0))
    image = replace(read(counts(20, 30, 2)), band_names=names, calibration=calibration)
    found = [(each.band_names, each.calibration) for each in results(image, out.with_suffix(suffix))]
    assert found == [(None, None), (names, calibration), (None, None), (None, None)]


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("crs", [None, "EPSG:32633"])
def test_gdal_agrees_on_names_and_calibration(path, out, crs):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": crs, "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)} if crs else {}
    expected = (1e-4, 2), (-0.1, 0), ("λ <&amp;>", "NIR")
    with rasterio.open(path, "w", "GTiff", 30, 20, 2, dtype="uint16", **place) as file:
        file.write(counts(2, 20, 30))
        file.scales, file.offsets, file.descriptions = expected
    pixclust.segment(path, 2).save(out, render=True)
    with rasterio.open(out) as file:
        assert (file.scales, file.offsets, file.descriptions) == expected


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_nodata_color_is_left_out_of_a_tiff_that_is_no_map(path):
    rasterio = pytest.importorskip("rasterio")
    values = counts(3, 20, 30)
    values[:, :5], values[0, 5] = 0, 0
    with rasterio.open(path, "w", "GTiff", 30, 20, 3, dtype="uint16") as file:
        file.write(values)
        file.update_tags(NODATA_VALUES="0 0 0")
    assert pixclust.segment(path, 2).counts.sum() == 15 * 30


def test_ome_names_its_channels(path):
    tifffile.imwrite(
        path, counts(2, 6, 7), ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["a", "b"]}}
    )
    assert read(path).band_names == ("a", "b")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("axes", ["YXC", "YXS", "CYX", "SYX", "XYC", "ZYXC", "YXZC", "TYXC", "CZYX"])
@pytest.mark.parametrize("n_bands", [3, 7])
def test_declared_axes(path, axes, n_bands):
    order = [axis for axis in "TZYXCS" if axis in axes]
    values = counts(*({"T": 2, "Z": 5, "Y": 10, "X": 12}.get(axis, n_bands) for axis in order))
    tifffile.imwrite(path, values.transpose([order.index(axis) for axis in axes]), metadata={"axes": axes})
    np.testing.assert_array_equal(read(path), values)
    assert read(path).n_bands == n_bands and read(path).frames == ("T" in axes)


def test_stk_gives_every_plane(path):
    planes = counts(5, 6, 7)
    tags = [(33628, 4, 2, (0, 0), True), (33629, 5, 15, (1, 1, 2450000, 0, 2450000, 0) * 5, True)]
    tifffile.imwrite(path, planes[0], metadata=None, extratags=tags)
    content = bytearray(path.read_bytes())
    with tifffile.TiffFile(path) as file:
        for code, count in ((33628, 1), (33629, 5)):  # MetaMorph's counts are not those of the values.
            struct.pack_into("<I", content, file.pages[0].tags[code].offset + 4, count)
    path.write_bytes(content + planes[1:].tobytes())
    for source in (path, path.read_bytes()):
        np.testing.assert_array_equal(read(source), planes)


def test_a_raw_file_never_gives_its_thumbnail(path):
    def write(main, photometric):
        with tifffile.TiffWriter(path) as file:
            file.write(np.zeros((4, 5, 3), np.uint8), subfiletype=1, subifds=1, metadata=None)
            file.write(main, photometric=photometric, compression="zlib", metadata=None)

    write(counts(30, 40, 3), "rgb")
    np.testing.assert_array_equal(read(path), counts(30, 40, 3))
    write(counts(30, 40), "cfa")
    with pytest.raises(FileError, match="raw mosaic"):
        read(path)


def test_ome_with_its_metadata_in_a_companion(tmp_path):
    wells, described = counts(2, 2, 6, 7), ""
    pointer = '<BinaryOnly MetadataFile="plate.companion.ome" UUID="urn:uuid:9"/>'
    for index, well in enumerate(wells):
        description = OME.format(f"urn:uuid:{index}", pointer)
        tifffile.imwrite(
            tmp_path / f"{index}.ome.tif", well, description=description, metadata=None, ome=False
        )
        described += (
            f'<Image ID="Image:{index}"><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="7" SizeY="6" '
            f'SizeC="2" SizeZ="1" SizeT="1" PhysicalSizeX="{index + 2}"><TiffData PlaneCount="2">'
            f'<UUID FileName="{index}.ome.tif">urn:uuid:{index}</UUID></TiffData></Pixels></Image>'
        )
    np.testing.assert_array_equal(read(tmp_path / "1.ome.tif"), wells[1])
    (tmp_path / "plate.companion.ome").write_text(OME.format("urn:uuid:9", described))
    image = read(tmp_path / "1.ome.tif")
    np.testing.assert_array_equal(image, np.moveaxis(wells[1], 0, -1))
    assert image.spacing == (3, 3) and not image.omitted


def test_other_series_are_recorded_as_omitted(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(counts(6, 7))
        file.write(counts(8, 9))
    with pytest.warns(PixclustWarning, match="page="):
        assert read(path).omitted == ("1 of its 2 images",)
    assert read(path, page=2).omitted == ("1 of its 2 images",)


@pytest.mark.filterwarnings("ignore:.*does not keep the affine")
@pytest.mark.parametrize("shape", [(12, 10, 5), (12, 10, 5, 2)])
def test_a_nifti_volume_keeps_x_and_z(tmp_path, out, shape):
    nibabel = pytest.importorskip("nibabel")
    nibabel.save(nibabel.Nifti1Image(counts(*shape), np.diag([0.5, 0.25, 3, 1])), tmp_path / "in.nii")
    result = pixclust.segment(tmp_path / "in.nii", 2)
    for image in results(tmp_path / "in.nii", out):
        assert (image.shape, image.spacing, image.unit) == ((5, 10, 12), (3, 0.25, 0.5), "mm")
    result.save(out)
    np.testing.assert_array_equal(tifffile.imread(out), result.labels.T)
    assert pixclust.segment(tmp_path / "in.nii", 2, mask=out).counts.sum() == result.counts[1]
