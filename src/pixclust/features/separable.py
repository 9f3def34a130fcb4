"""Linear filters that work along one axis at a time: blurring, pooling, halving and enlarging.

Every sum is taken in a fixed order, so a window with a margin gives exactly the values of the whole image.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, fma, lane_numbers, load, load_channels, splat, store, take

#: Weights are raised to this before a division, so that an empty place gets 0 and not NaN.
TINY = np.float32(1e-30)

#: This many values of an item are filtered together: enough to be prefetched, and few enough to stay cached.
_STRETCH = 1024


class Taps(NamedTuple):
    """A sparse linear map: item i of the result is the sum of `weights[:, i] * source[indices[:, i]]`."""

    indices: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, indices: np.ndarray, weights: np.ndarray, length: int) -> "Taps":
        """For a source of this length, with zeros beyond its ends."""
        weights = weights * ((indices >= 0) & (indices < length))
        indices = np.broadcast_to(indices.clip(0, length - 1), weights.shape)
        return cls(np.ascontiguousarray(indices, np.int32), np.ascontiguousarray(weights, np.float32))

    def along(self, values: np.ndarray, axis: int) -> np.ndarray:
        """The map applied to one axis of finite float32 values."""
        shape, length, axis = values.shape, self.indices.shape[1], axis % values.ndim
        source = np.ascontiguousarray(values).reshape(math.prod(shape[:axis]), -1)
        out = np.empty((*shape[:axis], length, *shape[axis + 1 :]), np.float32)
        _weighted_sums(source, self, math.prod(shape[axis + 1 :]), out.reshape(len(source), -1))
        return out


def projected(values: np.ndarray, matrix: np.ndarray, axis: int = 0) -> np.ndarray:
    """The product with `matrix` along an axis. Unlike BLAS, it rounds alike for every shape."""
    return Taps.of(np.arange(len(matrix))[:, None], matrix, len(matrix)).along(values, axis)


def blur_radius(sigma: float) -> int:
    """How far `averaging` reaches."""
    return max(1, round(2 * sigma))


def averaging(weights: np.ndarray, sigmas: Sequence[float]) -> Callable[[np.ndarray], np.ndarray]:
    """A Gaussian blur in which each place counts by its weight."""
    totals = np.maximum(_separable(weights, _gaussian, sigmas), TINY)
    return lambda values: _separable(values * weights, _gaussian, sigmas) / totals


def enlarged(values: np.ndarray, factors: Sequence[int], window: Sequence[slice]) -> np.ndarray:
    """A window of the values interpolated linearly, to `factors` times the size."""
    # The last axis is the slowest to filter, so it goes first, while there are few rows.
    for axis in range(-1, -len(factors) - 1, -1):
        whole = _linear(values.shape[axis], factors[axis])
        values = Taps(*(each[:, window[axis]].copy() for each in whole)).along(values, axis)
    return values


def pooled(values: np.ndarray, sides: Sequence[int]) -> np.ndarray:
    """The sums in boxes. Those at the far ends may be incomplete."""
    return _separable(values, _box, sides)


def halved(values: np.ndarray, which: Sequence[bool]) -> np.ndarray:
    """The next level of a pyramid: blurred and half as long, along some axes."""
    return _separable(values, _binomial, which)


def _separable(values: np.ndarray, taps: Callable[..., Taps], sizes: Sequence[float]) -> np.ndarray:
    for axis, size in enumerate(sizes, -len(sizes)):
        values = taps(values.shape[axis], size).along(values, axis)
    return values


@functools.lru_cache
def _gaussian(length: int, sigma: float) -> Taps:
    steps = np.arange(-blur_radius(sigma), blur_radius(sigma) + 1)[:, None]
    return Taps.of(np.arange(length) + steps, np.exp(-0.5 * (steps / sigma) ** 2), length)


@functools.lru_cache
def _box(length: int, side: int) -> Taps:
    return Taps.of(np.arange(0, length, side) + np.arange(side)[:, None], np.ones(1), length)


@functools.lru_cache
def _binomial(length: int, halves: bool) -> Taps:
    if not halves:
        return _box(length, 1)
    weights = np.array([[1], [3], [3], [1]]) / 8
    return Taps.of(np.arange(0, length, 2) + np.arange(-1, 3)[:, None], weights, length)


@functools.lru_cache
def _linear(length: int, factor: int) -> Taps:
    before, share = np.divmod((np.arange(length * factor) + 0.5) / factor - 0.5, 1)
    return Taps.of(np.stack([before, before + 1]).clip(0, length - 1), np.stack([1 - share, share]), length)


@kernel
def _weighted_sums(source: np.ndarray, taps: Taps, inner: int, out: np.ndarray) -> None:
    """Each row of `source` and `out` holds the filtered axis, whose items are `inner` values long."""
    n_taps, length = taps.indices.shape
    for row in range(len(source)):
        if inner == 1:
            for item in range(0, length, LANES):
                total = splat(np.float32(0))
                for tap in range(n_taps):
                    indices, first = load(taps.indices[tap], item), taps.indices[tap, item]
                    if not bitmask(indices != lane_numbers() + first):
                        values = load(source[row], first)
                    elif not bitmask(indices != lane_numbers() * 2 + first):
                        values = load_channels(source[row, first:], 0, 2)[0]
                    else:
                        values = take(source[row], indices)
                    total = fma(values, load(taps.weights[tap], item), total)
                store(out[row], item, total)
            continue
        for stretch in range(0, inner, _STRETCH):
            for item in range(length):
                for start in range(stretch, min(stretch + _STRETCH, inner), LANES):
                    total = splat(np.float32(0))
                    for tap in range(n_taps):
                        values = load(source[row], taps.indices[tap, item] * inner + start)
                        total = fma(values, splat(taps.weights[tap, item]), total)
                    store(out[row][: (item + 1) * inner], item * inner + start, total)
