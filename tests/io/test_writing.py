import io

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image, Timing
from pixclust.image.places import Stack
from pixclust.image.rasters import Lazy
from pixclust.io.reading import as_image, read
from pixclust.io.writing import check_target, default_suffix, write_bands, write_labels, write_picture


def noise(top, *shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, top, shape, dtype=dtype)


def like(*shape, channels=3, dtype=np.uint8, **fields):
    return Image(np.zeros((*shape, channels), dtype), **{"picture": True, **fields})


def lazy(array, tile_shape):
    return Lazy(array.shape, array.dtype, tile_shape, array.__getitem__)


@pytest.mark.parametrize("suffix", [".png", ".gif", ".tif"])
@pytest.mark.parametrize(
    ("k", "nodata"), [(1, None), (2, None), (3, None), (11, None), (255, None), (3, 255)]
)
def test_labels_are_stored_exactly_with_their_colors(tmp_path, suffix, k, nodata):
    labels, colors = noise(k, 70, 37), noise(256, k, 3)
    colors[-1] = colors[0]
    labels[0] = nodata or 0
    write_labels(path := tmp_path / f"a{suffix}", labels, like=like(70, 37), colors=colors, nodata=nodata)
    with PIL.Image.open(path) as file:
        np.testing.assert_array_equal(file, labels)
    shown = read(path)
    np.testing.assert_array_equal(shown.data[1:, :, :3], colors[labels[1:]])
    assert shown.alpha == (nodata is not None)
    assert nodata is None or (shown.data[0, :, 3] == 0).all()


def test_two_classes_take_one_bit():
    write_labels(
        stream := io.BytesIO(), noise(2, 9, 9), like=like(9, 9), colors=noise(256, 2, 3), nodata=None
    )
    assert stream.getvalue()[24] == 1


def test_wide_labels_are_sixteen_bit_gray(tmp_path):
    labels = noise(300, 9, 9, dtype=np.uint16)
    labels[0, 0] = 65535
    options = {"like": like(9, 9), "colors": noise(256, 300, 3), "nodata": 65535}
    write_labels(tmp_path / "a.png", labels, **options)
    write_labels(tmp_path / "a.tif", labels, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.png"), np.dstack([labels, (labels < 300) * 65535]))
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), labels)
    assert read(tmp_path / "a.tif").nodata == (65535,)
    with pytest.raises(DataError, match=r"Save as \.tif"):
        write_labels(tmp_path / "a.gif", labels, **options)


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_animated_labels_keep_every_frame_and_their_timing(tmp_path, suffix):
    labels, colors, timing = noise(3, 4, 8, 8), noise(256, 3, 3), Timing((20, 70, 1500, 40), 3)
    labels[1, :4] = 255
    labels[3] = labels[2]
    path = tmp_path / f"a{suffix}"
    write_labels(
        path, lazy(labels, None), like=like(4, 8, 8, frames=True, timing=timing), colors=colors, nodata=255
    )
    assert read(path).timing == timing
    with PIL.Image.open(path) as file:
        for index, frame in enumerate(labels):
            file.seek(index)
            shown = np.asarray(file.convert("RGBA"))
            np.testing.assert_array_equal(shown[..., 3] == 0, frame == 255)
            np.testing.assert_array_equal(shown[frame < 3, :3], colors[frame[frame < 3]])


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("tile_shape", [None, (1, 100, 16), (2, 30, 30)])
@pytest.mark.parametrize("format", ["tif", "ome.tif", "npy"])
def test_lazy_volumes_are_written_in_order(format, tile_shape):
    values, volume = noise(9, 3, 150, 40, 2).astype(np.float32), like(3, 150, 40)
    write_bands(
        stream := io.BytesIO(), lazy(values, tile_shape), like=volume, names=["a", "<b>"], format=format
    )
    np.testing.assert_array_equal(
        read(stream.getvalue(), channel_axis=-1 if format == "npy" else "auto"), values
    )


@pytest.mark.parametrize("dialect", ["ome", "imagej"])
def test_a_stack_comes_back_with_its_axes_and_sizes(tmp_path, dialect):
    source = like(
        2, 5, 70, 7, picture=False, frames=True, spacing=(2, 0.25, 0.5), unit="µm", place=Stack(dialect)
    )
    labels, values = noise(3, *source.shape), noise(9, *source.shape, 3).astype(np.float32)
    path = tmp_path / f"a{default_suffix(source, 'labels')}"
    write_labels(path, labels, like=source, colors=noise(256, 3, 3), nodata=None)
    image = read(path)
    np.testing.assert_array_equal(image, labels)
    assert (image.frames, image.spacing, image.unit, image.place) == (
        True,
        source.spacing,
        "µm",
        source.place,
    )
    write_bands(path, values, like=source)
    np.testing.assert_array_equal(tifffile.imread(path), np.moveaxis(values, -1, 2))


