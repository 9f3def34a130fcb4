import numpy as np
import PIL.Image
import pytest

from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.image.rasters import load
from pixclust.io.masks import read_mask

CODES = np.array([[0, 1, 2], [3, 0, 1]], np.uint8)
LIKE = Image(np.zeros((2, 3, 1)))


def test_arrays():
    np.testing.assert_array_equal(read_mask(CODES, LIKE), CODES != 0)
    np.testing.assert_array_equal(read_mask(CODES, LIKE, values=[1, 3]), CODES % 2 == 0)
    np.testing.assert_array_equal(read_mask(np.where(CODES, 0.5, np.nan), LIKE), CODES != 0)
    with pytest.raises(DataError, match=r"the mask has shape \(3, 2\)"):
        read_mask(CODES.T > 0, LIKE)


def test_a_mask_may_be_as_large_as_an_image_that_was_let_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("pixclust.io.masks.MAX_PIXELS", 4)
    PIL.Image.fromarray(CODES).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png", LIKE), CODES != 0)
    with pytest.raises(DataError, match="over the limit of 4"):
        read_mask(tmp_path / "mask.png", Image(np.zeros((1, 2, 1))))


def test_one_mask_serves_every_frame():
    mask = read_mask(CODES, Image(np.zeros((4, 2, 3, 1)), frames=True))
    np.testing.assert_array_equal(mask, [CODES != 0] * 4)


def test_a_dask_mask_stays_lazy():
    array = pytest.importorskip("dask.array")
    mask = read_mask(array.from_array(CODES, chunks=2), LIKE, values=[2])
    np.testing.assert_array_equal(mask.compute(), CODES != 2)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("suffix", [".png", ".gif", ".tif"])
def test_a_file_with_a_color_table_gives_its_codes(tmp_path, suffix):
    picture = PIL.Image.fromarray(CODES)
    picture.putpalette([200, 9, 9, 0, 0, 0, 9, 9, 200, 7, 7, 7])
    picture.save(path := tmp_path / f"mask{suffix}", optimize=False)
    np.testing.assert_array_equal(load(read_mask(path, LIKE), 2), CODES != 0)
    np.testing.assert_array_equal(load(read_mask(path, LIKE, values=[2]), 2), CODES != 2)
    np.testing.assert_array_equal(load(read_mask(read_mask(path, LIKE), LIKE), 2), CODES != 0)


def test_in_a_black_and_white_picture_white_counts(tmp_path):
    picture = PIL.Image.fromarray(CODES % 2)
    picture.putpalette([255, 255, 255, 0, 0, 0])
    for mode in ("P", "1", "RGBA"):
        picture.convert(mode).save(tmp_path / "mask.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "mask.png", LIKE), CODES % 2 == 0)


def test_a_jpeg_mask_has_no_halo(tmp_path):
    disc = np.hypot(*np.mgrid[-20:20, -20:20]) < 13
    PIL.Image.fromarray(disc).convert("L").save(tmp_path / "mask.jpg")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.jpg", Image(disc[..., None])), disc)


def test_the_masked_pixels_of_a_dask_mask_do_not_count():
    array = pytest.importorskip("dask.array")
    mask = read_mask(array.ma.masked_equal(array.from_array(CODES, chunks=2), 3), LIKE)
    np.testing.assert_array_equal(mask.compute(), CODES % 3 != 0)
