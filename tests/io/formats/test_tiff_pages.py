"""TIFFs whose pages differ, as scanners write them."""

import pickle

import numpy as np
import PIL.Image
import PIL.TiffImagePlugin
import pytest
import tifffile

import pixclust
from pixclust.errors import PixclustWarning
from pixclust.image.image import whole
from pixclust.io.reading import read

pytestmark = pytest.mark.usefixtures("either_size")

SHAPES = [(90, 120), (130, 70), (88, 118), (60, 61)]
DPI = [(300, 300), (200, 200), (204, 98), (150, 150)]


def page(shape, seed):
    gray = np.random.default_rng(seed).integers(215, 240, shape, dtype=np.uint8)
    gray[10:-2:12, 8:-1] -= 180
    gray[11:-1:12, 8:-1] -= 180
    return PIL.Image.fromarray(gray)


@pytest.fixture
def scan(tmp_path):
    path = tmp_path / "scan.tif"
    modes = [("L", "tiff_lzw"), ("RGB", "raw"), ("1", "group4"), ("P", "packbits")]
    with PIL.TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for seed, (shape, dpi, (mode, compression)) in enumerate(zip(SHAPES, DPI, modes, strict=True)):
            picture = page(shape, seed).convert(mode, dither=PIL.Image.Dither.NONE)
            picture.save(file, "TIFF", dpi=dpi, compression=compression)
            file.newFrame()
    return path


def saved_pages(path):
    with tifffile.TiffFile(path) as file:
        assert [each.shape[:2] for each in file.pages] == SHAPES
        assert [each.resolution for each in file.pages] == DPI
        return [each.asarray() for each in file.pages]


def test_each_page_is_a_frame(scan):
    image = pickle.loads(pickle.dumps(read(scan)))
    assert image.shape == (4, 130, 120) and image.picture and not image.omitted
    assert image.pages == tuple(zip(SHAPES, DPI, strict=True))
    valid = image.valid[whole(image.shape)]
    with PIL.Image.open(scan) as peer:
        for index, (height, width) in enumerate(SHAPES):
            peer.seek(index)
            np.testing.assert_array_equal(np.asarray(image)[index, :height, :width], peer.convert("RGB"))
            assert valid[index].sum() == valid[index, :height, :width].sum() == height * width
            for one in (read(scan, page=index + 1), read(image, page=index + 1)):
                assert (one.shape, one.dpi, one.omitted) == (
                    (height, width),
                    DPI[index],
                    ("3 of its 4 pages",),
                )


@pytest.mark.parametrize("options", [{}, {"smooth": 0.8, "min_region": 5}])
def test_a_page_of_a_document_is_binarized_as_if_alone(scan, tmp_path, options):
    pixclust.binarize(scan, document=True, **options).save(tmp_path / "out.tif")
    for number, bits in enumerate(saved_pages(tmp_path / "out.tif"), 1):
        assert bits.dtype == bool and 0.1 < 1 - bits.mean() < 0.2
        alone = pixclust.binarize(read(scan, page=number), document=True, **options)
        np.testing.assert_array_equal(bits, alone.labels)


def test_labels_pictures_and_memberships_keep_each_page(scan, tmp_path):
    result, out = pixclust.segment(scan, 2), tmp_path / "out.tif"
    assert result.counts.sum() == sum(height * width for height, width in SHAPES)
    for save, expected in [
        (lambda: result.save(out), result.labels[..., None]),
        (lambda: result.save(out, render=True), result.render()),
        (lambda: result.save_memberships(out), result.memberships()),
    ]:
        save()
        for pixels, frame in zip(saved_pages(out), expected, strict=True):
            np.testing.assert_array_equal(np.atleast_3d(pixels), frame[: len(pixels), : pixels.shape[1]])


def test_a_page_has_the_regions_that_it_has_alone(scan, tmp_path):
    pixclust.regions(scan).save(tmp_path / "out.tif")
    for index, labels in enumerate(saved_pages(tmp_path / "out.tif")):
        alone = pixclust.regions(read(read(scan), page=index + 1))
        np.testing.assert_array_equal(labels - labels.min(), alone.labels)


def test_equal_pages_keep_their_own_strips_and_resolution(tmp_path):
    pixels = np.asarray(page((40, 50), 0))
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        for rows, dpi in [(8, 300), (13, 200)]:
            file.write(pixels, rowsperstrip=rows, resolution=(dpi, dpi), compression="zlib", metadata=None)
    np.testing.assert_array_equal(read(tmp_path / "in.tif"), [pixels, pixels])
    pixclust.binarize(tmp_path / "in.tif").save(tmp_path / "out.tif")
    assert [each.dpi for each in read(tmp_path / "out.tif").pages] == [(300, 300), (200, 200)]


def test_depths_and_alpha_are_joined(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(np.full((4, 5), 1000, np.uint16))
        file.write(np.full((4, 5, 4), (1, 2, 3, 128), np.uint8), photometric="rgb")
    corners = np.asarray(read(tmp_path / "in.tif"))[:, 0, 0]
    assert corners.tolist() == [[1000, 1000, 1000, 65535], [257, 514, 771, 128 * 257]]


def test_pages_that_cannot_be_compared_are_recorded_as_omitted(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(np.ones((4, 5, 6), np.float32), planarconfig="contig")
        file.write(np.ones((4, 5), np.float32))
    with pytest.warns(PixclustWarning, match="page="):
        assert read(tmp_path / "in.tif").omitted == ("1 of its 2 pages",)


def test_unmarked_overviews_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        for side in (256, 128, 64):
            file.write(np.ones((side, side), np.uint8), tile=(32, 32), metadata=None)
    assert read(tmp_path / "in.tif").shape == (256, 256)
