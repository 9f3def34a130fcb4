import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from pixclust import quantize
from pixclust.errors import DataError, OptionError

#: Transparent, faint, nearly opaque and opaque.
VEILED = np.array([[[0, 0, 0, 0], [255, 0, 0, 51], [0, 0, 255, 204], [0, 255, 0, 255]]], np.uint8)


def saved(result, format=None, **options):
    stream = io.BytesIO()
    result.save(stream, format, **options)
    return stream.getvalue()


def shown(content, mode="RGBA"):
    return np.asarray(Image.open(io.BytesIO(content)).convert(mode))


@pytest.mark.parametrize("suffix", ["png", "gif", "webp", "bmp", "PNG"])
@pytest.mark.parametrize("k", [2, 5, 256])
def test_every_format_holds_the_result(photo, tmp_path, suffix, k):
    result = quantize(photo[:61, :75], k)
    result.save(tmp_path / f"a.{suffix}")
    with Image.open(tmp_path / f"a.{suffix}") as picture:
        assert picture.format == suffix.upper()
        assert np.array_equal(picture.convert("RGB"), result.render())
    assert saved(result, suffix) == (tmp_path / f"a.{suffix}").read_bytes()


@pytest.mark.parametrize(("k", "depth"), [(2, 1), (3, 2), (4, 2), (16, 4), (17, 8)])
def test_png_has_the_smallest_depth_and_the_same_indices(photo, k, depth):
    result = quantize(photo[:61, :75], k)
    content = saved(result)
    assert tuple(content[24:26]) == (depth, 3)
    assert np.array_equal(Image.open(io.BytesIO(content)), result.indices)


def test_a_gray_photo_is_filtered_and_about_as_small_as_a_gray_png(photo):
    gray, plain = photo[..., 1], io.BytesIO()
    Image.fromarray(gray).save(plain, "PNG")
    content = saved(quantize(gray))
    assert np.array_equal(shown(content, "L"), gray)
    assert len(content) < 1.1 * plain.tell()


def test_a_higher_level_gives_the_same_pixels_in_fewer_bytes(photo):
    result = quantize(photo)
    quick, small = saved(result, level=1), saved(result, level=12)
    assert len(small) < len(quick)
    assert np.array_equal(shown(small), shown(quick))


@pytest.mark.parametrize("format", ["png", "webp"])
def test_partial_transparency_is_kept(format):
    result = quantize(VEILED)
    assert np.array_equal(shown(saved(result, format)), VEILED)
    assert np.array_equal(result.to_pil().convert("RGBA"), VEILED)


def test_gif_cuts_at_half_opacity_or_blends_with_a_matte():
    result = quantize(VEILED)
    plain, blended = shown(saved(result, "gif"))[0], shown(saved(result, "gif", matte="black"))[0]
    assert plain[:, 3].tolist() == [0, 0, 255, 255]
    assert plain[2].tolist() == [0, 0, 255, 255]
    assert blended[0, 3] == 0
    assert blended[1:].tolist() == [[51, 0, 0, 255], [0, 0, 204, 255], [0, 255, 0, 255]]


def test_bmp_blends_with_white():
    pixels = shown(saved(quantize(VEILED), "bmp"), "RGB")[0]
    assert pixels.tolist() == [[255, 255, 255], [255, 204, 204], [51, 51, 255], [0, 255, 0]]


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("mode", ["RGB", "L", "1"])
def test_a_tiny_png_loses_its_metadata_and_never_grows(tmp_path, mode, orientation):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112], exif[0x010F] = orientation, "secret"
    text.add_text("Author", "secret")
    picture = Image.fromarray(np.arange(0, 240, 10, np.uint8).reshape(2, 4, 3)).convert(mode)
    picture.save(tmp_path / "a.png", exif=exif, pnginfo=text, optimize=True)
    picture.save(tmp_path / "bare.png", optimize=True)
    content = saved(quantize(tmp_path / "a.png"))
    assert b"secret" not in content
    assert np.array_equal(shown(content), np.rot90(picture.convert("RGBA"), -(orientation == 6)))
    assert len(content) <= (tmp_path / ("a.png" if orientation == 6 else "bare.png")).stat().st_size


def test_a_tiny_png_keeps_the_gamma_that_its_colors_need(tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", (100_000).to_bytes(4))
    Image.fromarray(np.arange(0, 240, 10, np.uint8)[None]).save(tmp_path / "a.png", pnginfo=info)
    assert saved(quantize(tmp_path / "a.png")) == (tmp_path / "a.png").read_bytes()


def test_a_given_palette_is_written_even_if_the_original_is_smaller(tmp_path):
    Image.new("RGB", (1, 1), "red").save(tmp_path / "a.png")
    written = Image.open(io.BytesIO(saved(quantize(tmp_path / "a.png", palette=["blue", "red", "lime"]))))
    assert written.getpalette() == [0, 0, 255, 255, 0, 0, 0, 255, 0]


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("a.jpg", {}, OptionError, "use .png, .gif, .webp or .bmp"),
        ("a.png", {"matte": "white"}, OptionError, "matte cannot apply"),
        ("a.gif", {"matte": "#ffffff80"}, OptionError, "one opaque color"),
        ("a.gif", {"level": 9}, OptionError, "level cannot apply"),
        ("a.gif", {"duration": 40}, DataError, "not an animation"),
    ],
)
def test_a_refused_save_leaves_the_old_file(tmp_path, name, options, error, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(error, match=message):
        quantize(VEILED).save(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_file_over_max_bytes_is_not_written(photo, tmp_path):
    result, path = quantize(photo[:50, :50], 8), tmp_path / "a.png"
    size = result.save(path)
    assert size == path.stat().st_size == result.save(path, max_bytes=size)
    with pytest.raises(DataError, match="not saved"):
        quantize(photo[:60, :60]).save(path, max_bytes=size)
    assert [each.stat().st_size for each in tmp_path.iterdir()] == [size]
