"""Files and rasters that are known to be misread, through every interface."""

import errno
import io
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import imagecodecs
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from cases.interfaces import EXPLORER, JOBS, through
from PIL import ExifTags, Image, ImageCms

import pixclust

#: Estimators read no files, and xarray no pictures.
pictures = partial(through, but=["estimators", "labeled"])
rasters = partial(through, but=["estimators"])


def geotiff(pixels, nodata, name="scene.tif"):
    rows, columns, count = pixels.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)}
    with rasterio.open(
        name, "w", "GTiff", columns, rows, count, dtype=pixels.dtype, nodata=nodata, **place
    ) as file:
        file.write(np.moveaxis(pixels, 2, 0))
    return name


@pytest.fixture
def small(photo):
    return photo[::6, ::6]


@through(but=["estimators", "labeled", "applied"], job=JOBS)
def test_every_orientation_gives_the_upright_result(via, job, small):
    # What undoes each EXIF orientation's turn, from 1 to 8.
    across = small.swapaxes(0, 1)
    turns = [small, small[:, ::-1], small[::-1, ::-1], small[::-1]]
    turns += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    made = set()
    for orientation, pixels in enumerate(turns, 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(pixels).save("in.png", exif=exif)
        made.add(Path(via.save(job, "in.png", "out.png")).read_bytes())
    assert len(made) == 1


def adobe_rgb():
    picture, profile = Image.new("RGB", (9, 9), (60, 160, 70)), bytes(imagecodecs.cms_profile("adobergb"))
    picture.save("in.tif", icc_profile=profile)
    shown = ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    return "in.tif", [shown.getpixel((0, 0))], 1


def cmyk():
    Image.new("CMYK", (16, 16), (0, 255, 128, 51)).save("in.jpg", quality=100)
    return "in.jpg", [[204, 0, 102]], 1


def sixteen_bits():
    colors = [[30_000, 20_000, 10_000], [30_050, 20_050, 10_050]]
    Path("in.png").write_bytes(imagecodecs.png_encode(np.array([colors] * 3, np.uint16)))
    return "in.png", colors, 0


def palette_with_a_clear_entry():
    picture = Image.fromarray(np.array([[0, 1, 2]] * 3, np.uint8))
    picture.putpalette([0, 0, 200, 0, 255, 0, 250, 200, 0])
    picture.save("in.png", transparency=1)
    return "in.png", [[0, 0, 200], [250, 200, 0]], 0


def clear_color():
    Image.fromarray(np.array([[[9, 9, 9], [200, 0, 0]]] * 3, np.uint8)).save("in.png", transparency=(9, 9, 9))
    return "in.png", [[200, 0, 0]], 0


def heic():
    return (
        str(Path(__file__).parents[1] / "io" / "stripes.heic"),
        [[40, 60, 220], [200, 30, 30], [30, 160, 60]],
        2,
    )


@pictures(write=[adobe_rgb, cmyk, sixteen_bits, palette_with_a_clear_entry, clear_color, heic])
def test_the_classes_have_the_colors_that_a_viewer_shows(via, write):
    name, colors, within = write()
    np.testing.assert_allclose(via.segment(name, k=3).centers, colors, atol=within)


@rasters(method=["kmeans", "gmm", "fcm", "meanshift"])
@pytest.mark.parametrize(("gap", "tag"), [(np.nan, None), (-3.4e38, -3.4e38)])
def test_a_gap_in_one_band_leaves_the_pixel_out(via, gap, tag, small, method):
    image, mask = small.astype(np.float32), np.ones(small.shape[:2], bool)
    mask[3:9, 5] = False
    k = "auto" if method == "meanshift" else 3
    expected = pixclust.segment(image, k, mask=mask, method=method)
    image[3:9, 5, 1] = gap
    found = via.segment(geotiff(image, tag), k=k, method=method)
    assert np.array_equal(found.labels == 255, ~mask)
    np.testing.assert_allclose(found.centers, expected.centers, rtol=0.02)


# A dropped VRT is refused, and rioxarray keeps only the first band's nodata.
@through(but=["estimators", "page", "labeled"])
def test_nodata_may_differ_by_band(via):
    pixels = np.array([[[1, 7], [7, 2], [2, 1], [90, 80]]] * 2, np.uint16)
    rasterio.shutil.copy(geotiff(pixels, None), "scene.vrt", driver="VRT")
    text = Path("scene.vrt").read_text()
    for band in (1, 2):
        text = text.replace(f'band="{band}">', f'band="{band}"><NoDataValue>{band}</NoDataValue>')
    Path("scene.vrt").write_text(text)
    found = via.segment("scene.vrt", k=4)
    assert (found.centers.tolist(), found.labels[0].tolist()) == ([[2, 1], [90, 80]], [255, 255, 0, 1])


@rasters()
def test_a_band_of_nothing_but_nodata_is_dropped_and_recorded(via, small):
    cube = small + np.uint16(1)
    cube[..., 1] = 0
    with pytest.warns(pixclust.PixclustWarning, match="left out band 2"):
        found = via.segment(geotiff(cube, 0), k=3)
    assert found.model.band_numbers == (1, 3) and found.labels.max() == 2


@rasters()
@pytest.mark.parametrize(("k", "dtype"), [(3, "uint8"), (256, "uint16")])
def test_a_border_of_nodata_is_tagged_and_is_no_class(via, k, dtype, small):
    scene = geotiff(np.pad(small + np.uint16(1), [(4, 4), (4, 4), (0, 0)]), 0)
    with rasterio.open(via.save("segment", scene, "out.tif", k=k)) as saved, rasterio.open(scene) as given:
        assert (saved.dtypes[0], saved.crs, saved.transform) == (dtype, given.crs, given.transform)
        labels = saved.read(1, masked=True)
        assert np.array_equal(labels.mask, given.read(1) == 0)
    assert np.unique(labels.compressed()).tolist() == list(range(k))


@through(but=["estimators", "lists"])
def test_a_saved_model_gives_the_same_labels_and_refuses_other_bands(via, small):
    found = via.segment(small + np.uint16(1), k=4)
    found.model.save("saved.json")
    model = pixclust.load_model("saved.json")
    image, reading = via.given(small + np.uint16(1))
    assert np.array_equal(np.asarray(model.apply(image, **reading).labels), found.labels)
    image, reading = via.given(small[..., :2] + np.uint16(1))
    with pytest.raises(pixclust.PixclustError, match="has 2 bands, but the model was fitted on 3"):
        model.apply(image, **reading)


def cut_off(monkeypatch):
    Path("in.png").write_bytes(Path("in.png").read_bytes()[:3000])


def text(monkeypatch):
    Path("in.png").write_text("Not found\n")


def no_memory(monkeypatch):
    failure = Mock(side_effect=OSError(errno.ENOMEM, "Cannot allocate memory"))
    monkeypatch.setattr("imagecodecs.png_decode", failure)
    monkeypatch.setattr("PIL.Image.open", failure)


def full_disk(monkeypatch):
    monkeypatch.setattr("os.replace", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))


# The browser saves the explorer's files.
@through(but=["estimators", "labeled", "applied", *EXPLORER], job=[*JOBS, "palette"])
@pytest.mark.parametrize(
    ("mishap", "cause"),
    [(cut_off, "cut off"), (text, "not an image"), (no_memory, "fit in memory"), (full_disk, "space")],
)
def test_a_mishap_is_one_line_and_keeps_the_old_output(via, job, mishap, cause, small, monkeypatch):
    Image.fromarray(small).save("in.png")
    Path("out.png").write_text("old")
    mishap(monkeypatch)
    with pytest.raises(pixclust.PixclustError, match=f"^.*{cause}.*$"):
        via.save(job, "in.png", "out.png")
    assert Path("out.png").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "out.png"]
