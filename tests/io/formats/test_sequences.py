import io

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.errors import DataError, FileError

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 20, 27, 3), np.uint8)


def encoded(pixels, format, mode="RGB", **options):
    PIL.Image.fromarray(pixels).convert(mode).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *[("JPEG", mode) for mode in ("RGB", "L", "CMYK")],
        *[("PPM", mode) for mode in ("RGB", "L", "1")],
        *[("TIFF", mode) for mode in ("RGB", "L", "P")],
        ("QOI", "RGB"),
        ("BMP", "RGB"),
        ("WEBP", "RGB"),
    ],
)
def test_files_that_follow_one_another_are_frames(format, mode):
    files = [encoded(frame, format, mode, progressive=True) for frame in FRAMES]
    clip = pixclust.read(b"".join(files), fps=25)
    assert clip.timing.durations == (40,) * 3
    for frame, file in zip(np.asarray(clip), files, strict=True):
        assert (np.atleast_3d(frame) == np.atleast_3d(pixclust.read(file))).all()
    with pytest.raises(DataError, match="not still pictures of one size"):
        pixclust.read(encoded(FRAMES[0, :9], format, mode) + files[0])
    with pytest.raises(FileError, match="cut off"):
        pixclust.read(b"".join(files)[:-20])


def test_plain_pnm_files_are_frames():
    files = [
        b"P3\n# P3 a\n27 20\n255\n" + " ".join(map(str, frame.ravel())).encode() + b"\n" for frame in FRAMES
    ]
    assert np.array_equal(pixclust.read(b"".join(files)), FRAMES)


def test_tiff_files_in_a_row(tmp_path):
    files = [encoded(frame, "TIFF", compression="tiff_lzw") for frame in FRAMES]
    (tmp_path / "a.tif").write_bytes(b"".join(files))
    assert np.array_equal(pixclust.read(tmp_path / "a.tif"), FRAMES)
    assert np.array_equal(pixclust.read(tmp_path / "a.tif", page=2), FRAMES[1])
    exif = b"II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\1\0\0\0\0\0\0\0"
    assert np.array_equal(pixclust.read(files[0] + exif), FRAMES[0])
    pages = encoded(FRAMES[0], "TIFF", save_all=True, append_images=[PIL.Image.fromarray(FRAMES[1])])
    for file in (pages, encoded(FRAMES[0], "TIFF", "F")):
        with pytest.raises(DataError, match="several TIFF files"):
            pixclust.read(file + file)


def test_deep_pnm_with_comments():
    deep = FRAMES * np.uint16(250)
    content = b"".join(b"P6\n# 1 2\n27 20\n65535\n" + frame.astype(">u2").tobytes() for frame in deep)
    assert np.array_equal(pixclust.read(content), deep)


def test_what_a_camera_adds_to_a_jpeg_is_not_a_frame():
    main, other, small = (encoded(pixels, "JPEG") for pixels in (FRAMES[0], FRAMES[1], FRAMES[1, :8, :8]))
    thumbnails = encoded(FRAMES[0], "JPEG", comment=small + small)
    for content in (
        thumbnails,
        main + small,
        main + b"trailer" + other + other,
        main + b"\xff\xd8\xff junk",
        encoded(FRAMES[0], "JPEG", xmp=b"<Container:Directory/>") + other,
        encoded(FRAMES[0], "MPO", save_all=True, append_images=[PIL.Image.fromarray(FRAMES[1])]),
    ):
        assert np.array_equal(pixclust.read(content), pixclust.read(main))
    assert pixclust.read(thumbnails * 2).shape == (2, 20, 27)
    assert pixclust.read((main + bytes(5)) * 3).shape == (3, 20, 27)
