"""From an image to a coarser grid of cells, and from the regions of the cells back to its pixels.

Scenes here have no frames. Pictures are lifted to volumes of one plane, so that one kernel serves both.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.image.blocks import Block, as_block
from pixclust.image.image import Window, windows
from pixclust.image.rasters import tile_shape_of
from pixclust.image.scene import BLOCK_BYTES, Scene
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, cast, scratch, splat, square, total
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.components import look_up

#: A cell's vote for a pixel falls linearly to 0 at this distance, in cells, along any axis. It is just over
#: 1.5, so that adjacent cells have a vote at every pixel of a cell.
_VOTE_REACH = 1.6


class _Cells(NamedTuple):
    """The grid whose cells vote on the labels of pixels.

    Attributes:
        parts, contested: (planes, rows, columns), each cell's part, and whether it touches another region.
        labels, colors: each part's output label and mean.
        factors, noise: the pixels per cell along each axis, and the noise floor of `enlarged`.
    """

    parts: np.ndarray
    contested: np.ndarray
    labels: np.ndarray
    colors: np.ndarray
    factors: tuple[int, ...]
    noise: float


def lifted(sizes: tuple[int, ...], fill: int = 1) -> tuple[int, ...]:
    """Sizes for three axes: a picture's two get `fill` in front."""
    return (fill, *sizes)[-3:]


