"""Weighted points, which are all that a clustering method sees, and how a sample is reduced to them."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import Scaling, Space
from pixclust.image.blocks import grouped, to_groups, ungrouped
from pixclust.runtime.hashing import empty_slots, numbered
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import (
    LANES,
    cast,
    floor,
    fma,
    load,
    reinterpret,
    scratch,
    splat,
    square,
    store,
    total,
)
from pixclust.runtime.properties import cached_property
from pixclust.summary.sample import Sample

#: A sample of no more pixels than this is cheap to fit on as it is.
_FEW_PIXELS = 2048

#: Cells are made finer until there are this many points for each class.
_POINTS_PER_CLASS = 24

#: The variance is estimated from at most `_PROBED_GROUPS` groups, with about `_PROBED_ROWS` rows in all.
_PROBED_GROUPS, _PROBED_ROWS = 16, 256


@dataclass(frozen=True, eq=False)
class Points:
    """Distinct points with positive weights.

    Attributes:
        values: (n, dimensions) float32, local to `scaling`.
        weights: (n,) float64. A weight of 3 acts as three equal points.
        cell: the local width of the cells whose pixels were merged into one point each; 0 if none were.
        hidden: the local sum of squares within those cells.
        step: the local distance between neighboring levels of integer pixels; 0 for floats.
        rough: they approximate the pixels, so a fit need not converge to its last digits.
    """

    values: np.ndarray
    weights: np.ndarray
    scaling: Scaling = field(default_factory=Scaling)
    cell: float = 0.0
    hidden: float = 0.0
    step: float = 0.0
    rough: bool = False

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_dims(self) -> int:
        return self.values.shape[1]

    @cached_property
    def groups(self) -> np.ndarray:
        """The values as (groups, dimensions, LANES). Loading `weights` gives the spare lanes none."""
        return grouped(self.values)

    def take(self, indices: np.ndarray) -> "Points":
        """Some of the points, or all in another order."""
        return replace(self, values=self.values.take(indices, axis=0), weights=self.weights.take(indices))


class Summary:
    """A sample in a working space, from which points of any fineness are made."""

    def __init__(self, sample: Sample, space: Space) -> None:
        self.sample, self.space = sample, space
        self.groups = to_groups(sample.pixels, space)
        if used := len(sample.pixels) % LANES:  # As in `Points.groups`, spare lanes repeat the last.
            self.groups[-1, :, used:] = self.groups[-1, :, used - 1 : used]
        self.weight = float(sample.weights.sum())

    def points(self, k: int, cell_tolerance: float, error: float | None = None) -> Points:
        """Bin the sample so that the error within cells is about `cell_tolerance` times the k-means error.

        `error` is the k-means error in the working space, if a fit has shown it. Otherwise it is estimated.
        """
        n_dims = self.space.n_dims
        if not cell_tolerance or len(self.sample.weights) <= _FEW_PIXELS:
            return self.cells(0)
        if error is None:
            # Photos lose their error about this fast, and a wrong guess is corrected after the fit.
            per_pixel = self._variance() * (0.3 / k if n_dims > 1 else 1 / k**2)
        else:
            per_pixel = error / self.space.scaling.unit**2 / self.weight
        width = math.sqrt(12 * cell_tolerance * per_pixel / n_dims)
        for finer in (1, 3, 9):
            points = self.cells(width / finer, may_be_rough=True)
            if len(points) >= _POINTS_PER_CLASS * k or not points.hidden:
                return points
        return self.cells(0)

    def cells(self, width: float, may_be_rough: bool = False) -> Points:
        """Merge the pixels in each cell of this local width into their mean; at 0, only equal pixels."""
        size, n_dims = len(self.sample.weights), self.space.n_dims
        values = np.empty((size, n_dims), np.float32)
        cells = _Cells(np.empty(size, np.uint64), values, np.empty(size), np.empty(size, np.int32))
        per_width = np.float32(1 / width if width > 1e-18 else 0)
        sums = np.zeros((size // 2 + 1, n_dims + 1))
        count = _merge_cells(self.groups, self.sample.weights, per_width, empty_slots(size), cells, sums)
        hidden, weights = float(sums[0, 0]), cells.weights[:count]
        rough, cell = may_be_rough and count > _FEW_PIXELS, width * (hidden > 0)
        points = Points(values[:count], weights, self.space.scaling, cell, hidden, self._step(), rough)
        if count == size:  # No pixels were merged, as is usual in many bands, so `groups` is known.
            vars(points)["groups"] = self.groups
        return points

    def _variance(self) -> float:
        """The local variance, summed over dimensions, from a few groups spread over the sample."""
        every = max(1, len(self.groups) // min(_PROBED_GROUPS, 1 + _PROBED_ROWS // self.space.n_dims))
        return float(_variance(self.groups, self.sample.weights, every))

    def _step(self) -> float:
        if self.sample.pixels.dtype.kind == "f":
            return 0.0
        return self.space.level_step(self.sample.pixels) / self.space.scaling.unit

    def values(self) -> np.ndarray:
        """The (n, dimensions) local values of the sample's pixels."""
        return ungrouped(self.groups, len(self.sample.weights))


