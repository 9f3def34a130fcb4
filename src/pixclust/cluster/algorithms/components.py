"""Points of many dimensions in their first principal components, where a search for k-means is cheap.

The products are kernels and not BLAS, whose threads heed no limit of ours and spin beside ours afterwards.
"""

from dataclasses import replace

import numpy as np

from pixclust.cluster.nearest import squared_distance
from pixclust.image.blocks import grouped, ungrouped
from pixclust.runtime.kernel import in_strips, kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, store, total
from pixclust.summary.points import Points
from pixclust.summary.rows import draw

#: The axes are estimated from this many points for each.
_POINTS_PER_AXIS = 32

#: What is left of a row's squared length below this share is the rounding of its float32 values.
_ROUNDING = 1e-13

#: A difference of two float32 sums of squares is not to be trusted below this share of them.
_CANCELLATION = 1e-4

#: A point's influence on the axes, its weight times its squared offset, is at most this multiple of the
#: median. Otherwise one far outlier, such as an undeclared fill value, would hide the others in rounding.
_MOST_INFLUENCE = 1e4

#: Keeps divisors above zero.
_TINY = float(np.finfo(np.float32).tiny)


def principal_components(points: Points, n_axes: int, seed: int) -> Points:
    """The points along `n_axes` axes of large variance, and last their distance from the span of those.

    That distance keeps a rare class apart, even if it has no axis.
    """
    probes = np.sort(points.values[:: 1 + len(points) // 32], axis=0)
    middle = probes[len(probes) // 2]
    spread = _coordinates(points.groups, len(points), middle, points.values[:0])[:, 0].astype(float) + _TINY
    influence = points.weights * spread
    median = np.partition(influence, len(points) // 2)[len(points) // 2] or _TINY
    influence = np.minimum(influence, _MOST_INFLUENCE * median) / median
    drawn, weights = draw(np.ones(len(points)), influence, _POINTS_PER_AXIS * n_axes, seed)
    scales = np.sqrt(weights * influence[drawn]) / np.sqrt(spread[drawn])
    some = points.values.take(drawn, axis=0)
    some -= middle
    some *= scales.astype(np.float32)[:, None]
    values = _coordinates(points.groups, len(points), middle, _axes(some, n_axes, seed))
    along, across = values[:, :-1], values[:, -1]
    np.sqrt(np.maximum(across * (1 - _CANCELLATION) - np.einsum("ij,ij->i", along, along), 0), out=across)
    return replace(points, values=values)


def _coordinates(groups: np.ndarray, size: int, middle: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Each point's offset from `middle` along the axes, and last its squared length."""
    out = np.empty((len(groups), len(axes) + 1, LANES), np.float32)
    _project(groups, middle, axes, out)
    return ungrouped(out, size)


def _axes(rows: np.ndarray, n_axes: int, seed: int) -> np.ndarray:
    """Orthonormal rows that about span the first principal axes of `rows`, as offsets from the middle."""
    by_point, by_dim = grouped(rows), grouped(np.ascontiguousarray(rows.T))
    mixtures = np.random.default_rng(seed).random((n_axes, len(rows)), np.float32) - np.float32(0.5)
    axes = _orthonormal(_product(mixtures, by_dim, rows.shape[1]))
    # One round of power iteration is enough, as the axes need only span the directions that matter.
    mixtures = _orthonormal(_product(axes, by_point, len(rows)))
    return _orthonormal(_product(mixtures, by_dim, rows.shape[1]))


def _product(rows: np.ndarray, columns: np.ndarray, n_columns: int) -> np.ndarray:
    """The matrix product of some rows and some columns, which are given as groups."""
    return _coordinates(columns, n_columns, np.zeros(rows.shape[1], np.float32), rows)[:, :-1].T


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    rows = np.array(rows, float, order="C")
    _gram_schmidt(rows)
    return rows.astype(np.float32)


@kernel
def _gram_schmidt(rows: np.ndarray) -> None:
    """Make the rows orthonormal. One that lies in the span of those before it becomes zero."""
    for index in range(len(rows)):
        row = rows[index]
        before = _dot(row, row)
        for other in range(index):
            overlap = _dot(row, rows[other])
            for dim in range(len(row)):
                row[dim] -= overlap * rows[other, dim]
        after = _dot(row, row)
        for dim in range(len(row)):
            row[dim] *= 1 / np.sqrt(after) if after > _ROUNDING * before else 0.0


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    products = splat(0.0)
    for start in range(0, len(a), LANES):
        products = fma(load(a, start), load(b, start), products)
    return total(products)


@kernel
def _project(groups: np.ndarray, middle: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(groups)):
        _project_group((groups[index], out[index]), middle, axes)
        store(out[index], len(axes), squared_distance(groups[index], middle))


@in_strips
def _project_group(groups: tuple[np.ndarray, np.ndarray], middle: np.ndarray, axes: np.ndarray) -> None:
    group, out = groups
    for one in range(0, len(axes), 2):  # Two axes share the reading of each value.
        other = min(one + 1, len(axes) - 1)
        along_one = along_other = splat(np.float32(0))
        for dim in range(len(middle)):
            offset = load(group, dim) - middle[dim]
            along_one = fma(offset, axes[one, dim], along_one)
            along_other = fma(offset, axes[other, dim], along_other)
        store(out, one, along_one)
        store(out, other, along_other)
