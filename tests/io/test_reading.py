import io
import pickle
import struct
import zlib
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import pytest

from pixclust.color.transforms import decode_srgb, encode_srgb
from pixclust.errors import DataError, FileError, MissingFileError, OptionError, PixclustWarning
from pixclust.io.formats import animation
from pixclust.io.formats.png_chunks import chunk
from pixclust.io.reading import as_image, read, read_reduced
from pixclust.runtime.threads import parallel_map, using_threads


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype=dtype)


def saved(picture, format, **options):
    picture = PIL.Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def png(pixels, **chunks):
    content = bytes(imagecodecs.png_encode(pixels))
    return content[:33] + b"".join(chunk(kind.encode(), body) for kind, body in chunks.items()) + content[33:]


@pytest.mark.parametrize("format", ["PNG", "BMP", "PPM", "QOI", "TIFF", "WEBP"])
def test_lossless_formats_from_a_path_bytes_and_a_stream(tmp_path, format):
    pixels = noise(9, 13, 3)
    content = saved(pixels, format, lossless=True)
    (path := tmp_path / "misnamed.jpg").write_bytes(content)
    for source in (path, str(path), content, io.BytesIO(content), PIL.Image.open(io.BytesIO(content))):
        image = read(source)
        assert image.picture and not image.alpha
        np.testing.assert_array_equal(image, pixels)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_as_pillow_turns_it(format, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    content = saved(noise(6, 300, 3), format, exif=exif.tobytes(), subsampling="4:4:4")
    expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(content))))
    np.testing.assert_allclose(read(content), expected, atol=2)
    np.testing.assert_array_equal(read(PIL.Image.open(io.BytesIO(content))), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bit_png_keeps_every_bit(channels):
    pixels = noise(5, 7, channels, dtype=np.uint16)
    image = read(png(pixels))
    np.testing.assert_array_equal(image.data, pixels)
    assert image.picture and image.alpha == (channels % 2 == 0)


def test_deep_ppm_and_avif_keep_every_bit():
    pixels = noise(8, 8, 3, dtype=np.uint16)
    np.testing.assert_array_equal(read(b"P6 8 8 65535\n" + pixels.astype(">u2").tobytes()), pixels)
    np.testing.assert_array_equal(
        read(b"P5 24 8 65535\n" + pixels.astype(">u2").tobytes()), pixels.reshape(8, 24)
    )
    content = imagecodecs.avif_encode(pixels >> 6, level=100, bitspersample=10)
    np.testing.assert_array_equal(np.asarray(read(content)) >> 6, pixels >> 6)


def test_a_transparent_key_becomes_alpha_and_opaque_alpha_goes():
    pixels = noise(4, 4, 3)
    content = saved(pixels, "PNG", transparency=tuple(pixels[1, 2].tolist()))
    for source in (content, PIL.Image.open(io.BytesIO(content))):
        assert np.argwhere(np.asarray(read(source))[..., 3] == 0).tolist() == [[1, 2]]
    opaque = np.dstack([pixels, np.full((4, 4), 255, np.uint8)])
    np.testing.assert_array_equal(read(png(opaque)), pixels)
    assert read(png(opaque), alpha=False).n_bands == 4


def test_a_profile_is_applied_as_littlecms_does_at_both_depths():
    pixels, profile = noise(20, 20, 3), bytes(imagecodecs.cms_profile("adobergb"))
    srgb = PIL.ImageCms.createProfile("sRGB")
    expected = np.asarray(
        PIL.ImageCms.profileToProfile(PIL.Image.fromarray(pixels), io.BytesIO(profile), srgb)
    )
    assert np.abs(expected.astype(int) - pixels).max() > 20
    for format in ("PNG", "TIFF", "WEBP"):
        np.testing.assert_allclose(
            read(saved(pixels, format, icc_profile=profile, lossless=True)), expected, atol=1
        )
    deep = read(png(pixels * np.uint16(257), iCCP=b"p\0\0" + zlib.compress(profile)))
    np.testing.assert_allclose(np.asarray(deep) / 257, expected, atol=1.5)
    assert (np.asarray(deep) % 257).any()


def test_an_srgb_profile_changes_nothing_and_a_broken_one_warns():
    pixels, profile = noise(20, 20, 3), bytes(imagecodecs.cms_profile("srgb"))
    np.testing.assert_array_equal(read(saved(pixels, "PNG", icc_profile=profile)), pixels)
    with pytest.warns(PixclustWarning, match="damaged color profile"):
        np.testing.assert_array_equal(read(saved(pixels, "PNG", icc_profile=profile[:60])), pixels)


def test_gray_profiles_and_gamma_are_applied():
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    expected = encode_srgb(ramp / 255) * 255
    linear = bytes(imagecodecs.cms_profile("gray", gamma=1.0))
    np.testing.assert_allclose(read(saved(ramp, "PNG", icc_profile=linear)), expected, atol=1)
    np.testing.assert_allclose(read(png(ramp, gAMA=struct.pack(">I", 100_000))), expected, atol=0.51)
    np.testing.assert_array_equal(read(png(ramp, gAMA=struct.pack(">I", 45_455))), ramp)
    np.testing.assert_array_equal(read(png(ramp, gAMA=struct.pack(">I", 100_000), sRGB=b"\0")), ramp)


def test_display_p3_code_points_match_the_published_matrix():
    pixels = noise(9, 9, 3)
    matrix = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
    expected = encode_srgb(decode_srgb(pixels / 255) @ matrix.T) * 255
    np.testing.assert_allclose(read(png(pixels, cICP=bytes([12, 13, 0, 1]))), expected, atol=1)


@pytest.mark.parametrize(("transfer", "gray_card"), [(16, 0.38), (18, 0.38)])
def test_hdr_keeps_the_gray_card_and_the_order_of_highlights(transfer, gray_card):
    # ITU-R BT.2408 puts an 18% card, 26 cd/m2 against a white of 203, at a signal of 38% in both curves.
    levels = np.round(np.array([0, gray_card, 0.6, 0.8, 1]) * 65535).astype(np.uint16)
    shown = np.asarray(read(png(np.dstack([levels] * 3), cICP=bytes([9, transfer, 0, 1]))))[0, :, 1] / 65535
    assert decode_srgb(shown[1]) == pytest.approx(26 / 203, abs=0.005)
    assert (np.diff(shown) > 0).all()


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_shown_as_rgb(format):
    content = (
        saved(PIL.Image.new("CMYK", (16, 16), (0, 255, 128, 51)), format, quality=100)
        if format == "JPEG"
        else (saved(PIL.Image.new("CMYK", (16, 16), (0, 255, 128, 51)), format))
    )
    np.testing.assert_allclose(np.asarray(read(content))[8, 8], (204, 0, 102), atol=1)


def moving_square(count):
    frames = np.zeros((count, 16, 40, 4), np.uint8)
    for index in range(count):
        frames[index, 4:9, index : index + 5] = (255, 8 * index, 0, 255)
    return frames


def animated(frames, format, **options):
    first, *rest = map(PIL.Image.fromarray, frames)
    return saved(first, format, save_all=True, append_images=rest, **options)


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("GIF", {"loop": 2, "disposal": 2}),
        ("PNG", {"loop": 3}),
        ("PNG", {"loop": 3, "disposal": 1, "blend": 1}),
        ("PNG", {"loop": 3, "disposal": 2}),
        ("WEBP", {"loop": 3, "lossless": True}),
    ],
)
def test_animations_give_their_frames_in_any_order(monkeypatch, format, options):
    monkeypatch.setattr(animation, "_KEPT_BYTES", 0)
    frames, durations = moving_square(24), [20 + 10 * index for index in range(24)]
    content = animated(frames, format, duration=durations, **options)
    with using_threads(3):
        image = read(content)
        order = [*range(24), 3, 23, 0]
        data = pickle.loads(pickle.dumps(image.data))
        got = np.array(parallel_map(lambda i: data[slice(i, i + 1), slice(0, 16), slice(0, 40)][0], order))
    assert image.frames and image.alpha and image.timing == (tuple(durations), 3)
    np.testing.assert_array_equal(got * (got[..., 3:] > 0), frames[order])
    assert len(data._kept) <= 6
    np.testing.assert_array_equal(np.asarray(read(content, page=5))[..., 3], frames[4, ..., 3])


