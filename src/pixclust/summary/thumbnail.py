"""A small copy of some images, binned from their sample, for rules that need to know what is adjacent.

It is a list of cells that know their neighbors, so one form serves masks, volumes and several images.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pixclust.image.image import Image
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, sqrt, store, take
from pixclust.summary.sample import Sample

#: After binning, each cell is averaged with its neighbors, which get this weight beside its own 1. This
#: slight blur keeps the result from depending on where the borders of the cells happen to fall.
_BLUR = 0.17


class Thumbnail(NamedTuple):
    """The cells that hold a pixel of the sample.

    Attributes:
        values: (dimensions, n) float32.
        neighbors: (2 * axes, n) int32: along each axis, the cell before and then the cell after. A cell that
            has none there names itself.
        places: (n, axes) float32, where each lies in its image, from -1 to 1.
        cells: for each pixel of the sample, its cell.
    """

    values: np.ndarray
    neighbors: np.ndarray
    places: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, sample: Sample, groups: np.ndarray, images: Sequence[Image], size: int) -> "Thumbnail":
        """Average `groups`, the values of the sample's pixels, in about `size` cells. At most one a pixel."""
        area = sample.stride * max(1.0, len(sample.keys) / size)
        cells = np.empty(len(sample.keys), np.int32)
        neighbors, places = np.empty((len(cells), 6), np.int32), np.empty((len(cells), 3), np.float32)
        count = offset = 0
        for image in images:
            part = slice(*sample.keys.searchsorted([offset, offset + image.size]))
            shape = _three_axes(image)
            grid = _grid(shape, area)
            recent = np.zeros((3 * grid[1] * grid[2], 2), np.int64)
            count = _place(
                sample.keys[part], offset, shape, grid, recent, cells[part], neighbors, places, count
            )
            offset += image.size
        n_axes = 3 if any(_three_axes(image)[1] > 1 for image in images) else 2
        values, counts = np.zeros((groups.shape[1], count), np.float32), np.zeros(count, np.float32)
        _average(groups, cells, values, counts)
        binned = cls(
            values, np.ascontiguousarray(neighbors[:count, : 2 * n_axes].T), places[:count, :n_axes], cells
        )
        return binned if area == 1 else binned.blended(_BLUR, math.inf, counts)

    def blended(self, weight: float, reach: float, counts: np.ndarray | None = None) -> "Thumbnail":
        """Mix each cell with its neighbors, at a `weight` that falls to 0 where they differ by `reach`."""
        counts = np.ones(self.values.shape[1], np.float32) if counts is None else counts
        out = np.empty_like(self.values)
        _blend(self.values, self.neighbors, counts, np.float32(weight), np.float32(reach**-2), out)
        return self._replace(values=out)

    def gradients(self) -> np.ndarray:
        """For each cell, the distance between its opposite neighbors, as a root sum of squares over axes."""
        out = np.empty(self.values.shape[1], np.float32)
        _gradients(self.values, self.neighbors, out)
        return out


def _three_axes(image: Image) -> tuple[int, int, int]:
    """Any shape as (rows, 1, columns), or for a volume (planes, rows, columns). Frames follow each other."""
    within = [length for length in image.shape[image.frames :] if length > 1]
    columns, middle = within[-1] if within else 1, within[-2] if len(within) > 2 else 1
    return image.size // columns // middle, middle, columns


def _grid(shape: tuple[int, int, int], area: float) -> tuple[int, int, int]:
    """How many cells of `area` pixels lie along each axis. They are cubes, unless an axis is too short."""
    counts = [1, 1, 1]
    for rank, axis in enumerate(np.argsort(shape)):
        counts[axis] = min(max(1, round(shape[axis] / area ** (1 / (3 - rank)))), shape[axis])
        area *= counts[axis] / shape[axis]
    return counts[0], counts[1], counts[2]


