"""Reading JPEG straight into an array, which saves importing Pillow and copying out of it."""

import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np

from pixclust.image import profiles
from pixclust.image.icc import from_icc
from pixclust.image.image import Image
from pixclust.image.orientation import exif_orientation, upright
from pixclust.image.source import Source

_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _EXIF, _ICC = 0xDA, 0xE1, 0xE2
_END_OF_IMAGE = b"\xff\xd9"


def read_jpeg(source: Source) -> Image:
    content = source.content()
    exif, profile_parts = b"", []
    for marker, body in _header_segments(content):
        if marker in _START_OF_FRAME:
            depth, height, width, n_bands = struct.unpack_from(">B2HB", body)
        elif marker == _EXIF and body.startswith(b"Exif\0"):
            exif = exif or body
        elif marker == _ICC and body.startswith(b"ICC_PROFILE\0"):
            profile_parts.append(body)
    source.check_size(width, height)
    if n_bands == 4 or (source.min_side and depth == 8):
        # Pillow knows the ways that CMYK is stored, and can decode at a fraction of the size.
        from pixclust.image.pillow import read_with_pillow

        return read_with_pillow(source, "Jpeg")
    pixels = profiles.widen(np.atleast_3d(imagecodecs.jpeg8_decode(content)), depth)
    profile = b"".join(part[14:] for part in sorted(profile_parts))
    pixels = profiles.convert(pixels, from_icc(profile, n_bands, pixels.dtype, source.name), alpha=False)
    return Image(upright(pixels, exif_orientation(exif)), picture=True, name=source.name)


def _header_segments(content: bytes) -> Iterator[tuple[int, bytes]]:
    position = 2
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
            yield marker, content[position + 4 : position + 2 + length]
            position += 2 + length
    raise EOFError("it ends early")
