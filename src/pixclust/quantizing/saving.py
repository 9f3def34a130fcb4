"""Writing indices and a palette as PNG, GIF, WebP or BMP."""

import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image, Timing
from pixclust.image.paint import paint
from pixclust.io.files.atomic import Target
from pixclust.io.files.suffixes import output_format
from pixclust.io.formats import png_chunks
from pixclust.io.formats.gif import write_gif
from pixclust.io.formats.indexed_png import bit_depth, write_indexed_png
from pixclust.io.source import Source
from pixclust.io.writing import check_target, saving, timing_of
from pixclust.limits import MAX_COLORS
from pixclust.pipeline.pictures import open_picture, packed_frames
from pixclust.quantizing.options import color_rows

FORMATS = ("png", "gif", "webp", "bmp")

#: The formats that are written with an ICC profile. The others get sRGB colors.
WITH_PROFILE = ("png", "webp")

#: At the first level libdeflate searches for the best parse, which makes a file 5% smaller and takes four
#: times as long. That is worth it up to the first number of pixels; for plain pictures, up to the second;
#: and up to the third if indices are packed, as that leaves half the bytes or fewer.
_THOROUGH_LEVEL, _QUICK_LEVEL = 10, 7
_THOROUGH_PIXELS, _THOROUGH_PLAIN_PIXELS, _THOROUGH_PACKED_PIXELS = 1 << 18, 1 << 22, 25_000_000
_HIGHEST_LEVEL = 12

#: A picture is plain if this share of its indices repeat the one before.
_PLAIN_SHARE = 0.7

#: The chunks of a PNG that say what its pixels are, and those that say what colors they stand for.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_COLOR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP")

#: The length of a PNG's signature and IHDR chunk, which must come first.
_HEADER_BYTES = 33


class TooLargeError(DataError):
    """The file would be larger than was allowed, so nothing was written."""


class Encoding(NamedTuple):
    """One of `FORMATS`, with any (3,) `matte` of a GIF or BMP, and any compression `level` of a PNG."""

    format: str
    matte: np.ndarray | None
    level: int | None

    @classmethod
    def of(
        cls, target: Target, format: str | None, matte: Any = None, level: int | None = None
    ) -> "Encoding":
        """Check the options of a save. Without `format`, the name gives it."""
        format = output_format(target, format, "a quantized picture", FORMATS, "png")
        if level is not None and whole_number("level", level, 1, _HIGHEST_LEVEL) and format != "png":
            raise OptionError(f"level cannot apply to .{format}. It is for .png.")
        if matte is None:
            return cls(format, None, level)
        if format not in ("gif", "bmp"):
            raise OptionError(f"matte cannot apply to .{format}, which keeps partial transparency.")
        colors = color_rows("matte", matte)
        if len(colors) != 1 or colors[0, 3] < 255:
            raise OptionError(f"matte must be one opaque color, not {matte!r}.")
        return cls(format, colors[0, :3], level)


def retimed(image: Image, duration: Any, plays: int | None) -> Timing | None:
    """The image's timing, with whichever of these is given in place of its own."""
    timing = timing_of(image)
    if duration is None and plays is None:
        return timing
    if timing is None:
        raise DataError(f"duration and plays cannot apply: {image.name} is not an animation.")
    if duration is not None:
        n_frames = len(timing.durations)
        each = list(duration) if isinstance(duration, Iterable) else [duration] * n_frames
        if len(each) != n_frames:
            raise OptionError(f"There are {n_frames} frames, but {len(each)} durations.")
        timing = timing._replace(durations=tuple(number("duration", one) for one in each))
    return timing if plays is None else timing._replace(plays=whole_number("plays", plays, 0, 0xFFFF))


def holds_exactly(format: str, palette: np.ndarray, profile: bytes | None) -> bool:
    """Whether a palette is saved with no loss of opacity or of gamut."""
    opacities = set(palette[:, 3:].flat)
    stored = {"gif": {0, 255}, "bmp": {255}}.get(format, opacities)
    return opacities <= stored and (profile is None or format in WITH_PROFILE)


def rgba(palette: np.ndarray) -> np.ndarray:
    """A palette with four channels."""
    return palette if palette.shape[1] == 4 else np.insert(palette, 3, 255, axis=1)