@kernel
def _place(
    keys: np.ndarray,
    offset: int,
    shape: tuple[int, int, int],
    grid: tuple[int, int, int],
    recent: np.ndarray,
    cells: np.ndarray,
    neighbors: np.ndarray,
    places: np.ndarray,
    count: int,
) -> int:
    """Give each key (a pixel's flat index) its cell, numbering new cells from `count`. Return the new count.

    A new cell is linked to the neighbors that exist already. Keys are sorted, so those lie in the last few
    layers of the grid. `recent` is a ring buffer of these layers: a slot holds 1 + a cell's flat index in the
    grid, and the cell's number.
    """
    layer, per_column = grid[1] * grid[2], grid[2] / shape[2]
    row_start = row_end = y = z = row_place = row_slot = 0
    for index in range(len(keys)):
        key = keys[index] - offset
        if key >= row_end:
            row = key // shape[2]
            row_start, row_end = row * shape[2], (row + 1) * shape[2]
            y = row % shape[1] * grid[1] // shape[1]
            z = row // shape[1] * grid[0] // shape[0]
            row_place = z * layer + y * grid[2]
            row_slot = row_place % len(recent)
        x = np.int64((key - row_start + 0.5) * per_column)
        place, slot = row_place + x + 1, np.uint64(row_slot + x)
        if recent[slot, 0] != place:
            recent[slot, 0], recent[slot, 1] = place, count
            places[count, 0], places[count, 1] = (2 * x + 1) / grid[2] - 1, (2 * z + 1) / grid[0] - 1
            places[count, 2] = (2 * y + 1) / grid[1] - 1
            steps = (
                -1 * (x > 0),
                1 * (x + 1 < grid[2]),
                -layer,
                0,
                -grid[2] * (y > 0),
                grid[2] * (y + 1 < grid[1]),
            )
            for side in range(6):
                other = row_slot + x + steps[side]
                other += len(recent) * (other < 0)
                neighbors[count, side] = count
                if steps[side] and recent[other, 0] == place + steps[side] > 0:
                    neighbors[count, side], neighbors[recent[other, 1], side ^ 1] = recent[other, 1], count
            count += 1
        cells[index] = recent[slot, 1]
    return count


@kernel
def _average(groups: np.ndarray, cells: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    for index in range(np.uint64(len(cells))):
        cell = np.uint32(cells[index])
        counts[cell] += 1
        dim = 0
        while dim < len(values):
            values[dim, cell] += groups[index // np.uint64(LANES), dim, index % np.uint64(LANES)]
            dim += 1
    for dim in range(len(values)):
        for start in range(0, len(counts), LANES):
            store(values[dim], start, load(values[dim], start) / load(counts, start))


@inline
def _squared_gap(values: np.ndarray, first: Any, second: Any) -> Any:
    squares = splat(np.float32(0))
    for dim in range(len(values)):
        gap = take(values[dim], first) - take(values[dim], second)
        squares = fma(gap, gap, squares)
    return squares


@kernel
def _blend(
    values: np.ndarray,
    neighbors: np.ndarray,
    counts: np.ndarray,
    weight: np.float32,
    falloff: np.float32,
    out: np.ndarray,
) -> None:
    for start in range(0, len(counts), LANES):
        weights = load(counts, start)
        for dim in range(len(values)):
            store(out[dim], start, splat(np.float32(0)))
        for side in range(len(neighbors)):
            others = load(neighbors[side], start)
            squares = splat(np.float32(0))
            for dim in range(len(values)):
                gap = take(values[dim], others) - load(values[dim], start)
                squares = fma(gap, gap, squares)
            share = max(1 - squares * falloff, 0) * take(counts, others) * weight
            weights += share
            for dim in range(len(values)):
                gap = take(values[dim], others) - load(values[dim], start)
                store(out[dim], start, fma(gap, share, load(out[dim], start)))
        for dim in range(len(values)):
            store(out[dim], start, load(values[dim], start) + load(out[dim], start) / weights)


@kernel
def _gradients(values: np.ndarray, neighbors: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(out), LANES):
        squares = splat(np.float32(0))
        for axis in range(len(neighbors) // 2):
            squares += _squared_gap(
                values, load(neighbors[2 * axis], start), load(neighbors[2 * axis + 1], start)
            )
        store(out, start, sqrt(squares))
