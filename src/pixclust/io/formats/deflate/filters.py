"""PNG's filters for pixels of one byte, chosen row by row."""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    cast,
    lane_numbers,
    load,
    reinterpret,
    store,
    total,
    where,
)

#: The filters predict a byte by 0, the byte to its left, that above, their mean, and Paeth's rule.
_N_FILTERS = 5


def best_filtered(rows: np.ndarray) -> np.ndarray:
    """(height, bytes) rows as PNG stores them, each with the filter that leaves the smallest differences."""
    padded = np.zeros((len(rows) + 1, rows.shape[1] + 1), np.uint8)
    padded[1:, 1:] = rows
    lines = np.empty_like(padded[1:])
    _filter(padded, lines)
    return lines


@kernel
def _filter(padded: np.ndarray, lines: np.ndarray) -> None:
    """`padded` has a row of zeros above the bytes, and a column of them to their left."""
    width = lines.shape[1] - 1
    for row in range(len(lines)):
        upper, line = padded[row], padded[row + 1]
        best, least = 0, 1 << 62
        for kind in range(_N_FILTERS):
            cost = 0
            for start in range(0, width, LANES):
                bits = _logarithm(_difference(kind, upper, line, start))
                cost += total(where(lane_numbers() < width - start, bits, 0))
            if cost < least:
                best, least = kind, cost
        lines[row, 0] = best
        for start in range(0, width, LANES):
            store(lines[row], start + 1, _difference(best, upper, line, start))


@inline
def _difference(kind: int, upper: np.ndarray, line: np.ndarray, start: int) -> Lanes:
    """Bytes minus their prediction, from 0 to 255."""
    own, left = cast(load(line, start + 1), np.int32), cast(load(line, start), np.int32)
    above = cast(load(upper, start + 1), np.int32)
    if kind == 1:
        own -= left
    elif kind == 2:
        own -= above
    elif kind == 3:
        own -= left + above >> 1
    elif kind == 4:
        corner = cast(load(upper, start), np.int32)
        to_left, to_above = _gap(above, corner), _gap(left, corner)
        to_corner = _gap(left + above, 2 * corner)
        own -= where(to_left <= min(to_above, to_corner), left, where(to_above <= to_corner, above, corner))
    return own & 255


@inline
def _gap(a: Lanes, b: Lanes) -> Lanes:
    return max(a - b, b - a)


@inline
def _logarithm(difference: Lanes) -> Lanes:
    """About the bits that a difference takes, times 128 and plus a constant: the leading bits of a float."""
    return reinterpret(cast(1 + min(difference, 256 - difference), np.float32), np.int32) >> 16
