"""Pillow images, and the formats that are read through Pillow or pillow-heif."""

from __future__ import annotations

import importlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pixclust.errors import PixclustWarning, require
from pixclust.image.image import ColorTable, Image
from pixclust.image.selection import one_of_many
from pixclust.io.color import profiles
from pixclust.io.color.icc import from_icc
from pixclust.io.formats.animation import read_animation, read_sequence
from pixclust.io.formats.orientation import exif_orientation, upright
from pixclust.io.formats.resolution import INCH, METER, Dpi, exif_dpi, jpeg_dpi, to_dpi, upright_dpi
from pixclust.io.source import Source

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage
    from PIL.ImageFile import ImageFile

#: The modes that NumPy takes as they are. The rest are converted to RGB or RGBA.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")

#: A number in a PNM header, after white space and comments.
_PNM_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d+)"

#: The header of a binary PNM file: its kind, width, height and, unless it is bilevel, its highest value.
_PNM_HEADER = re.compile(rb"P(?:(4)|([56]))" + 2 * _PNM_NUMBER + rb"(?(2)" + _PNM_NUMBER + rb")\s")

#: QOI and plain-text PNM do not declare their length. These match where one ends and another follows.
_QOI_END, _PLAIN_PNM_END = re.compile(rb"\0\0\0\0\0\0\0\x01(?=qoif)"), re.compile(rb"\n *(?=P[1-6]\s)")

#: Enough of a file's beginning to hold its header, with any comments.
_HEADER_BYTES = 4096


def read_with_pillow(source: Source, format: str) -> Image:
    """Read a file of the format that `PIL.{format}ImagePlugin` reads."""
    with source.open() as stream:
        if length := _length(stream, format):
            stream.seek(min(length, stream.seek(0, 2)))
            if _length(stream, format):
                kind = "PNM" if format == "Ppm" else format.upper()
                split, read = partial(_files, format=format), partial(read_with_pillow, format=format)
                return read_sequence(source, kind, split, read)
        stream.seek(0)
        return _read(source, _open(stream, format), format)


def _length(stream: BinaryIO, format: str) -> int:
    """The bytes of the file that begins at the stream's position, which is kept. 0 if there is none."""
    head = stream.read(_HEADER_BYTES)
    stream.seek(-len(head), 1)
    if format == "Bmp" and head.startswith(b"BM") and head[6:10] == bytes(4):
        return int.from_bytes(head[2:6], "little")
    if format == "WebP" and head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return 8 + int.from_bytes(head[4:8], "little")
    if format == "Ppm" and (header := _PNM_HEADER.match(head)):
        bilevel, kind, width, height, top = (int(field or 0) for field in header.groups())
        row = (width + 7) // 8 if bilevel else width * (3 if kind == 6 else 1) * (2 if top > 255 else 1)
        return header.end() + row * height
    if format == "Qoi" and head.startswith(b"qoif"):
        return _length_until(stream, _QOI_END)
    if format == "Ppm" and head.startswith((b"P1", b"P2", b"P3")):
        return _length_until(stream, _PLAIN_PNM_END)
    return 0


def _length_until(stream: BinaryIO, end: re.Pattern[bytes]) -> int:
    """The bytes from the stream's position, which is kept, through the first match of `end` or to its end."""
    start, content = stream.tell(), b""
    while not (found := end.search(content)) and (more := stream.read(len(content) + _HEADER_BYTES)):
        content += more
    stream.seek(start)
    return found.end() if found else len(content)


def _files(source: Source, format: str) -> Iterator[bytes]:
    """Each of the files that follow one another."""
    with source.open() as stream:
        size = stream.seek(0, 2)
        stream.seek(0)
        while length := _length(stream, format):
            yield stream.read(min(length, size))