def as_pillow(indices: np.ndarray, palette: np.ndarray) -> Any:
    """One frame as a Pillow image of mode "P"."""
    import PIL.Image

    picture = PIL.Image.fromarray(indices)
    picture.putpalette(palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        is_one_key = opacities.lstrip(b"\xff") == b"\0"
        picture.info["transparency"] = len(opacities) - 1 if is_one_key else opacities
    return picture


def save(
    target: Target,
    encoding: Encoding,
    frames: Iterator[np.ndarray],
    palette: np.ndarray,
    profile: bytes | None,
    like: Image,
    timing: Timing | None,
    original: bytes | None,
    max_bytes: int | None,
) -> int:
    """Write `frames` of indices into an RGBA `palette`, and return the size of the file.

    `profile` is that of the palette, for a format that holds one. `original` may be a PNG of the same pixels.
    """
    format, matte, level = encoding
    if format != "bmp":
        check_target(target, "picture", like, format)
    elif timing:
        raise DataError(f"{like.name} has {like.shape[0]} frames, but BMP holds one. Save as .gif or .png.")
    with saving(target, format, like) as stream:
        if format == "bmp":
            picture = as_pillow(next(frames), _on_matte(palette, 255 if matte is None else matte))
            picture.save(stream, "BMP", dpi=like.dpi or (0, 0))
        elif format == "webp":
            from pixclust.io.formats.pillow_writer import write_with_pillow

            shown = palette[:, : 3 + (palette[:, 3] < 255).any()]
            write_with_pillow(
                stream, format, (paint(frame, shown) for frame in frames), timing, like.dpi, profile
            )
        elif format == "gif":
            _write_gif(stream, frames, palette, timing, matte)
        else:
            palette = _with_spare(palette, timing)
            first = next(frames)
            level, frames = level or _default_level(first, len(palette), like.size), chain([first], frames)
            chunks = png_chunks.profile_chunk(profile) + png_chunks.resolution_chunk(like.dpi)
            write_indexed_png(stream, frames, palette, timing, level=level, changes_only=True, chunks=chunks)
            if original and timing == timing_of(like):
                _prefer_original(stream, original, like, chunks)
        size = stream.seek(0, os.SEEK_END)
        if max_bytes is not None and size > max_bytes:
            raise TooLargeError(
                f"{like.name} would take {size:,} bytes, over {max_bytes:,}, and was not saved."
            )
    return size


def png_original(source: Any, image: Image) -> bytes | None:
    """The bytes of `source`, if it is a PNG file. A long animation is never held."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        file = Source(image.name, Path(source))
        source = file.held().file if image.frames else file.content()
    return source if isinstance(source, bytes) and source.startswith(png_chunks.SIGNATURE) else None


def _default_level(frame: np.ndarray, n_colors: int, n_pixels: int) -> int:
    rows = frame[:: 1 + len(frame) // 64]
    if bit_depth(n_colors) < 8:
        most = _THOROUGH_PACKED_PIXELS if n_pixels == frame.size else _THOROUGH_PLAIN_PIXELS
    else:
        is_plain = (rows[:, 1:] == rows[:, :-1]).sum() > _PLAIN_SHARE * rows.size
        most = _THOROUGH_PLAIN_PIXELS if is_plain else _THOROUGH_PIXELS
    return _THOROUGH_LEVEL if n_pixels <= most else _QUICK_LEVEL


def _write_gif(
    stream: BinaryIO, frames: Iterator[np.ndarray], palette: np.ndarray, timing: Timing | None, matte: Any
) -> None:
    """GIF has one transparent entry, and the others are opaque."""
    is_clear = palette[:, 3] < (128 if matte is None else 1)
    palette = palette.copy() if matte is None else _on_matte(palette, matte)
    palette[:, 3] = np.where(is_clear, 0, 255)
    if is_clear.sum() > 1:
        table = np.where(is_clear, is_clear.argmax(), np.arange(len(palette))).astype(np.uint8)
        frames = (table.take(frame) for frame in frames)
    write_gif(stream, frames, _with_spare(palette, timing), timing, changes_only=True)


def _with_spare(palette: np.ndarray, timing: Timing | None) -> np.ndarray:
    """An animation stores the pixels that do not change as a transparent entry, if there is room for one."""
    if timing and palette[:, 3].all() and len(palette) < MAX_COLORS:
        return np.concatenate([palette, np.zeros((1, 4), np.uint8)])
    return palette


def _on_matte(palette: np.ndarray, matte: Any) -> np.ndarray:
    opacity = palette[:, 3:] / 255
    return rgba(np.rint(palette[:, :3] * opacity + matte * (1 - opacity)).astype(np.uint8))


def _prefer_original(stream: BinaryIO, original: bytes, like: Image, chunks: bytes) -> None:
    """Write the original instead, with `chunks` as its only metadata, if that is smaller and looks alike."""
    for kinds in (_PIXEL_CHUNKS, _PIXEL_CHUNKS + _COLOR_CHUNKS):
        bare = png_chunks.join(each for each in png_chunks.split(io.BytesIO(original)) if each[0] in kinds)
        if len(bare) + len(chunks) >= stream.tell():
            return
        again = open_picture(bare)
        if again.shape == like.shape and all(map(np.array_equal, packed_frames(again), packed_frames(like))):
            stream.seek(0)
            stream.truncate()
            stream.write(bare[:_HEADER_BYTES] + chunks + bare[_HEADER_BYTES:])
            return
