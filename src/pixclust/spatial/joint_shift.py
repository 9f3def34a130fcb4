"""Mean shift on position and value together (Comaniciu and Meer, 2002)."""

import math

import numpy as np

from pixclust.runtime.disjoint_sets import unite
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    cast,
    count_bits,
    fma,
    lane_numbers,
    load,
    splat,
    store,
    total,
    where,
)
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.components import number_roots
from pixclust.spatial.graph import strides_of

#: A pixel has converged when its squared step, in radii and bandwidths, is under this.
_TOLERANCE = 0.01

#: The limit on one pixel's steps, which bounds the time on long, gentle gradients.
_MAX_STEPS = 32

#: The largest spatial radius, in pixels: one row of the window must fit in one SIMD vector.
MOST_RADIUS = LANES // 2 - 1

#: One kernel call reads about this many window rows per step, then returns so that Ctrl-C can interrupt.
_STEP_ROWS = 1 << 18


def joint_modes(values: np.ndarray, valid: np.ndarray, radii: tuple[float, ...]) -> np.ndarray:
    """The value (mode) to which each pixel converges.

    `values` is (dimensions, *shape) float32, in units of the bandwidth. `radii` are in pixels along each
    axis, and at most `MOST_RADIUS`.
    """
    shape = (1, *valid.shape)[-3:]
    # Nodata and padding are NaN, which fails every comparison and so is never inside a window.
    rows = np.full((*shape[:2], len(values), shape[2] + LANES), np.nan, np.float32)
    np.copyto(
        np.moveaxis(rows[..., : shape[2]], 2, 0), values.reshape(-1, *shape), where=valid.reshape(shape)
    )
    modes = np.zeros((valid.size, len(values)), np.float32)
    step = max(1, int(_STEP_ROWS / len(values) / math.prod(2 * radius + 1 for radius in radii[:-1])))
    reach = tuple(map(float, (1, *radii)[-3:]))

    def climb(start: int) -> None:
        _climb(rows, reach, start, np.empty((len(values), LANES), np.float32), modes[start : start + step])

    parallel_map(climb, range(0, valid.size, step), "Shifting")
    return modes.reshape(*valid.shape, -1)


def linked(modes: np.ndarray, valid: np.ndarray, distance: float) -> tuple[np.ndarray, int]:
    """Number the regions in which neighbors have modes within `distance`; -1 is left out. Count them."""
    parents = np.where(valid.reshape(-1), np.arange(valid.size), -1)
    flat = modes.reshape(valid.size, -1)
    for stride, length in zip(strides_of(valid.shape), valid.shape, strict=True):
        _link(flat, stride, length, distance**2, parents)
    return parents.reshape(valid.shape), number_roots(parents)


@kernel
def _climb(rows: np.ndarray, radii: tuple, start: int, sums: np.ndarray, modes: np.ndarray) -> None:
    depth, height, n_dims, width = rows.shape[0], rows.shape[1], rows.shape[2], rows.shape[3] - LANES
    for index in range(len(modes)):
        row, column = divmod(start + index, width)
        mode, own = modes[index], rows[row // height, row % height]
        if math.isnan(own[0, column]):
            continue
        for dim in range(n_dims):
            mode[dim] = own[dim, column]
        z, y, x = float(row // height), float(row % height), float(column)
        for _ in range(_MAX_STEPS):
            left = max(0, math.ceil(x - radii[2]))
            offsets = cast(lane_numbers(), np.float32) + np.float32(left - x)
            across = (offsets * np.float32(1 / radii[2])) * (offsets * np.float32(1 / radii[2]))
            count, z_sum, y_sum, x_sums = 0, 0.0, 0.0, splat(np.float32(0))
            sums[:] = 0
            for plane in range(max(0, math.ceil(z - radii[0])), min(depth, int(z + radii[0]) + 1)):
                for line in range(max(0, math.ceil(y - radii[1])), min(height, int(y + radii[1]) + 1)):
                    bands, distance = rows[plane, line], splat(np.float32(0))
                    for dim in range(n_dims):
                        gap = load(bands[dim], left) - mode[dim]
                        distance = fma(gap, gap, distance)
                    room = 1 - ((plane - z) / radii[0]) ** 2 - ((line - y) / radii[1]) ** 2
                    near = (distance <= 1) & (across <= room)
                    found = count_bits(bitmask(near))
                    count, z_sum, y_sum = count + found, z_sum + found * plane, y_sum + found * line
                    x_sums += where(near, offsets, 0)
                    for dim in range(n_dims):
                        store(sums, dim, load(sums, dim) + where(near, load(bands[dim], left), 0))
            if not count:
                break
            steps = z_sum / count - z, y_sum / count - y, total(x_sums) / count
            z, y, x = z + steps[0], y + steps[1], x + steps[2]
            moved = (steps[0] / radii[0]) ** 2 + (steps[1] / radii[1]) ** 2 + (steps[2] / radii[2]) ** 2
            for dim in range(n_dims):
                mean = total(load(sums, dim)) / count
                moved, mode[dim] = moved + (mean - mode[dim]) ** 2, mean
            if moved < _TOLERANCE:
                break


@kernel
def _link(modes: np.ndarray, stride: int, length: int, limit: float, parents: np.ndarray) -> None:
    for pixel in range(stride, len(parents)):
        if pixel // stride % length and min(parents[pixel], parents[pixel - stride]) >= 0:
            distance = 0.0
            for dim in range(modes.shape[1]):
                distance += (modes[pixel, dim] - modes[pixel - stride, dim]) ** 2
            if distance <= limit:
                unite(parents, pixel, pixel - stride)