def _read(source: Source, picture: ImageFile, format: str) -> Image:
    source.check_size(*picture.size)
    if format in ("Gif", "WebP", "Avif") and getattr(picture, "is_animated", False):
        loop = picture.info.get("loop")
        # GIF counts the repeats after the first play, and has no count if there are none.
        plays = 1 if loop is None and format == "Gif" else (loop + (format == "Gif") if loop else 0)
        image = read_animation(source, partial(_play, source.held(), format), plays)
        conversion = _conversion(picture, 3, image.dtype, source.name)
        return profiles.to_srgb(replace(image, dpi=_dpi(picture)), conversion)
    if source.min_side:
        picture.draft(None, (source.min_side, source.min_side))
    if source.codes and picture.mode in ("P", "1"):
        return Image(np.asarray(picture)[..., None].astype(np.uint8), name=source.name)
    if format == "Avif":
        return _read_avif(source, picture)
    if format == "Ppm" and (
        picture.mode == "I" or (picture.mode, picture.tile[0].codec_name) == ("RGB", "ppm")
    ):
        return Image(_deep_pnm(source.content(), picture), picture=True, name=source.name)
    return _shown(picture, source.name)


def from_pillow(picture: PillowImage) -> Image:
    """The current frame of a Pillow image, upright and in sRGB."""
    name = getattr(picture, "filename", "") or "the image"
    if getattr(picture, "is_animated", False) and picture.tell() == 0 and picture.format != "MPO":
        message = f"Only the current frame of {name} is used. For all of them, pass the file's path."
        warnings.warn(message, PixclustWarning, stacklevel=2)
    return _shown(picture, name)


def _open(stream: BinaryIO, format: str) -> Any:
    # Unlike `PIL.Image.open`, this imports one plugin only, and leaves the limit on size to us.
    plugin = importlib.import_module(f"PIL.{format}ImagePlugin")
    return getattr(plugin, f"{format}ImageFile")(stream)


def _shown(picture: PillowImage, name: str) -> Image:
    pixels, alpha = _pixels(picture)
    orientation = exif_orientation(picture.info.get("exif"))
    is_picture = picture.mode not in ("I", "F")
    table = partial(_color_table, picture.copy(), orientation) if picture.mode == "P" else None
    pixels = upright(pixels, orientation)
    image = Image(pixels, picture=is_picture, alpha=alpha, name=name, dpi=_dpi(picture), color_table=table)
    if not is_picture:
        return image
    return profiles.to_srgb(image, _conversion(picture, image.n_bands, pixels.dtype, name))


