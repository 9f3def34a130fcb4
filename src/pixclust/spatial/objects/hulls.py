"""The convex hulls of regions in a plane, as scikit-image draws them.

A hull surrounds the midpoints of the sides of a region's pixels, and holds the pixels whose centers are in it
or on it. Coordinates here are doubled, so that those midpoints are whole numbers.
"""

import numpy as np

from pixclust.runtime.kernel import inline, kernel


def hull_figures(
    numbers: np.ndarray, boxes: np.ndarray, spacing: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels in each connected region's hull, and the longest distance across those pixels."""
    heights = boxes[:, 1, 0] - boxes[:, 0, 0]
    starts = np.concatenate([[0], np.cumsum(heights)])
    # For each row of each region, its first column and minus its last, so that one code serves both sides.
    ends = np.full((2, starts[-1]), numbers.shape[1])
    _find_ends(numbers, starts[:-1] - boxes[:, 0, 0], ends)
    sizes, diameters = np.empty(len(boxes)), np.empty(len(boxes))
    corners = np.empty((2, 2 * heights.max(initial=0) + 1, 2), int)
    _measure(ends, starts, (float(spacing[0]), float(spacing[1])), corners, sizes, diameters)
    return sizes, diameters


@kernel
def _find_ends(numbers: np.ndarray, offsets: np.ndarray, ends: np.ndarray) -> None:
    for y in range(len(numbers)):
        line = numbers[y]
        for x in range(len(line)):
            if line[x] >= 0:
                row = np.uint64(offsets[np.uint64(line[x])] + y)
                ends[0, row], ends[1, row] = min(ends[0, row], x), -x


@kernel
def _measure(
    ends: np.ndarray,
    starts: np.ndarray,
    spacing: tuple[float, float],
    corners: np.ndarray,
    sizes: np.ndarray,
    diameters: np.ndarray,
) -> None:
    for region in range(len(sizes)):
        lefts, rights = (
            ends[0, starts[region] : starts[region + 1]],
            ends[1, starts[region] : starts[region + 1]],
        )
        n_left, n_right = _fill_side(lefts, corners[0]), _fill_side(rights, corners[1])
        sizes[region], longest = len(lefts) - lefts.sum() - rights.sum(), 0.0
        for left in range(n_left):
            for right in range(n_right):
                down = (corners[0, left, 0] - corners[1, right, 0]) * spacing[0]
                across = (corners[0, left, 1] + corners[1, right, 1]) * spacing[1]
                longest = max(longest, down**2 + across**2)
        diameters[region] = np.sqrt(longest) / 2


@kernel
def _fill_side(columns: np.ndarray, corners: np.ndarray) -> int:
    """Move each row's first column out to the hull. Then find and count the corners around those pixels."""
    _find_corners(columns, corners)
    at = 0
    for row in range(len(columns)):
        while corners[at + 1, 0] < 2 * row:
            at += 1
        down, across = corners[at + 1, 0] - corners[at, 0], corners[at + 1, 1] - corners[at, 1]
        columns[row] = -(-(corners[at, 1] * down + across * (2 * row - corners[at, 0])) // (2 * down))
    return _find_corners(columns, corners)


@inline
def _find_corners(columns: np.ndarray, corners: np.ndarray) -> int:
    """Andrew's monotone chain down the left side of the rows that start at `columns`."""
    count = 0
    for y in range(-1, 2 * len(columns)):
        # An odd y lies between two rows, on the top or bottom side of the pixel that is farther left.
        x = 2 * min(columns[max(y, 0) // 2], columns[min((y + 1) // 2, len(columns) - 1)]) - (y % 2 == 0)
        while count > 1:
            y0, x0, y1, x1 = (
                corners[count - 2, 0],
                corners[count - 2, 1],
                corners[count - 1, 0],
                corners[count - 1, 1],
            )
            if (x1 - x0) * (y - y0) < (x - x0) * (y1 - y0):
                break
            count -= 1
        corners[count, 0], corners[count, 1] = y, x
        count += 1
    return count
