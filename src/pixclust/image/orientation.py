"""Turning a stored picture upright."""

import struct

import numpy as np

from pixclust.image.image import Window, windows
from pixclust.runtime.threads import parallel_map

#: The TIFF and EXIF tag that holds the orientation.
ORIENTATION_TAG = 274

#: A square this size stays in cache while it is transposed.
_TILE = (256, 256)


def exif_orientation(exif: bytes | None) -> int:
    """The orientation, 1 to 8, in an EXIF block. As in viewers, a damaged block counts as upright."""
    block = (exif or b"").removeprefix(b"Exif\0\0")
    order = "<" if block.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(order + "I", block, 4)
        (count,) = struct.unpack_from(order + "H", block, start)
        for offset in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", block, offset)
            if tag == ORIENTATION_TAG:
                return struct.unpack_from(order + ("I" if kind == 4 else "H"), block, offset + 8)[0]
    except struct.error:
        pass
    return 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on (..., height, width, channels) pixels."""
    if not 2 <= orientation <= 8:
        return pixels
    # Moving whole pixels is several times faster than moving each channel.
    cells = np.ascontiguousarray(pixels).view(f"V{pixels.shape[-1] * pixels.itemsize}")[..., 0]
    if orientation >= 5:
        cells = cells.swapaxes(-1, -2)
    cells = cells[
        ..., :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1
    ]
    result = np.empty(cells.shape, cells.dtype)

    def fill(window: Window) -> None:
        rows, columns = window
        result[..., rows, columns] = cells[..., rows, columns]

    parallel_map(fill, windows(cells.shape[-2:], 1, _TILE))
    return result[..., None].view(pixels.dtype)