@pytest.mark.parametrize("format", ["GIF", "PNG"])
@pytest.mark.parametrize("held", [0, 1 << 20])
def test_a_long_animation_plays_from_disk_and_a_short_one_outlives_its_file(
    tmp_path, monkeypatch, held, format
):
    monkeypatch.setattr("pixclust.io.source._HELD_BYTES", held)
    frames = noise(5, 64, 64)
    (path := tmp_path / "a").write_bytes(animated(frames, format))
    packed = pickle.dumps(read(path))
    assert (len(packed) > path.stat().st_size) == bool(held)
    if held:
        path.unlink()
    np.testing.assert_array_equal(np.asarray(pickle.loads(packed)).reshape(*frames.shape, -1)[..., 0], frames)


def test_apng_blends_partial_alpha():
    frames = np.array([[[[0, 0, 255, 128]]], [[[255, 0, 0, 128]]]], np.uint8)
    expected = PIL.Image.alpha_composite(*map(PIL.Image.fromarray, frames))
    np.testing.assert_allclose(np.asarray(read(animated(frames, "PNG", blend=1)))[1], expected, atol=1)


def test_read_reduced_shrinks_a_jpeg_and_takes_one_frame(tmp_path):
    (jpeg := tmp_path / "a.jpg").write_bytes(saved(noise(400, 800, 3), "JPEG"))
    (gif := tmp_path / "a.gif").write_bytes(animated(moving_square(3), "GIF"))
    assert read_reduced(jpeg, 90).shape == (100, 200)
    assert read_reduced(gif, 90).shape == (16, 40)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "AVIF", "TIFF", "BMP"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_cut_off_file_is_one_line_and_nothing_else(tmp_path, capfd, format, share):
    content = saved(noise(64, 64, 3), format)
    (path := tmp_path / "cut").write_bytes(content[: int(len(content) * share)])
    with pytest.raises(FileError, match=r"^\S+cut is cut off or damaged \(.*\)\.$"):
        read(path)
    assert capfd.readouterr().err == ""


