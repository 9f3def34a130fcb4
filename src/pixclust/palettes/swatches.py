"""Pictures of swatches."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np

from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.io.reading import read
from pixclust.io.source import TooManyPixelsError, decoding
from pixclust.limits import MAX_PALETTE_COLORS, MAX_PALETTE_PIXELS
from pixclust.palettes.colors import ColorList, Swatch
from pixclust.pipeline.pictures import open_picture, packed, packed_frames, unpacked

#: The side of a swatch that we draw, and the most in a row.
_SIDE, _COLUMNS = 64, 16

#: A picture with more colors than an indexed one can hold has been compressed, resampled or lettered.
_MOST_EXACT = 256

#: There, a swatch is a color that fills a square of this side, which is JPEG's block.
_PATCH = 8

#: Such squares must be this share of all, or the picture is not one of swatches.
_LEAST_FLAT = 0.4

#: JPEG moves a flat color by up to this many levels near an edge.
_NOISE = 4

_ADVICE = "Extract its colors first: pixclust palette IMAGE --colors 16 -o colors.gpl."


def read_swatches(content: bytes, name: str) -> list[Swatch]:
    """An indexed picture's table; else the colors in reading order, without the noise of lossy saving.

    Of a regular file, `content` may be only the start.
    """
    file = name if Path(name).is_file() else content
    pixels = next(packed_frames(_small_picture(file, name)))
    lossy = content.startswith(b"\xff\xd8") or content.startswith(b"WEBPVP8 ", 8)
    colors = _in_reading_order(pixels)[0]
    if lossy or (len(colors) > _MOST_EXACT and pixels.size > MAX_PALETTE_COLORS):
        colors = _flat_colors(pixels, _NOISE * lossy, name)
    elif content.startswith((b"\x89PNG", b"GIF8", b"BM")):
        table = _color_table(file, name)
        # The table is what a viewer shows unless a profile changes it.
        colors = table if np.isin(colors, table).all() else colors
    return [Swatch(tuple(color)) for color in unpacked(colors).tolist()]


def draw_swatches(palette: ColorList) -> np.ndarray:
    """The colors as rows of squares. The last color fills out the last row."""
    columns = min(len(palette), _COLUMNS)
    grid = np.arange(-(-len(palette) // columns) * columns).clip(max=len(palette) - 1).reshape(-1, columns)
    return palette.colors[grid].repeat(_SIDE, axis=0).repeat(_SIDE, axis=1)


def _small_picture(file: str | bytes, name: str) -> Image:
    with suppress(TooManyPixelsError):
        image = read(file, page=1, max_pixels=MAX_PALETTE_PIXELS)
        if image.size <= MAX_PALETTE_PIXELS:  # One that is read by windows may have any size.
            return open_picture(image)
    raise DataError(
        f"{name} is too large for swatches: the limit is {MAX_PALETTE_PIXELS:,} pixels. {_ADVICE}"
    )


def _in_reading_order(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values by their first appearance, and their counts."""
    colors, first, counts = np.unique(pixels, return_index=True, return_counts=True)
    return colors[first.argsort()], counts[first.argsort()]


def _color_table(file: str | bytes, name: str) -> np.ndarray:
    """The stored table, if any, without the unused black with which formats pad it."""
    import PIL.Image

    with decoding(name), PIL.Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as picture:
        if picture.mode != "P":
            return np.zeros(0, np.uint32)
        picture.apply_transparency()
        table = np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        last = max(int(np.asarray(picture).max()), *np.flatnonzero(table[:, :3].any(axis=1)), 0)
    return packed(table)[: last + 1]


def _flat_colors(pixels: np.ndarray, noise: int, name: str) -> np.ndarray:
    rows, columns = (length // _PATCH for length in pixels.shape)
    patches = pixels[: rows * _PATCH, : columns * _PATCH].reshape(rows, _PATCH, columns, _PATCH)
    flat = (patches == patches[:, :1, :, :1]).all(axis=(1, 3))
    colors, counts = _in_reading_order(patches[:, 0, :, 0][flat])
    if flat.sum() <= _LEAST_FLAT * flat.size or len(colors) > MAX_PALETTE_COLORS:
        raise DataError(f"{name} is not a picture of flat swatches. {_ADVICE}")
    channels = unpacked(colors).astype(int)
    kept: list[int] = []
    for index in np.argsort(-counts, kind="stable"):
        if (abs(channels[kept] - channels[index]).max(axis=1) > noise).all():
            kept.append(index)
    return colors[sorted(kept)]
