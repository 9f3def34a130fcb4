"""Finds the peaks (modes) of the density of some values, merging those that only a shallow valley separates.

The values are binned in a grid of cells. Each cell then joins a denser neighbor, as in a watershed.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.choose.classes import means_of, nearest_means, renumbered
from pixclust.cluster.nearest import squared_distance
from pixclust.image.blocks import grouped
from pixclust.runtime.disjoint_sets import root_of, unite
from pixclust.runtime.hashing import empty_slots, numbered
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, first_bit, lane_numbers, load, splat, total

#: Every pair of cells is compared, so the cells are widened until there are at most this many.
_MOST_CELLS = 2500

#: Cells within this many cell widths are neighbors: they add to each other's density, and may share a peak.
_RADIUS = 2.3

#: A class needs this share of the image. Smaller peaks are usually the mixed colors of edges.
_LEAST_SHARE = 0.002


class _Peaks(NamedTuple):
    """A union-find forest of cells. A root holds its peak's share of the weight (`masses`), and the sum over
    the peak's cells of share times log density (`heights`)."""

    parents: np.ndarray
    masses: np.ndarray
    heights: np.ndarray


def modes(
    values: np.ndarray, weights: np.ndarray, width: float, strength: float, depth: float = 0
) -> np.ndarray:
    """The peak of each of the (dimensions, n) values as int32. Outliers get the nearest peak.

    A peak counts if its mean log height above the valley is at least `depth`, and that times its share of the
    weight is at least `strength`. Neither depends on the number of values.
    """
    cells = np.empty(len(weights), np.int32)
    while True:
        table = empty_slots(len(cells))
        keys, sums = np.empty(len(cells), np.uint64), np.empty((len(cells), len(values) + 1))
        sums = sums[: _bin(values, weights, 1 / width, table, keys, cells, sums)]
        shares = sums[:, -1] / sums[:, -1].sum()
        # Cells that weigh less than one average value hold only the mixed colors of edges.
        solid = np.flatnonzero(sums[:, -1] >= min(weights.mean(), sums[:, -1].max()))
        if len(solid) <= _MOST_CELLS:
            break
        width *= max(1.1, (len(solid) / _MOST_CELLS) ** (1 / max(3, len(values))))
    rows, shares = (sums[solid, :-1] / sums[solid, -1:] / width).astype(np.float32), shares[solid]
    densities = np.empty(len(rows))
    _densities(rows, grouped(rows), shares.astype(np.float32), densities)
    order = (-densities).argsort(kind="stable")
    rows, shares, logs = rows[order], shares[order], np.log(densities[order])
    peaks = _Peaks(np.arange(len(rows), dtype=np.int32), shares, shares * logs)
    _descend(rows, grouped(rows), logs, strength, depth, peaks)
    large = peaks.masses[peaks.parents] >= min(_LEAST_SHARE, peaks.masses.max())
    labels = np.full(len(sums), -1, np.int32)
    labels[solid[order][large]] = renumbered(peaks.parents[large])
    means = np.ascontiguousarray((sums[:, :-1] / sums[:, -1:]).T, np.float32)
    nearest = nearest_means(means, means_of(means, sums[:, -1], labels + 1)[1:])[0]
    return np.where(labels < 0, nearest, labels).take(cells)


@kernel
def _bin(
    values: np.ndarray,
    weights: np.ndarray,
    per_width: float,
    table: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Write each value's cell, and each cell's weighted sum and weight. Return the number of cells."""
    count, n_dims = 0, len(values)
    for index in range(len(cells)):
        mixed, dim = 0, 0
        while dim < n_dims:
            mixed = mixed * 1_000_003 + math.floor(values[dim, index] * per_width + 0.5)
            dim += 1
        cell = cells[index] = np.uint32(numbered(np.uint64(mixed), table, keys, count))
        if cell == count:
            for column in range(n_dims + 1):
                sums[count, column] = 0
            count += 1
        sums[cell, n_dims] += weights[index]
        dim = 0
        while dim < n_dims:
            sums[cell, dim] += weights[index] * values[dim, index]
            dim += 1
    return count


@kernel
def _densities(rows: np.ndarray, groups: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        sums = splat(np.float32(0))
        for part in range(len(groups)):
            near = max(1 - squared_distance(groups[part], rows[index]) * _RADIUS**-2, 0)
            sums += near * near * near * load(shares, part * LANES)
        out[index] = total(sums)


@kernel
def _descend(
    rows: np.ndarray, groups: np.ndarray, logs: np.ndarray, strength: float, depth: float, peaks: _Peaks
) -> None:
    """Visit the cells by falling density. Each joins its densest neighbor's peak.

    A cell that touches two peaks is the saddle between them, and merges them if either is too weak.
    """
    for cell in range(len(rows)):
        own = cell
        for part in range(-(-cell // LANES)):
            near = squared_distance(groups[part], rows[cell]) <= _RADIUS**2
            neighbors = bitmask(near & (lane_numbers() < cell - part * LANES))
            while neighbors:
                other = root_of(peaks.parents, part * LANES + first_bit(neighbors))
                neighbors &= neighbors - 1
                if other != own and (
                    own == cell
                    or _is_weak(peaks, own, logs[cell], strength, depth)
                    or _is_weak(peaks, other, logs[cell], strength, depth)
                ):
                    own, other = min(own, other), max(own, other)
                    unite(peaks.parents, own, other)
                    peaks.masses[own] += peaks.masses[other]
                    peaks.heights[own] += peaks.heights[other]
    for cell in range(len(rows)):
        peaks.parents[cell] = root_of(peaks.parents, cell)


@inline
def _is_weak(peaks: _Peaks, peak: int, valley: float, strength: float, depth: float) -> bool:
    mass = peaks.masses[peak]
    return mass < _LEAST_SHARE or peaks.heights[peak] - mass * valley < max(strength, depth * mass)
