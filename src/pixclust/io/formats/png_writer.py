"""Writing PNG and APNG. Indices take the smallest bit depth."""

from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from pixclust.io.formats import png_chunks
from pixclust.io.formats.changes import Patch, patches, transparent_entry, with_spare_entry
from pixclust.io.formats.deflate.rows import QUICK_LEVEL, compress_indices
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


def write_png(stream: BinaryIO, picture: Picture) -> None:
    """Write gray or RGB pixels, with or without alpha, of 8 or 16 bits."""

    def compress(frame: np.ndarray) -> CompressedFrame:
        height, width, _ = frame.shape
        rows = np.ascontiguousarray(frame, frame.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
        return CompressedFrame(compress_rows(rows, picture.level or QUICK_LEVEL), width, height)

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
    frames = chain([frame], picture.frames)
    # FFmpeg garbles a part of a frame whose pixels are smaller than a byte.
    depth = 8 if in_patches else _bit_depth(len(palette))
    chunks += chunk(b"PLTE", palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        chunks += chunk(b"tRNS", opacities)
    transparent = transparent_entry(palette)
    is_gray = not np.ptp(palette[:, :3], axis=1).any()
    deflate = partial(
        compress_indices, level=picture.level, n_pixels=n_pixels, is_packed=depth < 8, is_gray=is_gray
    )

    def compress(patch: Patch) -> CompressedFrame:
        versions = {REPLACE: patch.indices}
        holed = patch.with_holes(transparent)
        # Drawn over the frame before, a pixel that is not opaque would blend with it.
        if holed is not None and (palette[patch.indices[patch.changed], 3] == 255).all():
            versions[OVER] = holed
        height, width = patch.indices.shape
        place = width, height, patch.left, patch.top
        stored = (
            CompressedFrame(deflate(_pack(each, depth)), *place, KEEP, how) for how, each in versions.items()
        )
        return min(stored, key=lambda frame: len(frame.data))

    parts = patches(frames) if in_patches else map(Patch, frames)
    compressed = parallel_stream(compress, parts, frame.size)
    write_frames(stream, compressed, depth, png_chunks.INDEXED, chunks, timing)


def _bit_depth(n_colors: int) -> int:
    """The bits in an index."""
    return next(bits for bits in (1, 2, 4, 8) if n_colors <= 1 << bits)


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