def _color_table(picture: PillowImage, orientation: int) -> ColorTable:
    indices = upright(np.asarray(picture)[..., None], orientation)[..., 0]
    n_entries = max(len(picture.getpalette() or ()) // 3, int(indices.max()) + 1)
    # A row of every index, so that Pillow applies whichever form of transparency the picture has.
    entries = picture.crop((0, 0, n_entries, 1))
    entries.frombytes(bytes(range(n_entries)))
    return ColorTable(indices, np.asarray(entries.convert("RGBA"))[0])


def _dpi(picture: PillowImage) -> Dpi | None:
    info = picture.info
    across, down = map(float, info.get("dpi") or (0, 0))
    if picture.format in ("JPEG", "MPO"):  # Pillow makes up 72 dpi, and ignores EXIF's vertical resolution.
        dpi = jpeg_dpi(info.get("jfif_unit", 0), info.get("jfif_density", (0, 0)), info.get("exif"))
    elif picture.format in ("PNG", "BMP") and across:
        dpi = to_dpi(across * METER, down * METER, METER)
    elif across > 1:  # Pillow gives 1 for a TIFF that has no resolution.
        dpi = to_dpi(across, down, INCH)
    else:
        across, down = info.get("aspect", (0, 0))
        dpi = exif_dpi(info.get("exif")) or to_dpi(across, down, None)
    return upright_dpi(dpi, exif_orientation(info.get("exif")))


def _pixels(picture: PillowImage) -> tuple[np.ndarray, bool]:
    picture.load()
    alpha = picture.has_transparency_data
    if picture.mode.startswith("I;16") and alpha:
        gray = np.asarray(picture)
        return np.dstack([gray, (gray != picture.info["transparency"]) * np.uint16(0xFFFF)]), True
    if picture.mode not in _PLAIN_MODES or (alpha and not picture.mode.endswith("A")):
        picture = picture.convert(("L" if picture.mode in ("1", "L", "La") else "RGB") + "A" * alpha)
    return np.atleast_3d(np.asarray(picture)), alpha


def _conversion(picture: PillowImage, n_bands: int, dtype: np.dtype, name: str) -> profiles.Conversion | None:
    info = picture.info
    if info.get("gamma") and "srgb" not in info and not info.get("icc_profile"):
        return profiles.from_gamma(info["gamma"], info.get("chromaticity", profiles.SRGB_PRIMARIES))
    return from_icc(info.get("icc_profile"), n_bands, dtype, name)


def _play(source: Source, format: str) -> Iterator[tuple[np.ndarray, float]]:
    with source.open() as stream:
        picture = _open(stream, format)
        orientation = exif_orientation(picture.info.get("exif"))
        for index in range(picture.n_frames):
            picture.seek(index)
            pixels = np.asarray(picture.convert("RGBA"))
            yield upright(pixels, orientation), picture.info.get("duration", 0)


def _read_avif(source: Source, picture: PillowImage) -> Image:
    """Pillow reads the metadata, but would cut 10 and 12 bits to 8 and ignore the color code points."""
    import imagecodecs

    content = source.content()
    pixels = np.atleast_3d(imagecodecs.avif_decode(content))
    if pixels.dtype != np.uint8:
        twelve_bits = content[content.index(b"av1C") + 6] & 0x20
        pixels = profiles.widen(pixels, 12 if twelve_bits else 10)
    alpha = pixels.shape[-1] in (2, 4)
    conversion = _conversion(picture, pixels.shape[-1] - alpha, pixels.dtype, source.name)
    if not picture.info.get("icc_profile") and (box := content.find(b"colrnclx")) > 0:
        conversion = profiles.from_cicp(content[box + 9], content[box + 11])
    pixels = upright(pixels, exif_orientation(picture.info.get("exif")))
    image = Image(pixels, picture=True, alpha=alpha, name=source.name, dpi=_dpi(picture))
    return profiles.to_srgb(image, conversion)


def read_heif(source: Source) -> Image:
    """Read the primary image, or `source.page`. libheif turns it upright."""
    pillow_heif = require("pillow_heif", "heic", f"Reading {source.name}")
    file = pillow_heif.open_heif(source.content(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    stored = file[source.choose_page(len(file), "images", file.primary_index)]
    source.check_size(*stored.size)
    pixels = np.atleast_3d(np.array(stored))[:, : stored.size[0]]
    pixels = profiles.widen(pixels, stored.info["bit_depth"])
    alpha = pixels.shape[-1] in (2, 4)
    if stored.premultiplied_alpha:
        pixels = profiles.straighten(pixels)
    codes = stored.info.get("nclx_profile")
    if codes and not stored.info.get("icc_profile"):
        conversion = profiles.from_cicp(codes["color_primaries"], codes["transfer_characteristics"])
    else:
        conversion = from_icc(
            stored.info.get("icc_profile"), pixels.shape[-1] - alpha, pixels.dtype, source.name
        )
    exif = stored.info.get("exif")
    dpi = upright_dpi(exif_dpi(exif), exif_orientation(exif))
    image = Image(pixels, picture=True, alpha=alpha, name=source.name, dpi=dpi)
    return one_of_many(profiles.to_srgb(image, conversion), len(file), "images")


def _deep_pnm(content: bytes, picture: Any) -> np.ndarray:
    """Pillow would give gray as 32 bits, and cut color to 8."""
    if picture.mode == "I":
        return np.asarray(picture).astype(np.uint16)[..., None]
    tile = picture.tile[0]
    top, shape = tile.args[-1], (picture.height, picture.width, 3)
    values = np.ndarray(shape, ">u2" if top > 255 else "u1", content, tile.offset)
    return (values * (0xFFFF / top)).round().astype(np.uint16)
