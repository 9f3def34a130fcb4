"""The operations of a convolutional network.

They work on *planes*: float32 of shape (rows, channels, columns), whose values start at column 1. The column
on each side is there for a filter to reach into, and more follow, so that every load of lanes is whole.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, load, load_channels, reinterpret, splat, store


class Layer(NamedTuple):
    """Filters of shape (outputs, size, size, inputs), and their biases. Rectified outputs are at least 0."""

    filters: np.ndarray
    biases: np.ndarray
    is_rectified: bool


def blank_planes(n_rows: int, n_channels: int, width: int, make: Callable = np.zeros) -> np.ndarray:
    """Planes for `width` values in each row."""
    return make((n_rows, n_channels, _n_columns(width)), np.float32)


def planes_in_one_block(sizes: Sequence[tuple[int, int, int]]) -> list[np.ndarray]:
    """Unset planes for each number of rows, of channels and of values in a row.

    Taken one by one, they would go back to the system after each page, and cost a page fault every 4 kB.
    """
    shapes = [(n_rows, n_channels, _n_columns(width)) for n_rows, n_channels, width in sizes]
    ends = list(itertools.accumulate(map(math.prod, shapes), initial=0))
    block = np.empty(ends[-1], np.float32)
    return [block[ends[n] : ends[n + 1]].reshape(shape) for n, shape in enumerate(shapes)]


def _n_columns(width: int) -> int:
    return -(-width // LANES) * LANES + 2


@kernel
def repeat_edges(planes: np.ndarray, width: int) -> None:
    """Copy the first and the last values of each row into the columns beside them."""
    for y in range(len(planes)):
        for channel in range(planes.shape[1]):
            row = planes[y, channel]
            row[0], row[width + 1] = row[1], row[width]


@kernel
def combine(layer: Layer, planes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the outputs of a 1 x 1 layer that is not rectified."""
    for y in range(len(out)):
        for x in range(1, out.shape[2] - 1, LANES):
            for k in range(len(layer.biases)):
                summed = splat(layer.biases[k])
                for channel in range(planes.shape[1]):
                    summed = fma(load(planes[y, channel], x), layer.filters[k, 0, 0, channel], summed)
                store(out[y, k], x, summed)


@kernel
def pool(finer: np.ndarray, finer_width: int, top: int, out: np.ndarray) -> None:
    """Fill the last channels of `out`, whose first row is `top`, with the highest of 2 x 2 of `finer`."""
    skipped = out.shape[1] - finer.shape[1]
    for row in range(len(out)):
        above, below = finer[2 * (top + row)], finer[min(2 * (top + row) + 1, len(finer) - 1)]
        for channel in range(len(above)):
            upper, lower = above[channel, 1 : finer_width + 1], below[channel, 1 : finer_width + 1]
            for x in range(0, (finer_width + 1) // 2, LANES):
                # The zeros that are loaded past the end never win, since the values are rectified.
                a, b = load_channels(upper, x, 2)
                c, d = load_channels(lower, x, 2)
                store(out[row, skipped + channel], x + 1, max(max(a, b), max(c, d)))


@kernel
def add_enlarged(
    planes: np.ndarray, coarser: np.ndarray, top: int, pairs: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with `planes` from the row `top` on, plus `coarser` at twice its size.

    `pairs` is uint64 work space, as long as a row of `coarser`.
    """
    doubled = pairs.view(np.float32)
    for row in range(len(out)):
        for channel in range(out.shape[1]):
            for x in range(0, coarser.shape[2] - 2, LANES):
                bits = cast(
                    reinterpret(load(coarser[(top + row) // 2, channel], x + 1), np.uint32), np.uint64
                )
                store(pairs, x, bits << 32 | bits)
            for x in range(0, out.shape[2] - 2, LANES):
                store(out[row, channel], x + 1, load(planes[top + row, channel], x + 1) + load(doubled, x))
