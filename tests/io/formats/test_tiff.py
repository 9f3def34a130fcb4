import pickle

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

from pixclust.errors import DataError, FileError
from pixclust.image.places import pixel_area
from pixclust.io.reading import read
from pixclust.io.writing import write_picture

pytestmark = pytest.mark.usefixtures("either_size")


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype=dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"byteorder": ">"},
        {"compression": "lzw", "rowsperstrip": 7},
        {"tile": (16, 32), "compression": "zlib", "predictor": True},
    ],
)
def test_every_layout_gives_the_same_windows(path, planar, layout):
    pixels = noise(3, 50, 70, 3, dtype=np.uint16)
    stored = np.moveaxis(pixels, -1, 1) if planar else pixels
    tifffile.imwrite(
        path, stored, photometric="rgb", planarconfig="separate" if planar else "contig", **layout
    )
    for source in (path, path.read_bytes()):
        image = pickle.loads(pickle.dumps(read(source)))
        assert image.frames and image.picture
        np.testing.assert_array_equal(image, pixels)
        window = (slice(1, 3), slice(15, 33), slice(31, 70))
        np.testing.assert_array_equal(image.data[window], pixels[window])
    np.testing.assert_array_equal(read(path, page=2), pixels[1])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(path, orientation):
    picture = PIL.Image.fromarray(noise(5, 8, 3))
    tifffile.imwrite(path, np.asarray(picture), extratags=[(274, "H", 1, orientation)])
    picture.getexif()[274] = orientation
    np.testing.assert_array_equal(read(path), PIL.ImageOps.exif_transpose(picture))


def test_the_ways_of_storing_color(path):
    gray, table = noise(6, 8), noise(256, 3)
    for stored, options, expected in [
        (gray, {"photometric": "miniswhite"}, 255 - gray),
        (gray > 99, {"photometric": "miniswhite"}, 255 * (gray <= 99)),
        (gray, {"colormap": table.T * np.uint16(257)}, table[gray]),
        (gray, {"colormap": table.T * np.uint16(256)}, table[gray]),
        (
            np.full((2, 2, 4), (10, 20, 51, 51), np.uint8),
            {"photometric": "rgb", "extrasamples": [1]},
            np.full((2, 2, 4), (50, 100, 255, 51)),
        ),
    ]:
        tifffile.imwrite(path, stored, **options)
        assert read(path).picture
        np.testing.assert_array_equal(read(path), expected)


def test_four_bits_are_widened(path):
    # Packed here, since older imagecodecs can only unpack.
    levels = noise(6, 8) >> 4
    tifffile.imwrite(path, levels[:, ::2] << 4 | levels[:, 1::2], metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(8)
        file.pages[0].tags["BitsPerSample"].overwrite(4)
    assert read(path).picture
    np.testing.assert_array_equal(read(path), levels * 17)


def test_jpeg_compressed_ycbcr(path):
    tifffile.imwrite(path, np.full((32, 32, 3), (200, 30, 90), np.uint8), compression="jpeg")
    np.testing.assert_allclose(np.asarray(read(path))[9, 9], (200, 30, 90), atol=3)


def test_measurements_are_not_pictures(path):
    for data in (noise(6, 6, dtype=np.uint16), noise(6, 6, 3).astype(np.float32)):
        tifffile.imwrite(path, data, photometric="rgb" if data.ndim == 3 else None)
        assert not read(path).picture
        np.testing.assert_array_equal(read(path), data)


def test_thumbnails_are_not_frames_but_small_pages_are(path):
    pixels = noise(8, 8)
    for subfiletype in (1, 0):
        with tifffile.TiffWriter(path) as file:
            file.write(pixels, metadata=None)
            file.write(pixels[::2, ::2], subfiletype=subfiletype, metadata=None)
        if subfiletype:
            assert read(path).shape == (8, 8)
    assert read(path).shape == (2, 8, 8)
    assert read(path, page=2).shape == (4, 4)
    with pytest.raises(DataError, match="no page 3: it has 2"):
        read(path, page=3)


def test_only_the_user_or_metadata_makes_a_volume(path):
    pages = noise(5, 6, 7)
    tifffile.imwrite(path, pages)
    assert read(path).frames
    volume = read(path, stack="z", spacing=(2, 1, 1))
    assert not volume.frames and volume.shape == (5, 6, 7) and volume.spacing == (2, 1, 1)
    np.testing.assert_array_equal(read(path, stack="bands"), np.moveaxis(pages, 0, -1))
    assert read(path, channel_axis=-1).n_bands == 7
    with pytest.raises(DataError, match='stack="z"'):
        read(path, spacing=(2, 1, 1))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dialect", ["ome", "imagej"])
def test_stacks_keep_their_axes_and_sizes(path, dialect, compression):
    data = noise(2, 5, 3, 6, 7, dtype=np.uint16)
    if dialect == "ome":
        sizes = {
            "PhysicalSizeX": 0.5,
            "PhysicalSizeY": 0.25,
            "PhysicalSizeZ": 2000,
            "PhysicalSizeZUnit": "nm",
        }
        stored, options = data.swapaxes(1, 2), {"metadata": {"axes": "TCZYX", **sizes}}
    else:
        stored, options = (
            data,
            {"metadata": {"axes": "TZCYX", "spacing": 2, "unit": "um"}, "resolution": (2, 4)},
        )
    tifffile.imwrite(
        path, stored, photometric="minisblack", compression=compression, **{dialect: True}, **options
    )
    image = read(path)
    np.testing.assert_array_equal(image, np.moveaxis(data, 2, -1))
    assert image.frames and not image.picture and image.spacing == (2, 0.25, 0.5)
    assert pixel_area(image) == (0.25, "µm^3")


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib", "metadata": None}]
)
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_cut_never_passes_for_fewer_pages(path, options, share):
    tifffile.imwrite(path, noise(6, 40, 40), **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(FileError, match="cut off"):
        read(path)


@pytest.mark.parametrize("shape", [(37, 47, 12), (20, 20, 30), (2, 30, 25, 5)])
def test_an_array_that_may_end_in_bands_is_not_taken_for_frames(path, shape):
    tifffile.imwrite(path, cube := noise(*shape))
    with pytest.raises(DataError, match="--channel-axis -1"):
        read(path)
    np.testing.assert_array_equal(read(path, channel_axis=-1), cube)


def test_many_narrow_frames_that_were_saved_here_are_frames(path):
    like = read(noise(30, 20, 6), channel_axis=None, stack="frames")
    write_picture(path, like.data, like=like)
    assert read(path).frames


@pytest.mark.parametrize(
    ("top", "dtype", "picture"), [(4095, "u2", False), (65535, "u2", True), (1, "f4", True), (9, "f4", False)]
)
def test_rgb_that_a_viewer_cannot_show_is_data(path, top, dtype, picture):
    tifffile.imwrite(path, (noise(9, 9, 3) / 255 * top).astype(dtype), photometric="rgb")
    assert read(path).picture == picture
