"""Reading PNG and APNG at their full depth."""

import logging
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import imagecodecs
import numpy as np

from pixclust.color.spaces import white_level
from pixclust.image.image import ColorTable, Image
from pixclust.io.color import profiles
from pixclust.io.color.icc import from_icc
from pixclust.io.formats import png_chunks
from pixclust.io.formats.orientation import exif_orientation, upright
from pixclust.io.formats.resolution import METER, Dpi, to_dpi, upright_dpi
from pixclust.io.source import Source, decoding

#: The largest real ICC profiles are a few megabytes.
_MOST_PROFILE_BYTES = 16 << 20

#: The length of the checksum that ends each chunk.
_CHECKSUM_BYTES = 4

_DATA = (b"IDAT", b"fdAT")

Chunks = dict[bytes, bytes]

# libpng remarks on healthy files, such as every interlaced one. Without a handler that goes to stderr.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read_png(source: Source) -> Image:
    source = source.held()
    with source.open() as stream:
        chunks = dict(png_chunks.split(stream, _DATA))
        if stream.read(_CHECKSUM_BYTES + len(png_chunks.SIGNATURE)).endswith(png_chunks.SIGNATURE):
            from pixclust.io.formats.animation import read_sequence

            return read_sequence(source, "PNG", _files, read_png)
    width, height, _, color_type = struct.unpack_from(">2I2B", chunks[b"IHDR"])
    source.check_size(width, height)
    orientation = exif_orientation(chunks.get(b"eXIf", b""))
    if source.codes and color_type == png_chunks.INDEXED:
        source = replace(source, file=_with_indices_as_colors(source))
    if b"acTL" in chunks and b"fcTL" in chunks:
        from pixclust.io.formats.animation import read_animation

        plays = int.from_bytes(chunks[b"acTL"][4:8])
        image = read_animation(source, partial(_play, source, (height, width), orientation), plays)
    else:
        image = _read_still(source, chunks, orientation)
    image = replace(image, dpi=upright_dpi(_dpi(chunks.get(b"pHYs", b"")), orientation))
    if source.codes:
        return image
    if chunks.get(b"cICP", b"")[3:] == b"\0":
        image = profiles.to_srgb(image, profiles.full_range)
    return profiles.to_srgb(image, _conversion(chunks, image.n_bands, source.name))


def _files(source: Source) -> Iterator[bytes]:
    """Each of the PNG files that follow one another."""
    with source.open() as stream:
        while stream.read(len(png_chunks.SIGNATURE)) == png_chunks.SIGNATURE:
            yield png_chunks.join(png_chunks.split(stream, start=stream.tell()))
            stream.read(_CHECKSUM_BYTES)


def _read_still(source: Source, chunks: Chunks, orientation: int) -> Image:
    depth, color_type = chunks[b"IHDR"][8:10]
    pixels, table = _decode(source.content()), None
    if source.codes and color_type == png_chunks.GRAY:
        pixels = pixels[..., :1] // max(1, 255 // ((1 << depth) - 1))
    elif source.codes and color_type == png_chunks.INDEXED:
        pixels = pixels[..., ::3]
    elif color_type == png_chunks.INDEXED:
        table = partial(_color_table, source, chunks[b"PLTE"], chunks.get(b"tRNS", b""), orientation)
    alpha = pixels.shape[-1] in (2, 4)
    return Image(upright(pixels, orientation), picture=True, alpha=alpha, name=source.name, color_table=table)


def _color_table(source: Source, colors: bytes, opacities: bytes, orientation: int) -> ColorTable:
    rgb = np.frombuffer(colors, np.uint8).reshape(-1, 3)
    alpha = np.frombuffer(opacities.ljust(len(rgb), b"\xff"), np.uint8, len(rgb))
    with decoding(source.name):
        indices = _decode(_with_indices_as_colors(source))[..., :1]
    return ColorTable(upright(indices, orientation)[..., 0], np.column_stack([rgb, alpha]))