def test_files_that_are_not_images(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "empty.png").touch()
    for name, cause in [("text.png", "not an image"), ("empty.png", "is empty"), (".", "is a folder")]:
        with pytest.raises(FileError, match=cause):
            read(tmp_path / name)
    with pytest.raises(MissingFileError, match="does not exist"):
        read(tmp_path / "missing.png")


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "TIFF"])
def test_the_limit_on_pixels_names_the_option_that_lifts_it(format):
    content = saved(noise(10, 10, 3), format)
    with pytest.raises(DataError, match="max_pixels=100"):
        read(content, max_pixels=99)
    assert read(content, max_pixels=100).shape == (10, 10)


def test_a_huge_declared_size_is_refused_before_decoding():
    content = png(noise(1, 1))
    header = chunk(b"IHDR", struct.pack(">2I", 40_000, 40_000) + content[24:29])
    with pytest.raises(DataError, match="1,600,000,000 pixels"):
        read(content[:8] + header + content[33:])


@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [
        ((5, 6), "auto", (5, 6, 1)),
        ((5, 6, 3), "auto", (5, 6, 3)),
        ((7, 5, 6), 0, (5, 6, 7)),
        ((7, 5, 6), None, (7, 5, 6, 1)),
    ],
)
def test_arrays_are_viewed_not_copied(shape, axis, expected):
    array = noise(*shape)[::-1]
    image = as_image(array, axis)
    assert image.data.shape == expected and np.shares_memory(image.data, array)
    assert image.picture == (expected[-1] != 7)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((0, 3)), "empty"),
        (np.zeros((3, 3), complex), "complex"),
        (np.zeros((3, 3), object), "object"),
        (np.zeros(9), "two axes"),
        (np.zeros((3, 8, 8)), "channel_axis"),
        (noise(3, 3, 4), "alpha=True"),
    ],
)
def test_arrays_that_are_refused(array, cause):
    with pytest.raises(DataError, match=cause):
        as_image(array)