def test_pages_come_back_as_frames(tmp_path):
    labels, colors = noise(3, 3, 9, 4), noise(256, 3, 3)
    write_labels(tmp_path / "a.tif", labels, like=like(3, 9, 4, frames=True), colors=colors, nodata=None)
    assert read(tmp_path / "a.tif").frames
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), labels)


@pytest.mark.parametrize("format", ["png", "tif", "npy"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pictures_come_back_exactly(format, dtype, channels):
    pixels = noise(np.iinfo(dtype).max, 9, 11, channels, dtype=dtype)
    source = like(9, 11, channels=channels - (channels % 2 == 0), dtype=dtype)
    write_picture(stream := io.BytesIO(), pixels, like=source, format=format)
    image = read(stream.getvalue(), alpha=channels % 2 == 0 if format == "npy" else None)
    np.testing.assert_array_equal(image.data, pixels)
    assert image.alpha == (channels % 2 == 0)


@pytest.mark.parametrize("format", ["png", "webp", "gif"])
def test_rendered_animations(format):
    pixels = noise(256, 4, 3)[noise(4, 3, 8, 8)]
    source = like(3, 8, 8, frames=True, timing=Timing((30, 40, 50)))
    write_picture(stream := io.BytesIO(), pixels, like=source, format=format)
    np.testing.assert_array_equal(read(stream.getvalue()), pixels)
    assert read(stream.getvalue()).timing == source.timing


def test_jpeg_puts_transparent_pixels_on_white():
    pixels = np.zeros((16, 16, 4), np.uint16)
    pixels[8:] = (65535, 0, 0, 65535)
    write_picture(stream := io.BytesIO(), pixels, like=like(16, 16), format=".JPEG")
    np.testing.assert_allclose(
        imagecodecs.jpeg8_decode(stream.getvalue())[::8, 0], [[255] * 3, [255, 0, 0]], atol=2
    )


@pytest.mark.parametrize(
    ("name", "kind", "source", "error", "cause"),
    [
        ("a.jpg", "labels", like(2, 2), OptionError, "--render"),
        ("a.webp", "labels", like(2, 2), OptionError, "--render"),
        ("a.xyz", "picture", like(2, 2), OptionError, ".png"),
        ("a.png", "bands", like(2, 2), OptionError, ".tif"),
        ("a.png", "labels", like(2, 2, 2), DataError, "volume"),
        ("a.jpg", "picture", like(2, 2, 2, frames=True), DataError, "frames"),
        ("a.webp", "picture", like(1, 20_000), DataError, "a side"),
    ],
)
def test_targets_that_are_refused(name, kind, source, error, cause):
    with pytest.raises(error, match=cause):
        check_target(name, kind, source)


def test_bands_are_not_squeezed_into_a_picture(tmp_path):
    cube = np.zeros((4, 4, 4), np.uint8)
    with pytest.raises(DataError, match="not a picture"):
        write_picture(tmp_path / "a.png", cube, like=read(cube, alpha=False))
    assert default_suffix(as_image(cube[..., :3]), "picture") == ".png"


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_an_error_halfway_leaves_no_file(tmp_path, suffix):
    def fetch(window):
        if window[0].stop > 100:
            raise DataError("damaged")
        return np.zeros((200, 200), np.uint8)[window]

    labels = Lazy((200, 200), np.dtype(np.uint8), None, fetch)
    with pytest.raises(DataError, match="damaged"):
        write_labels(tmp_path / f"a{suffix}", labels, like=like(200, 200), colors=noise(9, 1, 3), nodata=None)
    assert not list(tmp_path.iterdir())


def test_a_format_that_is_held_in_memory_is_refused_before_there_is_a_result():
    scene = Image(np.broadcast_to(np.uint8(0), (10**7, 10**7, 1)))
    for name in ("out.png", "out.nii.gz"):
        with pytest.raises(DataError, match=r"whole image in memory.*Save as \.tif"):
            check_target(name, "labels", scene)
    assert check_target("out.tif", "labels", scene) == "tif"
