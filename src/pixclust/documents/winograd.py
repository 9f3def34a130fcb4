"""A 3 x 3 layer with half the multiplications, by Winograd's F(4, 3) (Lavin and Gray 2016).

Six rows of inputs are mixed into six others, each of which gets a filter of one row. The six results are
mixed into four rows of outputs. Rounding depends on a row's place among those four.
"""

import math
from typing import NamedTuple

import numpy as np

from pixclust.documents.layers import Layer, repeat_edges
from pixclust.runtime.kernel import in_strips, inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, fma, load, scratch, splat, store

#: The rows of outputs that are made together, and the rows of inputs that they need.
ROWS_AT_ONCE, N_MIXES = 4, 6

#: Two output channels are summed at once.
_N_SUMS = 2 * N_MIXES

#: Each row mixes the three rows of a filter into one.
_FILTER_MIXES = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24

#: Loads and stores are quickest at a multiple of this many bytes.
_CACHE_LINE = 64

#: The same values as three groups, which start at their first, second and third column.
Groups = tuple[np.ndarray, ...]


class Mixes(NamedTuple):
    """Work space for the mixed rows, and the same memory as `Groups`."""

    rows: np.ndarray
    groups: Groups


def mixed(layer: Layer) -> Layer:
    """The layer with filters of shape (mixes, pairs of outputs, inputs, 3 columns of 2 outputs)."""
    pairs = layer.filters.reshape(-1, 2, *layer.filters.shape[1:])
    filters = (_FILTER_MIXES @ pairs.transpose(2, 0, 4, 3, 1).reshape(3, -1)).astype(np.float32)
    return layer._replace(filters=filters.reshape(N_MIXES, len(pairs), pairs.shape[-1], -1))


def mixes_for(planes: np.ndarray) -> Mixes:
    shape = N_MIXES, planes.shape[1], planes.shape[2] - 2 + LANES
    space = np.empty(math.prod(shape) + LANES, np.float32)
    space = space[-space.ctypes.data % _CACHE_LINE // space.itemsize :][: math.prod(shape) + 2]
    groups = tuple(space[shift:][: len(space) - 2].reshape(-1, LANES) for shift in range(3))
    return Mixes(space[:-2].reshape(shape), groups)


def convolve_mixed(layer: Layer, planes: np.ndarray, width: int, out: np.ndarray) -> np.ndarray:
    """Fill `out` with the outputs of a `mixed` layer. Edges are repeated."""
    repeat_edges(planes, width)
    convolve_rows(layer, planes, len(planes), 0, mixes_for(planes), out)
    return out


@kernel
def convolve_rows(
    layer: Layer, planes: np.ndarray, height: int, first: int, mixes: Mixes, out: np.ndarray
) -> None:
    """Fill `out` with the outputs from the row `first` on.

    Of the `height` rows of inputs, `planes` may hold only those that are needed, each at its number modulo
    the length of `planes`.
    """
    sums, n_runs = scratch((_N_SUMS, LANES), np.float32), mixes.rows.shape[2] // LANES
    least = 0.0 if layer.is_rectified else -np.inf
    for top in range(0, len(out), ROWS_AT_ONCE):
        _mix_inputs(planes, first + top, height - 1, mixes.rows)
        for run in range(n_runs - 1):
            for k in range(0, len(layer.biases), 2):
                for m in range(N_MIXES):
                    start = m * planes.shape[1] * n_runs + run
                    a, b = _filtered(mixes.groups, start, n_runs, layer.filters[m, k // 2])
                    store(sums, m, a)
                    store(sums, m + N_MIXES, b)
                for n in range(2):
                    own, bias = sums[n * N_MIXES :], layer.biases[k + n]
                    _mix_outputs(own, bias, least, out[top:], k + n, run * LANES + 1)


@in_strips
def _filtered(groups: Groups, start: int, step: int, filters: np.ndarray) -> tuple[Lanes, Lanes]:
    """Two outputs, as AVX2 has no registers for more. Every `step` rows of the groups have a channel."""
    a = b = splat(np.float32(0))
    for channel in range(len(filters)):
        row, taps = start + channel * step, filters[channel]
        left, middle, right = load(groups[0], row), load(groups[1], row), load(groups[2], row)
        a, b = fma(left, taps[0], a), fma(left, taps[1], b)
        a, b = fma(middle, taps[2], a), fma(middle, taps[3], b)
        a, b = fma(right, taps[4], a), fma(right, taps[5], b)
    return a, b


@kernel
def _mix_inputs(planes: np.ndarray, row: int, last: int, mixes: np.ndarray) -> None:
    """Mix the six rows from the one above `row` on."""
    ys, width = scratch(N_MIXES, np.int64), planes.shape[2]
    for n in range(N_MIXES):
        ys[n] = min(max(row + n - 1, 0), last) % len(planes)
    for channel in range(planes.shape[1]):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)  # Loading past the end is slow.
            a, b = load(planes[ys[0], channel], x), load(planes[ys[1], channel], x)
            c, d = load(planes[ys[2], channel], x), load(planes[ys[3], channel], x)
            e, f = load(planes[ys[4], channel], x), load(planes[ys[5], channel], x)
            store(mixes[0, channel], x, fma(a - c, 4, e - c))
            store(mixes[1, channel], x, fma(b + c, -4, e + d))
            store(mixes[2, channel], x, fma(b - c, 4, e - d))
            store(mixes[3, channel], x, fma(d - b, 2, e - c))
            store(mixes[4, channel], x, fma(d - b, -2, e - c))
            store(mixes[5, channel], x, fma(d - b, -4, f - d))


@inline
def _mix_outputs(sums: np.ndarray, bias: float, least: float, out: np.ndarray, channel: int, x: int) -> None:
    """Fill up to four rows of `out`."""
    b, c, d, e = load(sums, 1) + bias, load(sums, 2), load(sums, 3), load(sums, 4)
    store(out[0, channel], x, max(load(sums, 0) + (b + c) + (d + e), least))
    if len(out) > 1:
        store(out[1, channel], x, max(fma(d - e, 2, b - c), least))
    if len(out) > 2:
        store(out[2, channel], x, max(fma(d + e, 4, b + c), least))
    if len(out) > 3:
        store(out[3, channel], x, max(fma(d - e, 8, b - c) + load(sums, 5), least))
