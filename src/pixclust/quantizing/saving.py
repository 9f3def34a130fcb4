"""Writing indices and a palette as PNG, GIF, WebP or BMP."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image, Timing
from pixclust.io.files.atomic import Target
from pixclust.io.files.suffixes import output_format
from pixclust.io.formats import png_chunks, png_writer, table
from pixclust.io.source import Source
from pixclust.io.writing import saving, timing_of
from pixclust.pipeline.pictures import open_picture, packed_frames, unpacked
from pixclust.quantizing.options import color_rows

if TYPE_CHECKING:
    import PIL.Image

FORMATS = tuple(name for name, format in table.FORMATS.items() if format.write_indexed)

#: The formats that are written with an ICC profile. The others get sRGB colors.
WITH_PROFILE = tuple(name for name in FORMATS if table.FORMATS[name].profile)

#: The highest compression level of libdeflate.
_HIGHEST_LEVEL = 12

#: The chunks of a PNG that hold its pixels.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")

#: The chunks that say what colors the pixels stand for.
_COLOR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP")

#: The length of a PNG's signature and IHDR chunk, which must come first.
_HEADER_BYTES = 33
#: The place of the color type among them.
_COLOR_TYPE_BYTE = 25


class TooLargeError(DataError):
    """The file would be larger than was allowed, so nothing was written."""


class Encoding(NamedTuple):
    """One of `FORMATS`, with any RGB `matte` of a GIF or BMP, and any compression `level` of a PNG."""

    format: str
    matte: tuple[int, ...] | None
    level: int | None

    @classmethod
    def of(
        cls, target: Target, format: str | None, matte: object = None, level: int | None = None
    ) -> "Encoding":
        """Check the options of a save. Without `format`, the name gives it."""
        format = output_format(target, format, "a quantized picture", FORMATS, "png")
        if level is not None and whole_number("level", level, 1, _HIGHEST_LEVEL) and format != "png":
            raise OptionError(f"level cannot apply to .{format}. It is for .png.")
        if matte is None:
            return cls(format, None, level)
        if not table.FORMATS[format].opacities:
            raise OptionError(f"matte cannot apply to .{format}, which keeps partial transparency.")
        colors = color_rows("matte", matte)
        if len(colors) != 1 or colors[0, 3] < 255:
            raise OptionError(f"matte must be one opaque color, not {matte!r}.")
        return cls(format, tuple(colors[0, :3].tolist()), level)


def retimed(image: Image, duration: float | Iterable[float] | None, plays: int | None) -> Timing | None:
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
    stored = table.FORMATS[format].opacities or opacities
    return opacities <= stored and (profile is None or format in WITH_PROFILE)


def rgba(palette: np.ndarray) -> np.ndarray:
    """A palette with four channels."""
    return palette if palette.shape[1] == 4 else np.insert(palette, 3, 255, axis=1)


def as_pillow(indices: np.ndarray, palette: np.ndarray) -> "PIL.Image.Image":
    """One frame as a Pillow image of mode "P"."""
    from pixclust.io.formats.pillow_writer import indexed_image

    return indexed_image(indices, palette)


def write_indices(
    stream: BinaryIO,
    encoding: Encoding,
    frames: Iterator[np.ndarray],
    palette: np.ndarray,
    profile: bytes | None,
    like: Image,
    timing: Timing | None,
    original: bytes | None,
) -> None:
    """Write `frames` of indices into an RGBA `palette`.

    `profile` is that of the palette, for a format that holds one. `original` may be a PNG of the same pixels.
    """
    format = table.FORMATS[encoding.format]
    assert format.write_indexed
    if format.opacities:
        frames, palette = _with_opacities(format.opacities, frames, palette, encoding.matte)
    picture = table.Picture(frames, timing, like.dpi, profile, encoding.level, changes_only=True)
    format.write_indexed(stream, picture, palette)
    if format.name == "png" and original and timing == timing_of(like):
        is_gray = not (profile or timing or np.ptp(palette[:, :3], axis=1).any())
        if smaller := _without_palette(original, like, picture, is_gray, stream.tell()):
            stream.seek(0)
            stream.truncate()
            stream.write(smaller)


def save(
    target: Target, format: str, like: Image, write: Callable[[BinaryIO], object], max_bytes: int | None
) -> int:
    """Have `write` fill the file, and return its size."""
    with saving(target, format, like) as stream:
        write(stream)
        size = stream.seek(0, os.SEEK_END)
        if max_bytes is not None and size > max_bytes:
            raise TooLargeError(
                f"{like.name} would take {size:,} bytes, over {max_bytes:,}, and was not saved."
            )
    return size


def png_original(source: object, image: Image) -> bytes | None:
    """The bytes of `source`, if it is a PNG file. A long animation is never held."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file():
        file = Source(image.name, Path(source))
        source = file.held().file if image.frames else file.content()
    return source if isinstance(source, bytes) and source.startswith(png_chunks.SIGNATURE) else None


def _with_opacities(
    stored: frozenset[int], frames: Iterator[np.ndarray], palette: np.ndarray, matte: tuple[int, ...] | None
) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """Make every entry opaque, but for one that is transparent if 0 is among the `stored` opacities."""
    opacity = palette[:, 3:] / 255
    is_clear = (palette[:, 3] < (128 if matte is None else 1)) & (0 in stored)
    colors = palette[:, :3]
    if matte is not None or 0 not in stored:
        colors = np.rint(colors * opacity + np.array(matte or 255) * (1 - opacity))
    if is_clear.sum() > 1:
        merged = np.where(is_clear, is_clear.argmax(), np.arange(len(palette))).astype(np.uint8)
        frames = (merged.take(frame) for frame in frames)
    return frames, np.column_stack([colors, np.where(is_clear, 0, 255)]).astype(np.uint8)


def _without_palette(
    original: bytes, like: Image, picture: table.Picture, is_gray: bool, limit: int
) -> bytes | None:
    """The original, with the picture's metadata alone, if it is under `limit` bytes and looks alike.

    Grays that it stores as RGB, as one-color icons do, are stored as grays if that is smaller still.
    """
    chunks = png_writer.metadata(picture)
    may_be_gray = is_gray and original[_COLOR_TYPE_BYTE] & ~png_chunks.ALPHA == png_chunks.RGB
    for kinds in (_PIXEL_CHUNKS, _PIXEL_CHUNKS + _COLOR_CHUNKS):
        bare = png_chunks.join(each for each in png_chunks.split(io.BytesIO(original)) if each[0] in kinds)
        if (size := len(bare) + len(chunks)) >= limit:
            break
        if may_be_gray and len(grays := _gray_png(like, picture)) < size:
            return grays
        again = open_picture(bare)
        is_alike = (again.shape, again.timing) == (like.shape, like.timing)
        if is_alike and all(map(np.array_equal, packed_frames(again), packed_frames(like))):
            return bare[:_HEADER_BYTES] + chunks + bare[_HEADER_BYTES:]
    return None


def _gray_png(image: Image, picture: table.Picture) -> bytes:
    pixels, stream = unpacked(next(packed_frames(image))), io.BytesIO()
    grays = pixels[..., 2 : 3 + (pixels[..., 3].min() < 255)]
    png_writer.write_png(stream, picture._replace(frames=iter([grays])))
    return stream.getvalue()
