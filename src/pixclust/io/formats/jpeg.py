"""Reading JPEG straight into an array, which saves importing Pillow and copying out of it."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

import imagecodecs
import numpy as np

from pixclust.image.image import Image
from pixclust.image.selection import one_of_many
from pixclust.io.color import profiles
from pixclust.io.color.icc import from_icc
from pixclust.io.formats.orientation import directory_entries, exif_orientation, upright
from pixclust.io.formats.resolution import jpeg_dpi, upright_dpi
from pixclust.io.source import Source

_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _JFIF, _EXIF, _ICC = 0xDA, 0xE0, 0xE1, 0xE2
_END_OF_IMAGE = b"\xff\xd9"

#: A pattern finds the end of the pixels faster than `bytes.find` does.
_END = re.compile(_END_OF_IMAGE)

#: What lies between two files of a sequence, up to the start of the next. Webcams pad their frames.
_PADDING = re.compile(rb"[\0\xff\r\n]*?(?=\xff\xd8\xff)")

#: The tag of a multi-picture (MPO) index that lists the images, in 16 bytes each.
_MP_ENTRIES = 0xB002

#: The kinds of entry that only serve the main picture: thumbnails and gain maps.
_MP_AUXILIARY = (1, 5)


def read_jpeg(source: Source) -> Image:
    content = source.content()
    if not source.min_side and _is_sequence(content):  # Finding out means scanning the whole first picture.
        from pixclust.io.formats.animation import read_sequence

        return read_sequence(source, "JPEG", _files, lambda each: _read_one(each, each.content()))
    return _read_one(source, content)


def _is_sequence(content: bytes) -> bool:
    """Whether another picture follows the first, and does not belong to it.

    Cameras append smaller previews, and pictures such as depth maps that an MPO index or XMP lists.
    """
    second = _next_file(content, 0)
    if second is None:
        return False
    for marker, body, _ in _header_segments(content):
        if (marker == _ICC and body.startswith(b"MPF\0")) or (marker == _EXIF and b":Directory" in body):
            return False
    try:
        return _n_pixels(content, second) >= _n_pixels(content, 0)
    except (EOFError, struct.error):
        return False


def _n_pixels(content: bytes, start: int) -> int:
    for marker, body, _ in _header_segments(content, start):
        if marker in _START_OF_FRAME:
            return math.prod(struct.unpack_from(">2H", body, 1))
    return 0


def _next_file(content: bytes, start: int) -> int | None:
    """Where a JPEG file begins right after the one at `start`, if one does."""
    # The header may hold a thumbnail, with an end marker of its own.
    scan = max((end for _, _, end in _header_segments(content, start)), default=start)
    end = _END.search(content, scan)
    padding = end and _PADDING.match(content, end.end())
    return padding.end() if padding else None


def _files(source: Source) -> Iterator[bytes]:
    """Each of the JPEG files that follow one another."""
    content, start = source.content(), 0
    while (end := _next_file(content, start)) is not None:
        yield content[start:end]
        start = end
    yield content[start:]


def _read_one(source: Source, content: bytes) -> Image:
    exif, profile_parts = b"", []
    unit, density, n_images = 0, [0, 0], 1
    for marker, body, _ in _header_segments(content):
        if marker in _START_OF_FRAME:
            depth, height, width, n_bands = struct.unpack_from(">B2HB", body)
        elif marker == _JFIF and body.startswith(b"JFIF\0") and len(body) >= 12:
            unit, *density = struct.unpack_from(">B2H", body, 7)
        elif marker == _ICC and body.startswith(b"MPF\0"):
            n_images = _count_pictures(body[4:])
        elif marker == _EXIF and body.startswith(b"Exif\0"):
            exif = exif or body
        elif marker == _ICC and body.startswith(b"ICC_PROFILE\0"):
            profile_parts.append(body)
    source.check_size(width, height)
    if n_bands == 4 or (source.min_side and depth == 8):
        # Pillow knows the ways that CMYK is stored, and can decode at a fraction of the size.
        from pixclust.io.formats.pillow import read_with_pillow

        return one_of_many(read_with_pillow(source, "Jpeg"), n_images, "images")
    pixels = profiles.widen(np.atleast_3d(imagecodecs.jpeg8_decode(content)), depth)
    profile = b"".join(part[14:] for part in sorted(profile_parts))
    orientation = exif_orientation(exif)
    dpi = upright_dpi(jpeg_dpi(unit, density, exif), orientation)
    image = Image(upright(pixels, orientation), picture=True, name=source.name, dpi=dpi)
    image = profiles.to_srgb(image, from_icc(profile, n_bands, pixels.dtype, source.name))
    return one_of_many(image, n_images, "images")


def _count_pictures(index: bytes) -> int:
    """The pictures that an MPO index lists, such as the two of a stereo pair. A damaged one lists one."""
    with suppress(struct.error):
        for order, tag, _, offset in directory_entries(index):
            if tag == _MP_ENTRIES:
                size, first = struct.unpack_from(order + "2I", index, offset + 4)
                entries = struct.iter_unpack(order + "I12x", index[first : first + size])
                return sum(flags >> 16 & 0xFF not in _MP_AUXILIARY for (flags,) in entries)
    return 1


def _header_segments(content: bytes, start: int = 0) -> Iterator[tuple[int, bytes, int]]:
    """Yield the marker, the body and the end of each segment before the pixels of the file at `start`."""
    position = start + 2
    while 0 <= (position := content.find(b"\xff", position)) <= len(content) - 4:
        marker, length = struct.unpack_from(">BH", content, position + 1)
        if marker in (0, 0xFF):  # Padding.
            position += 1
        elif marker == _START_OF_SCAN:
            # libjpeg would fill the missing part of a cut-off file with gray.
            if content.rfind(_END_OF_IMAGE, position) < 0:
                break
            return
        else:
            end = position + 2 + length
            yield marker, content[position + 4 : end], end
            position = end
    raise EOFError("it ends early")