def test_the_fourth_channel():
    array = noise(3, 3, 4)
    assert as_image(array, fourth_is_alpha=True).alpha and read(array, alpha=True).picture
    assert read(array, alpha=False).n_bands == as_image(array.astype(np.uint16)).n_bands == 4
    array[..., 3] = 255
    assert as_image(array).data.shape == (3, 3, 3) and as_image(array).picture


def test_a_masked_array_keeps_its_mask():
    assert as_image(np.ma.masked_equal([[1, 2], [3, 1]], 1)).valid.tolist() == [[False, True], [True, False]]


def test_bands_count_from_one_and_keep_their_numbers():
    cube = noise(4, 4, 9, dtype=np.uint16)
    image = read(cube, channel_axis=-1, bands=[9, 2, 4])
    np.testing.assert_array_equal(image, cube[..., [8, 1, 3]])
    np.testing.assert_array_equal(read(image, bands=4), cube[..., 3])
    with pytest.raises(DataError, match="no band 10: it has bands 1-9"):
        read(cube, channel_axis=-1, bands=[10])


@pytest.mark.parametrize("chunks", [None, (7, 40, 2)])
def test_a_band_of_nothing_but_nan_is_dropped(chunks):
    wrap = partial(pytest.importorskip("dask.array").from_array, chunks=chunks) if chunks else np.asarray
    cube = noise(40, 40, 3).astype(np.float32)
    cube[1:, :, 0] = np.nan
    assert as_image(wrap(cube)).n_bands == 3
    cube[..., 1] = np.nan
    with pytest.warns(PixclustWarning, match="left out band 2"):
        assert as_image(wrap(cube)).band_numbers == (1, 3)


@pytest.mark.parametrize(
    "options",
    [
        {"bands": [0]},
        {"page": 0},
        {"stack": "up"},
        {"spacing": (1, -1)},
        {"channel_axis": 0},
        {"alpha": "yes"},
    ],
)
def test_wrong_options(options):
    with pytest.raises(OptionError):
        read(png(noise(3, 3)), **options)


def test_a_small_npy_is_loaded_and_a_large_one_pickles_as_its_path(tmp_path, monkeypatch):
    cube = noise(6, 50, 50)
    np.save(path := tmp_path / "cube.npy", cube)
    assert not isinstance(read(path, channel_axis=0).data, np.memmap)
    monkeypatch.setattr("pixclust.io.formats.npy.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("pixclust.io.reading.IN_MEMORY_BYTES", 0)
    packed = pickle.dumps(read(path, channel_axis=0))
    assert len(packed) < 2000
    np.testing.assert_array_equal(pickle.loads(packed), np.moveaxis(cube, 0, -1))


def test_heif_pixels_outlive_their_decoder():
    # Three flat stripes, encoded losslessly.
    images = [read(Path(__file__).with_name("stripes.heic")) for _ in range(3)]
    stripes = np.repeat([(200, 30, 30), (30, 160, 60), (40, 60, 220)], 16, axis=0)
    for image in images:
        owner = image.data
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        assert owner.flags.owndata
        np.testing.assert_allclose(image.data, np.broadcast_to(stripes, (32, 48, 3)), atol=2)


@pytest.mark.parametrize("source", [png(noise(4, 4, 3)), png(noise(4, 4)), noise(4, 4, 3) / 255])
def test_alpha_cannot_be_asked_of_gray_or_rgb(source):
    with pytest.raises(DataError, match="no alpha"):
        read(source, alpha=True)
    assert not read(source, alpha=False).alpha


def test_the_reordered_bands_of_a_picture_are_a_picture():
    assert read(noise(4, 4, 3), bands=[3, 2, 1]).picture


def test_a_masked_dask_array_keeps_its_mask():
    da = pytest.importorskip("dask.array")
    values = noise(2, 6, 5) % 4
    for array in (
        da.ma.masked_equal(da.from_array(values, 2), 0),
        da.from_array(np.ma.masked_equal(values, 0)),
    ):
        image = as_image(array, 0)
        np.testing.assert_array_equal(image.valid.compute(), values.all(axis=0))
        assert type(image.data.compute()) is np.ndarray
