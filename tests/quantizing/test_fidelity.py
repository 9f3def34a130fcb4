"""What `quantize` keeps of a file: its gamut, indices, black and white; and what it refuses."""

import io
import json

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageCms
import pillow_heif
import pytest
from click.testing import CliRunner

import pixclust
from pixclust.cli.commands.quantize import command
from pixclust.errors import DataError
from pixclust.io.color import profiles
from pixclust.io.formats import png_chunks

P3 = profiles.from_cicp(12, 13).profile

#: Two reds of Display P3 that both clip to the red of sRGB.
REDS = np.kron([[[255, 0, 0], [241, 0, 0]]], np.ones((8, 8, 1))).astype(np.uint8)


def encoded(pixels, format="PNG", **options):
    stream = io.BytesIO()
    (PIL.Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(
        stream, format, **options
    )
    return stream.getvalue()


def saved(result, format="png"):
    stream = io.BytesIO()
    result.save(stream, format)
    return PIL.Image.open(stream)


def rgb(picture):
    return np.asarray(picture.convert("RGB"))


def noise(seed=0):
    return np.random.default_rng(seed).integers(30, 220, (128, 128, 3), np.uint8)


def records(*arguments):
    done = CliRunner().invoke(command, [*map(str, arguments), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("format", ["png", "webp"])
@pytest.mark.parametrize("opened", [bytes, pixclust.read, lambda file: PIL.Image.open(io.BytesIO(file))])
@pytest.mark.parametrize("pixels", [REDS, np.insert(REDS, 3, 255, axis=2)])
def test_a_wide_gamut_is_kept(pixels, opened, format):
    result = pixclust.quantize(opened(encoded(pixels, icc_profile=P3)))
    picture = saved(result, format)
    assert result.quality == 100 and picture.info["icc_profile"] == P3
    assert np.array_equal(rgb(picture), REDS) and np.array_equal(rgb(result.to_pil()), REDS)
    assert (result.render() == (255, 0, 0)).all() and (rgb(saved(result, "gif")) == (255, 0, 0)).all()


def test_code_points_become_a_profile_of_the_same_colors():
    file = encoded(noise()[:8, :8])
    file = file[:33] + png_chunks.chunk(b"cICP", bytes([12, 13, 0, 1])) + file[33:]
    picture = saved(pixclust.quantize(file))
    assert np.array_equal(rgb(picture), noise()[:8, :8])
    profile, srgb = io.BytesIO(picture.info["icc_profile"]), PIL.ImageCms.createProfile("sRGB")
    shown = PIL.ImageCms.profileToProfile(picture.convert("RGB"), profile, srgb)
    assert np.abs(rgb(shown).astype(int) - pixclust.read(file)).max() <= 2


def test_an_animation_keeps_its_gamut():
    file = encoded(REDS, icc_profile=P3, save_all=True, append_images=[PIL.Image.fromarray(REDS[:, ::-1])])
    picture = saved(pixclust.quantize(file))
    picture.seek(1)
    assert picture.info["icc_profile"] == P3 and np.array_equal(rgb(picture), REDS[:, ::-1])


def test_stacked_frames_keep_their_gamut():
    files = [encoded(frame, icc_profile=P3) for frame in (REDS, REDS[:, ::-1])]
    result = pixclust.quantize(pixclust.read(files, stack="frames"))
    assert result.profile == P3 and result.quality == 100
    assert np.array_equal(result.stored_palette[result.indices], [REDS, REDS[:, ::-1]])


def test_heic_keeps_its_gamut():
    stream = io.BytesIO()
    pillow_heif.from_pillow(PIL.Image.fromarray(REDS)).save(stream, icc_profile=P3)
    assert saved(pixclust.quantize(stream.getvalue())).info["icc_profile"] == P3


def test_pixels_drawn_after_reading_count():
    image = pixclust.read(encoded(REDS, icc_profile=P3))
    image.data[0, 0] = 0, 0, 255
    assert pixclust.quantize(image).render()[0, 0].tolist() == [0, 0, 255]


def test_given_colors_are_srgb():
    file = encoded(noise(), icc_profile=P3)
    result = pixclust.quantize(file, 8, keep="red")
    assert [255, 0, 0] in result.palette.tolist() and [234, 51, 35] in result.stored_palette.tolist()
    clipped = pixclust.quantize(encoded(REDS, icc_profile=P3), palette=["red", "blue"])
    assert clipped.profile is None and clipped.quality < 50


def test_mixed_gamuts_share_the_widest(tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(np.full((8, 8, 3), (255, 0, 0), np.uint8)))
    (tmp_path / "b.png").write_bytes(encoded(REDS, icc_profile=P3))
    (tmp_path / "c.png").write_bytes(encoded(np.full((8, 8), 90, np.uint8)))
    files = sorted(tmp_path.iterdir())
    records(*files, "--shared-palette", "-o", f"{tmp_path}/out/")
    by_command = [PIL.Image.open(tmp_path / "out" / file.name) for file in files]
    for plain, wide, gray in (by_command, map(saved, pixclust.quantize(files))):
        assert plain.info["icc_profile"] == P3 and (rgb(plain) == (234, 51, 35)).all()
        assert np.array_equal(rgb(wide), REDS) and (rgb(gray) == 90).all()


@pytest.mark.parametrize(("suffix", "lossless"), [("png", True), ("gif", False)])
def test_clipping_is_not_lossless(tmp_path, suffix, lossless):
    (tmp_path / "a.png").write_bytes(encoded(REDS, icc_profile=P3))
    (record,) = records(tmp_path / "a.png", "-o", tmp_path / f"b.{suffix}")
    assert record["lossless"] == (record["quality"] == 100) == lossless


def test_quality_is_judged_against_the_stored_values():
    deep = np.array([[0, 257 * 200]], np.uint16)
    assert pixclust.quantize(deep).quality == 100
    assert 99 < pixclust.quantize(deep + 1).quality < 100
    assert pixclust.quantize(PIL.Image.new("CMYK", (4, 4), (9, 9, 9, 9))).quality < 100


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", None])
def test_an_indexed_picture_keeps_its_indices(format):
    indices = np.random.default_rng(0).choice(np.array([0, 7, 15, 255], np.uint8), (20, 30))
    table = np.random.default_rng(1).integers(0, 256, (256, 3), np.uint8)
    table[15] = table[7]
    source = PIL.Image.fromarray(indices)
    source.putpalette(table.tobytes())
    source = encoded(source, format, optimize=False) if format else source
    result = pixclust.quantize(source)
    assert np.array_equal(result.palette, table) and result.quality == 100
    for suffix in ("png", "gif", "bmp"):
        assert np.array_equal(saved(result, suffix), indices)
    assert np.array_equal(pixclust.quantize(source, 4).render(), table[indices])


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_measurements_are_refused_or_stretched(dtype):
    counts = np.linspace(100, 4095, 10_000).reshape(100, 100).astype(dtype)
    with pytest.raises(DataError, match="--stretch"):
        pixclust.quantize(counts)
    result = pixclust.quantize(counts, stretch=True)
    assert np.abs(result.render()[..., 0].ravel() - np.linspace(0, 255, 10_000)).max() < 2.5
    assert result.quality < 100


def _twelve_bits(shape=(200, 300)):
    return np.random.default_rng(0).integers(100, 4096, shape, np.uint16)


@pytest.mark.parametrize("stray", [np.s_[7, 9], np.s_[3::40, 5::40], np.s_[:, 17], np.s_[:10, :20]])
@pytest.mark.parametrize("shape", [(200, 300), (200, 300, 3)])
def test_hot_pixels_and_labels_do_not_hide_measurements(shape, stray):
    counts = _twelve_bits(shape)
    counts[stray] = 65535
    with pytest.raises(DataError, match="reach only 4095"):
        pixclust.quantize(counts)


def test_a_dark_picture_with_a_light_or_with_thin_lines_is_not_refused():
    rows, columns = np.mgrid[-50:150, -50:250]
    star = (60_000 * np.exp(-(rows**2 + columns**2) / 4)).astype(np.uint16)
    assert pixclust.quantize(_twelve_bits() + star).render().max() > 230
    line = np.zeros((400, 300), np.uint16)
    line[50], line[51] = 65535, 900
    assert pixclust.quantize(line).render().max() == 255


def test_a_scene_is_refused_and_a_dark_photo_is_not():
    cube = np.random.default_rng(0).integers(0, 12_000, (20, 20, 6), np.uint16)
    with pytest.raises(DataError, match="scene's bands"):
        pixclust.quantize(pixclust.read(cube, bands=[3, 2, 1], channel_axis=-1))
    assert pixclust.quantize(imagecodecs.png_encode(cube[..., :3].copy())).render().max() > 40
    assert pixclust.quantize(noise() // 32).render().max() == 6


@pytest.mark.parametrize("dither", ["diffusion", "ordered", "none"])
@pytest.mark.parametrize("colors", [17, 256])
def test_pure_black_and_white_survive(colors, dither):
    pixels = noise()
    pixels[5, 5], pixels[9, 9], pixels[20:40], pixels[50:70] = 0, 255, 6, 250
    result = pixclust.quantize(pixels, colors, dither=dither)
    assert len(result.palette) == colors
    assert not result.render()[5, 5].any() and (result.render()[9, 9] == 255).all()


def test_a_pixel_that_fades_to_black_gets_there():
    frames = [noise(), noise()]
    frames[0][:20], frames[1][:20] = 2, 0
    assert not pixclust.quantize(frames, 64).render()[1, :20].any()


def test_a_tiff_keeps_its_gamut_and_indices():
    assert np.array_equal(rgb(saved(pixclust.quantize(encoded(REDS, "TIFF", icc_profile=P3)))), REDS)
    assert pixclust.quantize(encoded(PIL.Image.new("CMYK", (4, 4), (9, 9, 9, 9)), "TIFF")).quality < 100
    labels = PIL.Image.fromarray(REDS[..., 0].copy())
    labels.putpalette(noise().tobytes()[:768])
    assert np.array_equal(pixclust.quantize(encoded(labels, "TIFF")).indices, REDS[..., 0])