class _Cells(NamedTuple):
    """For each cell its hash, its mean, its weight and, if it has several pixels, its row of sums."""

    keys: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    rows: np.ndarray


@kernel
def _variance(groups: np.ndarray, weights: np.ndarray, every: int) -> float:
    variance = 0.0
    for dim in range(groups.shape[1]):
        weight = moment = squares = 0.0
        for index in range(0, len(groups), every):
            offset = cast(load(groups[index], dim) - groups[0, dim, 0], np.float64)
            own = load(weights, index * LANES)
            weight += total(own)
            moment += total(own * offset)
            squares += total(own * offset * offset)
        variance += max(squares / weight - square(moment / weight), 0.0)
    return variance


@kernel
def _merge_cells(
    groups: np.ndarray,
    weights: np.ndarray,
    per_width: np.float32,
    slots: np.ndarray,
    cells: _Cells,
    sums: np.ndarray,
) -> int:
    """Fill `cells`, and return their number. The sum of squares within them all is left in `sums[0, 0]`.

    Cells are told apart by a 64-bit hash of their corner. Sums are of offsets from a cell's first pixel, so
    equal pixels have exactly their own value as mean.
    """
    n_dims = groups.shape[1]
    hashes = scratch(LANES, np.uint64)
    keys, values = cells.keys, cells.values
    count = n_rows = 0
    for index in range(len(groups)):
        group = groups[index]
        mixed = splat(np.uint64(0))
        for dim in range(n_dims):
            value = load(group, dim)
            corner = (floor(fma(value, per_width, 0.5)) if per_width else value) + 0.0  # -0.0 becomes 0.0
            bits = cast(reinterpret(corner, np.uint32), np.uint64)
            mixed = ((mixed >> 31) ^ mixed ^ bits) * 0x2545F4914F6CDD1D
        store(hashes, 0, mixed)
        for lane in range(min(LANES, len(weights) - index * LANES)):
            key, weight = hashes[lane], weights[index * LANES + lane]
            cell, dim = np.uint32(numbered(key, slots, keys, count)), 0
            if cell < count:
                n_rows += cells.rows[cell] == 0
                row = cells.rows[cell] = np.uint32(cells.rows[cell] or n_rows)
                squares = 0.0
                while dim < n_dims:
                    offset = np.float64(group[dim, lane]) - values[cell, dim]
                    sums[row, dim] += weight * offset
                    squares += offset * offset
                    dim += 1
                cells.weights[cell] += weight
                sums[row, n_dims] += weight * squares
            else:
                while dim < n_dims:
                    values[count, dim] = group[dim, lane]
                    dim += 1
                cells.weights[count], cells.rows[count] = weight, 0
                count += 1
    for index in range(count):
        row = np.uint32(cells.rows[index])
        if row:
            for dim in range(n_dims):
                shift = sums[row, dim] / cells.weights[index]
                values[index, dim] += shift
                sums[row, n_dims] -= shift * sums[row, dim]
            sums[0, 0] += sums[row, n_dims]
    return count
