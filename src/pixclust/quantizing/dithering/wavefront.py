"""The order in which error diffusion visits pixels, 64 at a step.

Lane l takes rows l, l + 64 and so on, one after another, and trails the lane before it by `LAG` pixels.
Pixels come and indices go in *tiles* of `LANES` steps, with a row for each step.
"""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, TILE_BYTES, load, scratch, splat, store, transpose

#: A pixel waits for the one above it and to the right.
LAG = 2

#: Room for a tile with a row for each lane, and for lanes that are stored past its end.
_ROOM = LANES * (LANES + 1)


@inline
def period_of(width: int) -> int:
    """The steps that a lane takes for a row. In the last few it idles, so that no error wraps around, and so
    that the first lane does not catch up with the last."""
    return max(width + LAG, LAG * LANES + 1)


@inline
def count_steps(height: int, width: int) -> int:
    return (height - 1) // LANES * period_of(width) + (height - 1) % LANES * LAG + width


@inline
def _place(lane: int, strip: int, column: int, period: int) -> tuple[int, int]:
    """A lane's row and column while the first lane is in this strip of rows and this column."""
    column -= LAG * lane
    return ((strip - 1) * LANES + lane, column + period) if column < 0 else (strip * LANES + lane, column)


@kernel
def read_tile(frame: np.ndarray, step: int, tile: np.ndarray) -> None:
    """Fill the tile that starts at `step` with packed pixels, and with zeros where a lane idles."""
    height, width = frame.shape
    by_lane, period = scratch(_ROOM, np.uint32), period_of(width)
    strip, first = step // period, step % period
    for lane in range(LANES):
        row, column = _place(lane, strip, first, period)
        is_inside = 0 <= row < height and column < width
        store(by_lane, lane * LANES, load(frame[row], column) if is_inside else splat(np.uint32(0)))
        if period - column < LANES and row + LANES < height:
            store(by_lane, lane * LANES + period - column, load(frame[row + LANES], 0))
    for start in range(0, LANES, TILE_BYTES // 4):
        transpose(by_lane, start, LANES, tile[start : start + TILE_BYTES // 4])


@kernel
def write_tile(tile: np.ndarray, step: int, lead: int, out: np.ndarray) -> None:
    """Put a flattened tile of indices in their places, but for the first `lead` rows.

    The start of a row is followed by a few wrong indices, which the next tile replaces.
    """
    height, width = out.shape
    by_lane, period = scratch((LANES, LANES), np.uint8), period_of(width)
    strip, first = step // period, step % period
    for start in range(0, LANES, TILE_BYTES):
        transpose(tile, start, LANES, by_lane[start : start + TILE_BYTES])
    for lane in range(LANES):
        row, column = _place(lane, strip, first, period)
        if lead <= row < height and column < width:
            store(out[row], column, load(by_lane, lane))
        if period - column < LANES and lead <= row + LANES < height:
            store(out[row + LANES], 0, load(by_lane[lane], period - column))
