"""Turning a stored picture upright."""

import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pixclust.runtime.kernel import Const, kernel
from pixclust.runtime.threads import parallel_map

#: The TIFF and EXIF tag that holds the orientation.
ORIENTATION_TAG = 274

#: The EXIF types of a 32-bit number, and of the position of a fraction of two.
_LONG, _RATIONAL = 4, 5

#: The height and width of the blocks that are turned at once, small enough to stay in the cache.
_ROWS, _COLUMNS = 256, 64


def exif_orientation(exif: bytes | None) -> int:
    """The orientation, 1 to 8, in an EXIF block. As in viewers, a damaged block counts as upright."""
    return int(exif_tags(exif).get(ORIENTATION_TAG, 1))


def exif_tags(exif: bytes | None) -> dict[int, float]:
    """The numbers in the first directory of an EXIF block, by tag. Damaged entries are left out."""
    block = (exif or b"").removeprefix(b"Exif\0\0")
    tags: dict[int, float] = {}
    with suppress(struct.error):
        for order, tag, kind, offset in directory_entries(block):
            (value,) = struct.unpack_from(
                order + ("I" if kind in (_LONG, _RATIONAL) else "H"), block, offset + 8
            )
            with suppress(struct.error, ZeroDivisionError):
                if kind == _RATIONAL:
                    numerator, denominator = struct.unpack_from(order + "II", block, value)
                    value = numerator / denominator
                tags.setdefault(tag, value)
    return tags


def directory_entries(block: bytes) -> Iterator[tuple[str, int, int, int]]:
    """The byte order, tag, type and position of each entry in the first directory of an EXIF or MPO block."""
    order = "<" if block.startswith(b"II") else ">"
    (start,) = struct.unpack_from(order + "I", block, 4)
    (count,) = struct.unpack_from(order + "H", block, start)
    for offset in range(start + 2, start + 2 + 12 * count, 12):
        tag, kind = struct.unpack_from(order + "HH", block, offset)
        yield order, tag, kind, offset


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on (..., height, width, channels) pixels."""
    if not 2 <= orientation <= 8:
        return pixels
    if pixels.ndim > 3:
        return np.stack([upright(plane, orientation) for plane in pixels])
    height, width, n_channels = pixels.shape
    size = n_channels * pixels.itemsize
    down, across = width * size, size
    if orientation >= 5:
        height, width, down, across = width, height, across, down
    start = 0
    if orientation in (3, 4, 7, 8):
        start, down = start + (height - 1) * down, -down
    if orientation in (2, 3, 6, 7):
        start, across = start + (width - 1) * across, -across
    stored = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    result = np.empty((height, width * size), np.uint8)

    def fill(top: int) -> None:
        _gather(stored, start + top * down, down, across, Const(size), result[top : top + _ROWS])

    parallel_map(fill, range(0, height, _ROWS))
    return result.view(pixels.dtype).reshape(height, width, n_channels)


@kernel
def _gather(stored: np.ndarray, start: int, down: int, across: int, size: int, rows: np.ndarray) -> None:
    """Copy pixels of `size` bytes, which lie `down` and `across` bytes apart from `start` on, into `rows`."""
    width = rows.shape[1] // size
    for left in range(0, width, _COLUMNS):
        for y in range(len(rows)):
            for x in range(left, min(left + _COLUMNS, width)):
                # Unsigned indices spare the test for a negative one.
                source, target = np.uint64(start + y * down + x * across), np.uint64(x * size)
                for byte in range(size):
                    rows[y, target + np.uint64(byte)] = stored[source + np.uint64(byte)]
