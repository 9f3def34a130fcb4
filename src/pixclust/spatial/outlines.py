"""The outlines of connected regions, along the edges of their pixels.

Each region is a valid polygon in the sense of OGC Simple Features: no ring crosses or touches itself, and
rings meet only at points. Neighbors have the same vertices along their common border, so that no gap opens
between them when the vertices are transformed or rounded.
"""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.spatial.components import STEP_PIXELS


class Rings(NamedTuple):
    """Closed rings, in the reading order of their first corners. A region's first ring is its exterior.

    With y running down, exteriors are clockwise and holes counterclockwise.

    Attributes:
        points: (n, 2) int32, the x and y of pixel corners. Each ring ends with its first point.
        ends: for each ring, where in `points` it stops.
        owners: for each ring, the number of its region.
    """

    points: np.ndarray
    ends: np.ndarray
    owners: np.ndarray


def outlines(numbers: np.ndarray, longest_edge: int | None = None) -> Rings:
    """Trace a plane of region numbers, as `components` gives them. No edge is over `longest_edge` pixels."""
    padded = np.pad(numbers, 1, constant_values=-1)
    height, width = padded.shape
    borders = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    # A border is a side of two pixels, and a ring has at least four sides. Unused room is never touched.
    most_rings = borders // 2
    rings = Rings(
        np.empty((2 * borders + most_rings, 2), np.int32),
        np.empty(most_rings, np.int64),
        np.empty(most_rings, np.int64),
    )
    traced, n_rings, step = np.zeros(padded.shape, np.uint8), 0, max(1, STEP_PIXELS // width)
    for row in range(1, height - 1, step):
        rows = row, min(row + step, height - 1)
        n_rings = _trace_rows(padded, rows, longest_edge or max(height, width), traced, rings, n_rings)
    n_points = rings.ends[n_rings - 1] if n_rings else 0
    return Rings(rings.points[:n_points], rings.ends[:n_rings], rings.owners[:n_rings])


@kernel
def _trace_rows(
    padded: np.ndarray, rows: tuple[int, int], longest: int, traced: np.ndarray, rings: Rings, n_rings: int
) -> int:
    """Trace the rings that start in `rows`. Every ring runs along the top of some pixel of its region."""
    for y in range(rows[0], rows[1]):
        for x in range(1, padded.shape[1] - 1):
            if padded[y, x] != padded[y - 1, x] and padded[y, x] >= 0 and not traced[y, x]:
                start = rings.ends[n_rings - 1] if n_rings else 0
                rings.ends[n_rings] = _trace_ring(padded, x, y, longest, traced, rings.points, start)
                rings.owners[n_rings] = padded[y, x]
                n_rings += 1
    return n_rings


@inline
def _trace_ring(
    padded: np.ndarray,
    first_x: int,
    first_y: int,
    longest: int,
    traced: np.ndarray,
    points: np.ndarray,
    end: int,
) -> int:
    """Walk from the top left corner of a pixel with its region on the right, and append the vertices."""
    region = padded[first_y, first_x]
    x, y, dx, dy = first_x, first_y, 1, 0
    corner_x, corner_y = x - 1, y - 1
    points[end, 0], points[end, 1] = corner_x, corner_y
    end += 1
    while True:
        if dx == 1:
            traced[y, x] = 1
        corner_x, corner_y = corner_x + dx, corner_y + dy
        left, ahead_left = padded[y - dx, x + dy], padded[y + dy - dx, x + dx + dy]
        is_vertex = True
        # Turning left comes first. Where a region touches itself at a corner, that keeps the two pixels
        # outside it on separate rings, where turning right would make one ring that touches itself.
        if ahead_left == region:
            x, y, dx, dy = x + dx + dy, y + dy - dx, dy, -dx
        elif padded[y + dy, x + dx] == region:
            x, y = x + dx, y + dy
            is_vertex = ahead_left != left or (corner_x if dx else corner_y) % longest == 0
        else:
            dx, dy = -dy, dx
        if is_vertex:
            points[end, 0], points[end, 1] = corner_x, corner_y
            end += 1
        if x == first_x and y == first_y and dx == 1:
            return end
