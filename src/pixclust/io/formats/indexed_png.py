"""Indexed PNG and APNG, at the smallest bit depth."""

from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np

from pixclust.image.image import Timing
from pixclust.io.formats.changes import Patch, patches, transparent_entry
from pixclust.io.formats.png_chunks import (
    INDEXED,
    KEEP,
    OVER,
    REPLACE,
    Frame,
    chunk,
    compress_rows,
    write_frames,
)
from pixclust.runtime.threads import parallel_stream

#: Thorough compression gains more without a filter, so a quick trial must be clearly smaller with one.
_PROBE_ROWS = 64
_FILTER_GAIN = 0.95


def write_indexed_png(
    stream: BinaryIO,
    frames: Iterable[np.ndarray],
    palette: np.ndarray,
    timing: Timing | None = None,
    *,
    level: int = 6,
    changes_only: bool = False,
    chunks: bytes = b"",
) -> None:
    """Write (height, width) uint8 `frames`, one at a time, as indices into a (K, 4) uint8 RGBA `palette`.

    Without `timing` there must be one frame. `level` is libdeflate's, from 1 to 12.
    With `changes_only`, a frame stores only what differs from the one before.
    `chunks`, such as a resolution or a profile, go before the palette.
    """
    in_patches = changes_only and timing is not None
    # FFmpeg garbles a part of a frame whose pixels are smaller than a byte.
    depth = 8 if in_patches else bit_depth(len(palette))
    chunks += chunk(b"PLTE", palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        chunks += chunk(b"tRNS", opacities)
    transparent = transparent_entry(palette)
    is_ramp = depth == 8 and not np.ptp(palette[:, :3], axis=1).any()

    def compress(patch: Patch) -> Frame:
        versions = {REPLACE: patch.indices}
        holed = patch.with_holes(transparent)
        # Drawn over the frame before, a pixel that is not opaque would blend with it.
        if holed is not None and (palette[patch.indices[patch.changed], 3] == 255).all():
            versions[OVER] = holed
        height, width = patch.indices.shape
        place = width, height, patch.left, patch.top
        stored = (
            Frame(_deflated(_pack(each, depth), level, is_ramp), *place, KEEP, how)
            for how, each in versions.items()
        )
        return min(stored, key=lambda frame: len(frame.data))

    parts = patches(frames) if in_patches else map(Patch, frames)
    first = next(parts)
    compressed = parallel_stream(compress, chain([first], parts), first.indices.size)
    write_frames(stream, compressed, depth, INDEXED, chunks, timing)


def bit_depth(n_colors: int) -> int:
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
