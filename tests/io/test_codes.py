from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import tifffile

import pixclust
from pixclust.cli import run
from pixclust.errors import DataError

PIXELS = np.tile(np.array([10, 100, 200, 200], np.uint8), (5, 3))
MASK = np.arange(PIXELS.size).reshape(PIXELS.shape) > 6


@pytest.fixture
def named():
    return pixclust.segment(PIXELS, 3, mask=MASK).merge({"water": 0, "forest": 1, "rock": 2})


def expected(codes):
    return np.array(codes)[PIXELS // 100] * MASK


def stored(path):
    if path.suffix == ".nii":
        return np.asarray(pytest.importorskip("nibabel").load(path).dataobj)
    if path.suffix == ".zarr":
        return np.asarray(pixclust.read(path))
    return np.load(path) if path.suffix == ".npy" else np.asarray(PIL.Image.open(path))


@pytest.mark.parametrize("suffix", ["png", "gif", "tif", "ome.tif", "npy", "nii", "zarr"])
@pytest.mark.parametrize("codes", [[80, 10, 255], [7, 0, 7], [311, 5, 65_535]])
def test_every_format_stores_the_codes(named, tmp_path, suffix, codes):
    path = tmp_path / f"a.{suffix}"
    if suffix == "gif" and max(codes) > 255:
        with pytest.raises(DataError, match="cannot hold"):
            named.save(path, codes=codes)
        return
    named.save(path, codes=codes)
    assert np.array_equal(stored(path), expected(codes))


def test_colors_lie_at_their_codes_and_0_is_transparent(named, tmp_path):
    named.save(
        tmp_path / "a.png", codes={"rock": 255, "water": 80, 1: 10}, colors={"water": "navy", 2: (1, 2, 3)}
    )
    shown = np.asarray(PIL.Image.open(tmp_path / "a.png").convert("RGBA"))
    assert shown[-1, :3].tolist() == [[0, 0, 128, 255], [*named.colors[1], 255], [1, 2, 3, 255]]
    assert np.array_equal(shown[..., 3] > 0, MASK)


def test_a_map_has_names_and_colors_at_its_codes(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 12, 5, 1, dtype="uint8", **place) as file:
        file.write(PIXELS, 1)
    result = pixclust.segment(tmp_path / "in.tif", 3).merge({"water": 0, "oak": 1, "elm": 2})
    result.save(tmp_path / "a.tif", codes=[512, 311, 311], colors=["blue", "green", "red"])
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.nodata == 0
        assert file.tags(1) == {"CLASS_311": "oak, elm", "CLASS_512": "water"}
        assert (file.colormap(1)[311], file.colormap(1)[512]) == ((0, 128, 0, 255), (0, 0, 255, 255))
    rows = [[cell.text for cell in row] for row in ElementTree.parse(tmp_path / "a.tif.aux.xml").iter("Row")]
    assert rows == [["311", "oak, elm", "0", "128", "0"], ["512", "water", "0", "0", "255"]]


def test_a_mask_of_0_and_255_is_opaque(tmp_path):
    result = pixclust.binarize(PIXELS)
    result.save(tmp_path / "a.png", codes=[0, 255])
    assert np.array_equal(stored(tmp_path / "a.png"), result.labels * 255)
    assert np.asarray(PIL.Image.open(tmp_path / "a.png").convert("RGBA"))[..., 3].all()


def test_one_number_is_the_first_code(tmp_path):
    result = pixclust.regions(PIXELS.repeat(9, 0).repeat(9, 1), mask=MASK.repeat(9, 0).repeat(9, 1))
    result.save(tmp_path / "a.tif", codes=1)
    wanted = np.where(result.labels == result.nodata, 0, result.labels + 1)
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), wanted)


def test_colors_that_cannot_be_kept_are_warned_of(named, tmp_path):
    with pytest.warns(pixclust.PixclustWarning, match="no color table"):
        named.save(tmp_path / "a.npy", colors={"rock": "red"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": [1, 2]}, "2 entries, but there are 3"),
        ({"codes": {"water": 1}}, "none for 'forest'"),
        ({"codes": [1, 2, -3]}, "from 0 to 65535"),
        ({"colors": {"sand": "red"}}, "'water', 'forest', 'rock'"),
        ({"colors": "red"}, "must be a list"),
        ({"colors": {0: "#ff000080"}}, "opaque"),
        ({"codes": 1, "render": True}, "for labels"),
    ],
)
def test_bad_choices_write_nothing(named, tmp_path, options, message):
    with pytest.raises(pixclust.PixclustError, match=message):
        named.save(tmp_path / "a.png", **options)
    assert not list(tmp_path.iterdir())


def test_the_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PIL.Image.fromarray(PIXELS).save("in.png")
    flags = ["--merge", "a=0", "--merge", "b=1,2", "--codes", "b=9,a=4", "--colors", "rgb(1,2,3),red"]
    assert run(["segment", "in.png", "-k", "3", "-o", "a.png", *flags]) == 0
    assert np.array_equal(stored(tmp_path / "a.png"), np.where(PIXELS == 10, 4, 9))
    assert PIL.Image.open("a.png").convert("RGB").getpixel((0, 0)) == (1, 2, 3)
    assert run(["binarize", "in.png", "-o", "b.npy", "--codes", "1"]) == 0
    assert np.unique(np.load("b.npy")).tolist() == [1, 2]
