"""Pillow images, and the formats that are read through Pillow."""

import importlib
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image import profiles
from pixclust.image.animation import read_animation
from pixclust.image.icc import from_icc
from pixclust.image.image import Image
from pixclust.image.orientation import exif_orientation, upright
from pixclust.image.source import Source

#: The modes that NumPy takes as they are. The rest are converted to RGB or RGBA.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def read_with_pillow(source: Source, format: str) -> Image:
    """Read a file of the format that `PIL.{format}ImagePlugin` reads."""
    with source.open() as stream:
        return _read(source, _open(stream, format), format)


def _read(source: Source, picture: Any, format: str) -> Image:
    source.check_size(*picture.size)
    if format in ("Gif", "WebP", "Avif") and picture.is_animated:
        loop = picture.info.get("loop")
        # GIF counts the repeats after the first play, and has no count if there are none.
        plays = 1 if loop is None and format == "Gif" else (loop + (format == "Gif") if loop else 0)
        return read_animation(source, partial(_play, source.held(), format), plays)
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


def from_pillow(picture: Any) -> Image:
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


def _shown(picture: Any, name: str) -> Image:
    pixels, alpha = _pixels(picture)
    is_picture = picture.mode not in ("I", "F")
    if is_picture:
        pixels = profiles.convert(
            pixels, _conversion(picture, pixels.shape[-1] - alpha, pixels.dtype, name), alpha
        )
    pixels = upright(pixels, exif_orientation(picture.info.get("exif")))
    return Image(pixels, picture=is_picture, alpha=alpha, name=name)


def _pixels(picture: Any) -> tuple[np.ndarray, bool]:
    picture.load()
    alpha = picture.has_transparency_data
    if picture.mode.startswith("I;16") and alpha:
        gray = np.asarray(picture)
        return np.dstack([gray, (gray != picture.info["transparency"]) * np.uint16(0xFFFF)]), True
    if picture.mode not in _PLAIN_MODES or (alpha and not picture.mode.endswith("A")):
        picture = picture.convert(("L" if picture.mode in ("1", "L", "La") else "RGB") + "A" * alpha)
    return np.atleast_3d(np.asarray(picture)), alpha


def _conversion(picture: Any, n_bands: int, dtype: np.dtype, name: str) -> profiles.Conversion | None:
    info = picture.info
    if info.get("gamma") and "srgb" not in info and not info.get("icc_profile"):
        return profiles.from_gamma(info["gamma"], info.get("chromaticity", profiles.SRGB_PRIMARIES))
    return from_icc(info.get("icc_profile"), n_bands, dtype, name)


def _play(source: Source, format: str) -> Iterator[tuple[np.ndarray, float]]:
    with source.open() as stream:
        picture = _open(stream, format)
        conversion = _conversion(picture, 3, np.dtype(np.uint8), source.name)
        orientation = exif_orientation(picture.info.get("exif"))
        for index in range(picture.n_frames):
            picture.seek(index)
            pixels = profiles.convert(np.asarray(picture.convert("RGBA")), conversion, alpha=True)
            yield upright(pixels, orientation), picture.info.get("duration", 0)


def _read_avif(source: Source, picture: Any) -> Image:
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
    pixels = upright(profiles.convert(pixels, conversion, alpha), exif_orientation(picture.info.get("exif")))
    return Image(pixels, picture=True, alpha=alpha, name=source.name)


def _deep_pnm(content: bytes, picture: Any) -> np.ndarray:
    """Pillow would give gray as 32 bits, and cut color to 8."""
    if picture.mode == "I":
        return np.asarray(picture).astype(np.uint16)[..., None]
    tile = picture.tile[0]
    top, shape = tile.args[-1], (picture.height, picture.width, 3)
    values = np.ndarray(shape, ">u2" if top > 255 else "u1", content, tile.offset)
    return (values * (0xFFFF / top)).round().astype(np.uint16)
