"""From indices to the values that they stand for."""

import numpy as np

from pixclust.image.scene import BLOCK_BYTES
from pixclust.runtime.kernel import Const, kernel
from pixclust.runtime.threads import parallel_map


def paint(indices: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[indices]` for an (n, channels) table, where any index past its end gives the last row."""
    flat, table = np.ascontiguousarray(indices).reshape(-1), np.ascontiguousarray(table)
    out = np.empty((flat.size, table.shape[1]), table.dtype)
    rows, painted = table.view(np.uint8), out.view(np.uint8)
    width = rows.shape[1]
    step = max(1, BLOCK_BYTES // width)

    def work(start: int) -> None:
        _paint(
            flat[start : start + step],
            rows,
            Const(width) if width <= 8 else width,
            painted[start : start + step],
        )

    parallel_map(work, range(0, flat.size, step))
    return out.reshape(*indices.shape, table.shape[1])


@kernel
def _paint(indices: np.ndarray, table: np.ndarray, width: int, out: np.ndarray) -> None:
    for pixel in range(len(indices)):
        row = min(np.uint64(indices[pixel]), np.uint64(len(table) - 1))
        for byte in range(width):
            out[pixel, byte] = table[row, byte]
