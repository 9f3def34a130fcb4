"""Descriptors of texture for each cell of a coarse grid.

At each level of a pyramid and along each direction, a pixel is compared with its two neighbors, and the
smaller difference counts. A cell's *energies* are the means of that difference at peaks and valleys, and at
the finest level also over all pixels. They are 0 beside a plain edge, so the border between two areas is no
texture of its own. Its other descriptors are how far valleys outweigh peaks, and its mean value.

Every sum is taken in a fixed order, so a window with a margin gives exactly the values of the whole image.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import COLOR_SPACES, Space
from pixclust.features.separable import (
    TINY,
    halved,
    pooled,
    projected,
)
from pixclust.image.blocks import to_groups
from pixclust.image.image import Window, windows
from pixclust.image.rasters import WINDOW_PIXELS, extent
from pixclust.image.scene import Scene
from pixclust.runtime.kernel import in_strips, kernel
from pixclust.runtime.lanes import LANES, Lanes, load, load_channels, splat, sqrt, store, where
from pixclust.runtime.threads import parallel_map

#: Only the first planes vary enough to have a pattern. Of the others, just the mean is kept.
_PATTERNED_PLANES = 3

#: Planes are cut off at this many deviations, so that a hot pixel does not become a texture.
_MOST_DEVIATIONS = 16

#: Values count by this factor. Learning takes small differences for noise, which then covers uneven light.
_VALUE_WEIGHT = 0.2

#: The pyramid ends where a pixel is a cell. Only its last levels are described, as finer ones add noise.
_MOST_LEVELS = 4

#: A cell's descriptors depend on pixels up to this many cells away.
REACH = 2

#: Cells are described in parts at least this many wide, so that their margins add little work.
_PART_CELLS = 16


class Bands(NamedTuple):
    """How pixels become planes: their values in a space, times `axes`, less `mean`."""

    space: str
    origin: np.ndarray
    gain: np.ndarray
    axes: np.ndarray
    mean: np.ndarray

    def planes(self, scene: Scene, window: Window) -> np.ndarray:
        """(planes + 1, *shape). The last is 1 at valid pixels. All are 0 at others, and past the edges."""
        out, image = np.zeros((len(self.mean) + 1, *extent(window)), np.float32), scene.image
        piece = scene.piece(widened(window, (), image.shape))
        shape = extent(piece.window)
        flags = scene.validity.block(piece.pixels, piece.mask)[1]
        valid = flags.reshape(shape) != 0 if len(flags) else np.ones(shape, bool)
        space = Space(self.space, tuple(self.origin.tolist()), tuple(self.gain.tolist()))
        if self.space in COLOR_SPACES:
            space = Space.for_pictures(self.space, image.n_bands, image.dtype)
        for part in windows(shape, max(1, WINDOW_PIXELS // image.n_bands)):
            kept = out[-1][part] = valid[part]
            groups = projected(to_groups(piece.pixels[part], space), self.axes, 1)
            for index, mean in enumerate(self.mean.tolist()):
                plane = (groups[:, index] - mean).reshape(-1)[: kept.size].reshape(kept.shape)
                np.copyto(out[index][part], plane.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), where=kept)
        return out


@dataclass(frozen=True, eq=False)
class Grid:
    """A scene cut into cells. Their sides along the axes of space, `cell`, are powers of two."""

    scene: Scene
    bands: Bands
    cell: tuple[int, ...]

    @property
    def sides(self) -> tuple[int, ...]:
        """A cell's pixels along every axis, that of frames too."""
        return (1,) * self.scene.image.frames + self.cell

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-n // side) for n, side in zip(self.scene.image.shape, self.sides, strict=True))

    def cells_of(self, window: Window) -> Window:
        """The cells that cover a window of pixels."""
        return tuple(slice(w.start // n, -(-w.stop // n)) for w, n in zip(window, self.sides, strict=True))

    def pixels_of(self, cells: Window) -> Window:
        """The pixels of a window of cells. The last cells may reach past the image."""
        return tuple(slice(w.start * n, w.stop * n) for w, n in zip(cells, self.sides, strict=True))

    def described(self, cells: Window, reduce: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """What `describe` gives for a window of cells. Each part of it goes through `reduce` at once."""
        size = max(1, 2 * WINDOW_PIXELS // math.prod(self.cell))
        tile = (1,) * self.scene.image.frames + (_PART_CELLS,) * len(self.cell)
        parts = windows(extent(cells), size, tile)

        def visit(part: Window) -> np.ndarray:
            own = tuple(slice(c.start + p.start, c.start + p.stop) for c, p in zip(cells, part, strict=True))
            wide = widened(own, [REACH] * len(self.cell), self.shape)
            found = describe(self.bands.planes(self.scene, self.pixels_of(wide)), self.cell)
            return reduce(found)[:, *relative(own, wide)]

        found = parallel_map(visit, parts)
        if len(found) == 1:
            return found[0]
        out = np.empty((len(found[0]), *extent(cells)), np.float32)
        for part, values in zip(parts, found, strict=True):
            out[:, *part] = values
        return out


def widened(window: Window, margins: Sequence[int], shape: Sequence[int]) -> Window:
    """A window with margins along its last axes, within `shape`."""
    margins = [0] * (len(window) - len(margins)) + [*margins]
    return tuple(
        slice(max(0, part.start - margin), min(part.stop + margin, length))
        for part, margin, length in zip(window, margins, shape, strict=True)
    )


def relative(window: Window, outer: Window) -> Window:
    """Where a window lies within another."""
    return tuple(slice(w.start - o.start, w.stop - o.start) for w, o in zip(window, outer, strict=True))


def n_descriptors(n_planes: int, cell: Sequence[int]) -> tuple[int, int]:
    """How many energies a cell has, and how many descriptors in all."""
    per_level = len(_directions(len(cell))) + min(n_planes, _PATTERNED_PLANES) - 1
    count = min(max(cell).bit_length(), _MOST_LEVELS) * per_level
    return count + per_level, 2 * count + per_level + n_planes


def descriptors(described: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """All but the counts, after taking logarithms in place, so that strong and faint textures vary alike."""
    energies = described[: len(floors)]
    energies += floors.astype(np.float32).reshape(-1, *[1] * (described.ndim - 1))
    np.log(energies, out=energies)
    return described[:-1]


def describe(planes: np.ndarray, cell: Sequence[int]) -> np.ndarray:
    """(descriptors + 1, *cells), from whole cells of `Bands.planes`: energies first, and counts last."""
    means = pooled(planes, cell)
    means[:-1] *= _VALUE_WEIGHT / np.maximum(means[-1], TINY)
    if len(planes) > _PATTERNED_PLANES + 1:
        planes = planes[[*range(_PATTERNED_PLANES), -1]]
    energies: list[np.ndarray] = []
    signs, box = [], [*cell]
    while True:
        if max(box).bit_length() <= _MOST_LEVELS:
            first, *others = (_mean_differences(plane, planes[-1], box) for plane in planes[:-1])
            # Each descriptor takes more of the image to learn, so planes and directions are not crossed.
            rows = [sum(others, first), *(sum(other[1:], other[0])[None] for other in others)]
            # Coarser levels turn an edge into a wide ramp, where only peaks and valleys stay at 0.
            energies += [] if energies else [row[:, 0] for row in rows]
            energies += [row[:, 1] for row in rows]
            signs += [row[:, 2] for row in rows]
        if max(box) == 1:
            return np.concatenate([*energies, *signs, means])
        # An axis with few pixels to a cell has long pixels, and waits until the others catch up.
        longest = [side == max(box) for side in box]
        planes, box = (
            halved(planes, longest),
            [side >> halve for side, halve in zip(box, longest, strict=True)],
        )


def _mean_differences(plane: np.ndarray, weights: np.ndarray, box: list[int]) -> np.ndarray:
    """(directions, 3, *cells), from a level with `box` pixels to a cell."""
    rims = [0] * (plane.ndim - len(box)) + [1] * len(box)
    sides = np.add(plane.shape, np.multiply(2, rims))
    flat = np.full(sides.prod() + LANES, np.nan, np.float32)
    padded = flat[:-LANES].reshape(sides)
    with np.errstate(invalid="ignore"):  # 0 / 0 marks the pixels that are left out.
        np.divide(plane, weights, out=padded[tuple(slice(rim, -rim or None) for rim in rims)])
    strides = np.array(padded.strides, np.int64) // padded.itemsize
    offsets = _directions(len(box)) @ strides[-len(box) :]
    box = [1] * (plane.ndim - len(box)) + box
    shape = [length // side for length, side in zip(plane.shape, box, strict=True)]
    corners = strides @ rims + (strides * box)[:-1] @ _places(shape[:-1])
    sums = np.empty((3 * len(offsets) + 1, *shape), np.float32)
    lines = np.empty((4, plane.shape[-1] + LANES), np.float32)
    out = sums.reshape(len(sums), len(corners), -1)
    _sum_differences(flat, offsets, corners, strides[:-1] @ _places(box[:-1]), box[-1], lines, out)
    sums[:-1] /= np.maximum(sums[-1], TINY)
    return sums[:-1].reshape(len(offsets), 3, *shape)


def _places(shape: Sequence[int]) -> np.ndarray:
    return np.indices(shape).reshape(len(shape), math.prod(shape))


@functools.cache
def _directions(n_axes: int) -> np.ndarray:
    """A step along each axis, and along both diagonals of each pair of axes."""
    steps = itertools.product((-1, 0, 1), repeat=n_axes)
    return np.array([step for step in steps if step > (0,) * n_axes and np.count_nonzero(step) <= 2])


@kernel
def _sum_differences(
    plane: np.ndarray,
    offsets: np.ndarray,
    corners: np.ndarray,
    rows: np.ndarray,
    width: int,
    lines: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each cell, three sums along each of the `offsets`, and last the count of its valid pixels.

    `plane` is flat, with NaN where pixels are left out. Each row of cells starts at one of `corners`, takes
    in the rows of pixels that start `rows` after it, and has cells of this `width`, a power of two.
    """
    n_cells = out.shape[2]
    for index in range(len(corners)):
        for direction in range(len(offsets)):
            for x in range(0, n_cells * width, LANES):
                sums = _along_rows((plane,), corners[index] + x, rows, offsets[direction])
                for line in range(4):
                    store(lines[line], x, sums[line])
            for line in range(4 if direction == len(offsets) - 1 else 3):
                length = n_cells * width
                while length > n_cells:
                    length //= 2
                    for x in range(0, length, LANES):
                        left, right = load_channels(lines[line], x, 2)
                        store(lines[line], x, left + right)
                for x in range(0, n_cells, LANES):
                    store(out[3 * direction + line, index], x, load(lines[line], x))


@in_strips
def _along_rows(planes: tuple[np.ndarray], start: int, rows: np.ndarray, offset: int) -> tuple[Lanes, ...]:
    """The four sums of `_sum_differences` for each column. The plane must go on for `LANES` past the last."""
    (plane,) = planes
    steps = extremes = signs = count = splat(np.float32(0))
    for row in rows:
        here = load(plane, start + row)
        before, after = load(plane, start + row - offset) - here, load(plane, start + row + offset) - here
        # The smaller of two differences is about half of either, which stands in for a lost one.
        before = where(before == before, before, where(after == after, after * 0.5, 0))
        after = where(after == after, after, before * 0.5)
        step = min(abs(before), abs(after))
        extreme = where(before * after > 0, step, 0)
        root = sqrt(extreme)
        steps += step
        extremes += extreme
        signs += where(after < 0, 0 - root, root)
        count = where(here == here, count + 1, count)
    return steps, extremes, signs, count