def shrunk(scene: Scene, factors: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The (*grid, bands) mean of the valid pixels in each cell, in the image's type; and which have any."""
    image = scene.image
    grid = tuple(-(-length // factor) for length, factor in zip(image.shape, factors, strict=True))
    means, filled = np.zeros((*grid, image.n_bands), image.dtype.newbyteorder("=")), np.empty(grid, bool)

    def shrink(window: Window) -> None:
        piece = scene.piece(window)
        block, valid = scene.validity.block(piece.pixels, piece.mask)
        shape = piece.pixels.shape[:-1]
        if math.prod(factors) == 1:
            filled[window] = valid.reshape(shape) if len(valid) else True
            pixels = piece.pixels[..., : image.n_bands]
            means[window] = np.where(filled[window][..., None], pixels, 0) if len(valid) else pixels
            return
        place = tuple(slice(w.start // f, -(-w.stop // f)) for w, f in zip(window, factors, strict=True))
        size = filled[place].shape
        sums = np.zeros((*lifted(size), 1 + image.n_bands))
        _sum_cells(block, valid, lifted(shape), lifted(factors), sums)
        sums = sums.reshape(*size, -1)
        values = sums[..., 1:] / np.maximum(sums[..., :1], 1)
        means[place], filled[place] = values if means.dtype.kind == "f" else values.round(), sums[..., 0] > 0

    parallel_map(shrink, _windows(scene, factors), "Reading")
    return means, filled


def enlarged(
    scene: Scene,
    grid: Scene,
    parts: np.ndarray,
    regions: np.ndarray,
    colors: np.ndarray,
    factors: tuple[int, ...],
    noise: float,
) -> np.ndarray:
    """Each pixel's region. Near a border, it is that of the nearby part whose color is most like its own.

    Args:
        grid, parts: the cells, and each one's part or -1.
        regions, colors: each part's unsigned region, and its (parts, bands) mean in the image's units.
        noise: squared distances much under this count as equal.
    """
    parts = parts.reshape(lifted(parts.shape))

    def elected(scene: Scene, parts: np.ndarray, labels: np.ndarray, factors: tuple[int, ...]) -> np.ndarray:
        contested = _on_borders(look_up(parts, regions, np.empty(parts.shape, regions.dtype)))
        return _elected(scene, _Cells(parts, contested, labels, colors, lifted(factors), noise))

    # A vote moves a border by at most one cell, but smoothing may have displaced it by two. So vote twice.
    moved = elected(grid, parts, np.arange(len(regions), dtype=np.uint32), (1, 1, 1))
    return elected(scene, moved.view(np.int32).reshape(parts.shape), regions, factors)


def _elected(scene: Scene, cells: _Cells) -> np.ndarray:
    out = np.empty(scene.image.shape, cells.labels.dtype)

    def enlarge(window: Window) -> None:
        piece = scene.piece(window)
        block, valid = scene.validity.block(piece.pixels, piece.mask)
        shape = piece.pixels.shape[:-1]
        labels = np.empty(lifted(shape), out.dtype)
        origin = lifted(tuple(part.start // f for part, f in zip(window, factors, strict=True)), 0)
        _enlarge(block, cells, origin, labels)
        if len(valid):
            np.putmask(labels, valid == 0, np.iinfo(out.dtype).max)
        out[window] = labels.reshape(shape)

    factors = cells.factors[-out.ndim :]
    parallel_map(enlarge, _windows(scene, factors), "Labeling")
    return out


def region_means(scene: Scene, numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The size of each region, and its (count, bands) mean. Numbers below 0 are left out."""
    sums = np.zeros((count, 1 + scene.image.n_bands))
    for window in scene.windows(shared=False):  # In order, so that the sums do not depend on the threads.
        add_to_regions(np.asarray(scene.image.data[window]), numbers[window], sums)
    return sums[:, 0].astype(np.int64), sums[:, 1:] / np.maximum(sums[:, :1], 1)


def add_to_regions(pixels: np.ndarray, numbers: np.ndarray, sums: np.ndarray) -> None:
    """Add each pixel to its region's row of `sums`: a count, then a sum for each of the first bands."""
    _sum_regions(as_block(pixels, sums.shape[1] - 1), np.ascontiguousarray(numbers).reshape(-1), sums)


def _windows(scene: Scene, factors: tuple[int, ...]) -> list[Window]:
    """Windows of whole cells."""
    image = scene.image
    tiles = tile_shape_of(image.data, len(factors)) or (1,) * len(factors)
    steps = tuple(factor * -(-tile // factor) for tile, factor in zip(tiles, factors, strict=True))
    return windows(image.shape, max(1, BLOCK_BYTES // (image.n_bands * image.dtype.itemsize)), steps)


def _on_borders(regions: np.ndarray) -> np.ndarray:
    """Whether each cell touches one of another region, even by a corner."""
    low, high = regions.copy(), regions.copy()
    for axis in range(regions.ndim):
        for extremes, extreme in ((low, np.minimum), (high, np.maximum)):
            view = extremes.swapaxes(0, axis)
            view[:-1] = extreme(view[:-1], view[1:])
            view[1:] = extreme(view[:-1], view[1:])
    return np.not_equal(low, high)


@inline
def _value(block: Block, pixel: int, band: int) -> float:
    return np.float64(block.flat[np.uint64(pixel * block.pixel_step + band * block.channel_step)])


@inline
def _add_run(block: Block, start: int, stop: int, sums: np.ndarray) -> None:
    sums[0] += stop - start
    for band in range(block.n_bands):
        whole, pixel = 0.0, start
        if stop - start >= LANES and len(block.tile) == 0:  # Tiles give the bands only in turn.
            parts = splat(0.0)
            while pixel + LANES <= stop:
                parts += cast(block.read(block, pixel, band), np.float64)
                pixel += LANES
            whole = total(parts)
        while pixel < stop:
            whole += _value(block, pixel, band)
            pixel += 1
        sums[1 + band] += whole


@kernel
def _sum_cells(block: Block, valid: np.ndarray, shape: tuple, factors: tuple, sums: np.ndarray) -> None:
    for row in range(shape[0] * shape[1]):
        cells = sums[row // shape[1] // factors[0], row % shape[1] // factors[1]]
        for column in range(len(cells)):
            start = row * shape[2] + column * factors[2]
            stop = min(start + factors[2], (row + 1) * shape[2])
            while start < stop:
                end = start if len(valid) else stop
                while end < stop and valid[end]:
                    end += 1
                _add_run(block, start, end, cells[column])
                start = end + 1


@kernel
def _sum_regions(block: Block, numbers: np.ndarray, sums: np.ndarray) -> None:
    start = 0
    while start < len(numbers):
        number, stop = numbers[start], start + 1
        while stop < len(numbers) and numbers[np.uint64(stop)] == number:
            stop += 1
        if number >= 0:
            _add_run(block, start, stop, sums[number])
        start = stop


@kernel
def _enlarge(block: Block, cells: _Cells, origin: tuple, out: np.ndarray) -> None:
    deep, tall, wide = cells.factors
    for row in range(out.shape[0] * out.shape[1]):
        z, y = divmod(row, out.shape[1])
        plane, line, labels = origin[0] + z // deep, origin[1] + y // tall, out[z, y]
        for column in range(-(-len(labels) // wide)):
            cell = plane, line, origin[2] + column
            start, stop = column * wide, min((column + 1) * wide, len(labels))
            x, region = start, cells.labels[max(0, cells.parts[cell])]
            while x < stop:
                labels[np.uint64(x)] = region
                x += 1
            if cells.contested[cell]:
                offsets = (z % deep + 0.5) / deep - 0.5, (y % tall + 0.5) / tall - 0.5
                _elect(block, row * len(labels) + start, cells, cell, offsets, labels[start:stop])


@inline
def _elect(block: Block, start: int, cells: _Cells, cell: tuple, offsets: tuple, labels: np.ndarray) -> None:
    """Label one row of a cell. The cells around it vote, by nearness and by likeness of color."""
    # Cells of one part have one color and one region, so they vote together, with a weight for each column.
    parts, weights = scratch(27, np.int64), scratch((27, 3), np.float64)
    count, shape = 0, cells.parts.shape
    for z in range(max(0, cell[0] - 1), min(shape[0], cell[0] + 2)):
        for y in range(max(0, cell[1] - 1), min(shape[1], cell[1] + 2)):
            nearness = _nearness(z - cell[0] - offsets[0]) * _nearness(y - cell[1] - offsets[1])
            for x in range(max(0, cell[2] - 1), min(shape[2], cell[2] + 2)):
                if cells.parts[z, y, x] < 0:
                    continue
                voter = 0
                while voter < count and parts[voter] != cells.parts[z, y, x]:
                    voter += 1
                if voter == count:
                    parts[voter] = cells.parts[z, y, x]
                    weights[voter, 0] = weights[voter, 1] = weights[voter, 2] = 0
                    count += 1
                weights[voter, x - cell[2] + 1] += nearness
    for x in range(len(labels)):
        offset, best = (x + 0.5) / cells.factors[2] - 0.5, 0.0
        left, middle, right = _nearness(offset + 1), _nearness(offset), _nearness(offset - 1)
        for voter in range(count):
            distance = cells.noise
            for band in range(block.n_bands):
                distance += square(_value(block, start + x, band) - cells.colors[parts[voter], band])
            nearness = left * weights[voter, 0] + middle * weights[voter, 1] + right * weights[voter, 2]
            vote = nearness / distance
            if vote > best:
                labels[x], best = cells.labels[parts[voter]], vote


@inline
def _nearness(offset: float) -> float:
    return _VOTE_REACH - abs(offset)
