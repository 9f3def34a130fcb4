"""Writing PNG and APNG. Indices take the smallest bit depth."""

from itertools import chain
from typing import BinaryIO

import numpy as np

from pixclust.io.formats import png_chunks
from pixclust.io.formats.changes import Patch, patches, transparent_entry, with_spare_entry
from pixclust.io.formats.png_chunks import (
    KEEP,
    OVER,
    REPLACE,
    CompressedFrame,
    chunk,
    compress_rows,
    write_frames,
)
from pixclust.io.formats.table import Picture
from pixclust.runtime.threads import parallel_stream

#: How many rows are compressed with and without a filter, to choose between the two.
_PROBE_ROWS = 64

#: The filter must shrink those rows to this fraction, since thorough compression gains more without one.
_FILTER_GAIN = 0.95

#: From this level on libdeflate searches for the best parse: 5% smaller, in four times as long.
_THOROUGH_LEVEL = 10

#: The level for pictures that are too large for that.
_QUICK_LEVEL = 7

#: The most pixels that get the thorough level.
_THOROUGH_PIXELS = 1 << 18

#: The same for plain pictures, which compress faster.
_THOROUGH_PLAIN_PIXELS = 1 << 22

#: The same for a still picture with several indices in each byte, which leaves half the bytes or fewer.
_THOROUGH_PACKED_PIXELS = 25_000_000

#: A picture is plain if more than this fraction of its indices repeat the one before.
_PLAIN_SHARE = 0.7


def write_png(stream: BinaryIO, picture: Picture) -> None:
    """Write gray or RGB pixels, with or without alpha, of 8 or 16 bits."""

    def compress(frame: np.ndarray) -> CompressedFrame:
        height, width, _ = frame.shape
        rows = np.ascontiguousarray(frame, frame.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
        return CompressedFrame(compress_rows(rows, picture.level or _QUICK_LEVEL), width, height)

    first = next(picture.frames)
    n_channels, depth = first.shape[-1], 8 * first.itemsize
    color_type = (png_chunks.RGB if n_channels > 2 else png_chunks.GRAY) + png_chunks.ALPHA * (
        1 - n_channels % 2
    )
    key = b"" if picture.clear is None else chunk(b"tRNS", picture.clear.to_bytes(2))
    frames = map(compress, chain([first], picture.frames))
    write_frames(stream, frames, depth, color_type, metadata(picture) + key, picture.timing)


def metadata(picture: Picture) -> bytes:
    """The chunks for the profile and the resolution."""
    return png_chunks.profile_chunk(picture.profile) + png_chunks.resolution_chunk(picture.dpi)


def write_indexed_png(stream: BinaryIO, picture: Picture, palette: np.ndarray) -> None:
    timing, chunks, frame = picture.timing, metadata(picture), next(picture.frames)
    in_patches = picture.changes_only and timing is not None
    palette = with_spare_entry(palette) if in_patches else palette
    n_pixels = frame.size * (len(timing.durations) if timing else 1)
    level = picture.level or _default_level(frame, len(palette), n_pixels)
    frames = chain([frame], picture.frames)
    # FFmpeg garbles a part of a frame whose pixels are smaller than a byte.
    depth = 8 if in_patches else _bit_depth(len(palette))
    chunks += chunk(b"PLTE", palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        chunks += chunk(b"tRNS", opacities)
    transparent = transparent_entry(palette)
    is_ramp = depth == 8 and not np.ptp(palette[:, :3], axis=1).any()

    def compress(patch: Patch) -> CompressedFrame:
        versions = {REPLACE: patch.indices}
        holed = patch.with_holes(transparent)
        # Drawn over the frame before, a pixel that is not opaque would blend with it.
        if holed is not None and (palette[patch.indices[patch.changed], 3] == 255).all():
            versions[OVER] = holed
        height, width = patch.indices.shape
        place = width, height, patch.left, patch.top
        stored = (
            CompressedFrame(_deflated(_pack(each, depth), level, is_ramp), *place, KEEP, how)
            for how, each in versions.items()
        )
        return min(stored, key=lambda frame: len(frame.data))

    parts = patches(frames) if in_patches else map(Patch, frames)
    compressed = parallel_stream(compress, parts, frame.size)
    write_frames(stream, compressed, depth, png_chunks.INDEXED, chunks, timing)


def _default_level(frame: np.ndarray, n_colors: int, n_pixels: int) -> int:
    rows = frame[:: 1 + len(frame) // 64]
    if _bit_depth(n_colors) < 8:
        most = _THOROUGH_PACKED_PIXELS if n_pixels == frame.size else _THOROUGH_PLAIN_PIXELS
    else:
        is_plain = (rows[:, 1:] == rows[:, :-1]).sum() > _PLAIN_SHARE * rows.size
        most = _THOROUGH_PLAIN_PIXELS if is_plain else _THOROUGH_PIXELS
    return _THOROUGH_LEVEL if n_pixels <= most else _QUICK_LEVEL


def _bit_depth(n_colors: int) -> int:
    """The bits in an index."""
    return next(bits for bits in (1, 2, 4, 8) if n_colors <= 1 << bits)


def _deflated(rows: np.ndarray, level: int, is_ramp: bool) -> bytes:
    """Indices into a ramp of grays may vary as smoothly as levels do. A few rows show if a filter helps."""
    probe = rows[len(rows) // 2 :][:_PROBE_ROWS]
    averaged = is_ramp and len(compress_rows(probe, 1, True)) < _FILTER_GAIN * len(compress_rows(probe, 1))
    return compress_rows(rows, level, averaged)


def _pack(indices: np.ndarray, depth: int) -> np.ndarray:
    """Put `8 // depth` indices in each byte of a row, the first in the highest bits."""
    if depth == 1:
        return np.packbits(indices, axis=1)
    while depth < 8:
        if indices.shape[1] % 2:
            indices = np.pad(indices, ((0, 0), (0, 1)))
        # Seen as one little-endian number, a pair is joined by one multiplication, with no strided pass.
        pairs = np.ascontiguousarray(indices).view("<u2") * np.uint16((256 << depth) + 1)
        pairs >>= 8
        indices, depth = pairs.astype(np.uint8), 2 * depth
    return indices