def _dpi(body: bytes) -> Dpi | None:
    """The resolution in a pHYs chunk."""
    return to_dpi(int.from_bytes(body[:4]), int.from_bytes(body[4:8]), METER if body[8:] == b"\1" else None)


def _decode(content: bytes) -> np.ndarray:
    return np.atleast_3d(imagecodecs.png_decode(content))


def _with_indices_as_colors(source: Source) -> bytes:
    """The same file with a table in which entry i is the gray i."""
    with source.open() as stream:
        return png_chunks.join(
            (kind, (np.arange(len(body)) // 3).astype(np.uint8).tobytes() if kind == b"PLTE" else body)
            for kind, body in png_chunks.split(stream)
        )


def _conversion(chunks: Chunks, n_bands: int, name: str) -> profiles.Conversion | None:
    """Follow the color chunk that the PNG specification ranks highest."""
    if b"cICP" in chunks:
        return profiles.from_cicp(*chunks[b"cICP"][:2])
    if b"iCCP" in chunks:
        packed = chunks[b"iCCP"].partition(b"\0")[2][1:]
        try:
            profile = zlib.decompressobj().decompress(packed, _MOST_PROFILE_BYTES)
        except zlib.error:
            profile = b"?"
        return from_icc(profile, n_bands, np.dtype(np.uint16 if chunks[b"IHDR"][8] == 16 else np.uint8), name)
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5
    if b"sRGB" in chunks or not gamma:
        return None
    primaries = tuple(np.frombuffer(chunks.get(b"cHRM", b""), ">u4") / 1e5)
    return profiles.from_gamma(gamma, primaries if any(primaries) else profiles.SRGB_PRIMARIES)


def _play(source: Source, shape: tuple[int, int], orientation: int) -> Iterator[tuple[np.ndarray, float]]:
    canvas = None
    for control, pixels in _stored_frames(source):
        _, width, height, left, top, ticks, per_second, disposal, blending = control
        if canvas is None:
            canvas = np.zeros((*shape, pixels.shape[-1]), pixels.dtype)
        area = canvas[top : top + height, left : left + width]
        before = area.copy() if disposal == png_chunks.RESTORE else 0
        area[...] = _over(pixels, area) if blending == png_chunks.OVER else pixels
        yield upright(canvas.copy(), orientation), 1000 * ticks / (per_second or 100)
        if disposal != png_chunks.KEEP:
            area[...] = before


def _stored_frames(source: Source) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Yield each frame's control fields and its rectangle of pixels, with alpha. One is read at a time."""
    shared: Chunks = {}
    control: tuple[int, ...] = ()
    data: list[bytes] = []
    with source.open() as stream:
        for kind, body in chain(png_chunks.split(stream), [(b"IEND", b"")]):
            if kind in (b"fcTL", b"IEND") and control:
                header = struct.pack(">2I", *control[1:3]) + shared[b"IHDR"][8:]
                parts = {**shared, b"IHDR": header, b"IDAT": b"".join(data)}
                pixels = _decode(png_chunks.join(parts.items()))
                if pixels.shape[-1] % 2:
                    pixels = np.dstack([pixels, np.full_like(pixels[..., :1], white_level(pixels.dtype))])
                yield control, pixels
            if kind == b"fcTL":  # An IDAT before the first is only a stand-in.
                control, data = png_chunks.FRAME_CONTROL.unpack(body), []
            elif kind in _DATA:
                data.append(body[4:] if kind == b"fdAT" else body)
            elif kind in (b"IHDR", b"PLTE", b"tRNS"):
                shared[kind] = body


def _over(front: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Composite two layers of straight alpha."""
    top = white_level(front.dtype)
    result = np.where(front[..., -1:] == top, front, back)
    partly = (front[..., -1] > 0) & (front[..., -1] < top)
    front, back = front[partly] / top, back[partly] / top
    near, far = front[:, -1:], back[:, -1:] * (1 - front[:, -1:])
    color = (front[:, :-1] * near + back[:, :-1] * far) / (near + far)
    result[partly] = np.round(np.hstack([color, near + far]) * top)
    return result
