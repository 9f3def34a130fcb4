"""Indexed PNG and APNG, at the smallest bit depth."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from pixclust.image.image import Timing
from pixclust.image.png_chunks import INDEXED, Frame, chunk, compress_rows, write_frames


def write_indexed_png(
    stream: BinaryIO,
    frames: Iterable[np.ndarray],
    palette: np.ndarray,
    timing: Timing | None = None,
    *,
    level: int = 6,
) -> None:
    """Write (height, width) uint8 `frames`, one at a time, as indices into a (K, 4) uint8 RGBA `palette`.

    Without `timing` there must be one frame. `level` is libdeflate's, from 1 to 12.
    """
    depth = next(bits for bits in (1, 2, 4, 8) if len(palette) <= 1 << bits)
    chunks = chunk(b"PLTE", palette[:, :3].tobytes())
    if opacities := palette[:, 3].tobytes().rstrip(b"\xff"):
        chunks += chunk(b"tRNS", opacities)
    compressed = (Frame(compress_rows(_pack(frame, depth), level), *frame.shape[::-1]) for frame in frames)
    write_frames(stream, compressed, depth, INDEXED, chunks, timing)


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
