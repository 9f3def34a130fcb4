"""What pictures say beside their pixels: resolution, range, timing and further images."""

import io
import sys

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.errors import MissingExtraError
from pixclust.io.formats import png_chunks

PICTURE = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8))


def encoded(format, picture=PICTURE, **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def exif(tags):
    block = PIL.Image.Exif()
    block.update(tags)
    return block.tobytes()


def with_chunk(file, kind, body):
    return file[:33] + png_chunks.chunk(kind, body) + file[33:]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "BMP"])
def test_resolution_is_read(format):
    file = encoded(format, dpi=(204, 98))
    assert pixclust.read(file).dpi == pixclust.read(PIL.Image.open(io.BytesIO(file))).dpi == (204, 98)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF", "GIF"])
def test_no_resolution_is_made_up(format):
    assert pixclust.read(PIL.Image.open(io.BytesIO(encoded(format, exif=exif({274: 1}))))).dpi is None


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF"])
def test_exif_resolution_turns_with_the_picture(format):
    image = pixclust.read(encoded(format, exif=exif({274: 6, 282: 100.0, 283: 50.0, 296: 3})))
    assert image.shape == (32, 24) and image.dpi == pytest.approx((127, 254))


def test_resolution_is_written(tmp_path):
    file = encoded("PNG", dpi=(204, 98))
    classes, few = pixclust.segment(file, 3), pixclust.quantize(file, 8)
    classes.save(tmp_path / "labels.png")
    for suffix in ("png", "jpg", "webp"):
        classes.save(tmp_path / f"render.{suffix}", render=True)
    for suffix in ("png", "bmp", "webp"):
        few.save(tmp_path / f"few.{suffix}")
    assert [pixclust.read(path).dpi for path in tmp_path.iterdir()] == [(204, 98)] * 7


def test_an_aspect_ratio_stays_one(tmp_path):
    body = (2).to_bytes(4) + (1).to_bytes(4) + b"\0"
    pixclust.quantize(with_chunk(encoded("PNG"), b"pHYs", body), 8).save(tmp_path / "a.png")
    assert PIL.Image.open(tmp_path / "a.png").info["aspect"] == (2, 1)


@pytest.mark.parametrize(("dtype", "step"), [(np.uint8, 1), (np.uint16, 256)])
def test_narrow_range_is_expanded(dtype, step):
    file = encoded("PNG", PIL.Image.fromarray(np.array([[5, 16, 89, 235, 250]], dtype) * step))
    top = np.iinfo(dtype).max
    image = pixclust.read(with_chunk(file, b"cICP", bytes([1, 13, 0, 0])))
    assert np.asarray(image).tolist() == [[0, 0, top // 3, top, top]]


@pytest.mark.parametrize("render", [False, True])
def test_a_fast_gif_of_labels_keeps_its_speed(tmp_path, render):
    frames = [PICTURE.rotate(6 * turn) for turn in range(1, 60)]
    result = pixclust.segment(encoded("PNG", save_all=True, append_images=frames, duration=1000 / 60), 3)
    with pytest.warns(pixclust.PixclustWarning, match="50 frames a second"):
        result.save(tmp_path / "a.gif", render=render)
    durations = pixclust.read(tmp_path / "a.gif").timing.durations
    assert min(durations) >= 20 and sum(durations) == pytest.approx(1000, abs=20)


def test_the_other_half_of_a_stereo_pair_is_recorded():
    assert pixclust.read(encoded("MPO", save_all=True, append_images=[PICTURE])).omitted == (
        "1 of its 2 images",
    )
    assert pixclust.read(encoded("JPEG")).omitted == ()


def test_heic_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(MissingExtraError, match=r"\[heic\]"):
        pixclust.read(b"\0\0\0\x18ftypheic" + bytes(20))
