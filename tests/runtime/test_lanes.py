from typing import NamedTuple

import numpy as np
import pytest

from pixclust.runtime.kernel import Const, in_strips, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    cast,
    count_bits,
    first_bit,
    floor,
    fma,
    highest,
    lane_numbers,
    load,
    load_channels,
    lowest,
    reinterpret,
    scratch,
    splat,
    sqrt,
    store,
    take,
    total,
    where,
)

rng = np.random.default_rng(0)


class Line(NamedTuple):
    slope: np.float32
    offsets: np.ndarray


@inline
def along(x, line):
    return fma(x, line.slope, line.offsets[1])


@kernel
def arithmetic(values, function, parameters, flip, out):
    for start in range(0, len(values), LANES):
        x = cast(load(values, start), np.float32)
        y = where(~(x > 100), sqrt(x), floor(x / 3)) + min(abs(2 - x), 9)
        y *= function(x, parameters)
        store(out, start, 0 - y if flip else y)


@pytest.mark.parametrize("length", [1, 64, 150])
def test_arithmetic_equals_numpy_and_stays_inside_the_arrays(length):
    values = rng.integers(0, 256, length, dtype=np.uint8)
    out = np.full(length + LANES, 7.0)
    arithmetic(values, along, Line(np.float32(2), np.array([0, 5.0])), True, out[:length])
    x = values.astype(float)
    expected = (np.where(x > 100, x // 3, np.sqrt(x)) + np.minimum(abs(2 - x), 9)) * (2 * x + 5)
    np.testing.assert_allclose(out[:length], -expected, rtol=1e-6)
    assert (out[length:] == 7).all()


@kernel
def split_channels(flat, channels, out):
    parts = load_channels(flat, 2, channels)
    for channel in range(channels):
        store(out, channel, parts[channel])


@pytest.mark.parametrize("channels", [2, 3])
def test_channels_are_separated_and_padded_with_zeros(channels):
    pixels = rng.integers(-999, 999, (50, channels), dtype=np.int16)
    out = np.empty((channels, LANES), np.float32)
    split_channels(pixels.ravel(), Const(channels), out)
    assert np.array_equal(out[:, :48], pixels[2:].T)
    assert not out[:, 48:].any()


@kernel
def reductions(values, out):
    group = scratch((2, LANES), np.float32)
    store(group, 1, take(values, 63 - lane_numbers()))
    x = load(group, 1)
    negative = bitmask(reinterpret(x, np.int32) >> 31 != splat(np.int32(0)))
    out[0], out[1], out[2], out[3], out[4] = lowest(x), highest(x), total(x), x[5], first_bit(negative)
    return count_bits(negative)


def test_reductions_equal_numpy():
    values = rng.integers(-50, 99, LANES).astype(np.float32)
    out = np.zeros(5)
    assert reductions(values, out) == (values < 0).sum()
    assert list(out) == [values.min(), values.max(), values.sum(), values[58], (values[::-1] < 0).argmax()]


@in_strips
def _scaled_rows(groups, factor, carried):
    source, target = groups
    for row in range(len(source)):
        store(target, row, along(load(source, row), factor))
        carried = where(load(source, row) > 0, carried + 1, carried)
    return carried, load(source, 0) * 2


@kernel
def by_strips(source, line, target, out):
    count, doubled = _scaled_rows((source, target), line, lane_numbers())
    store(out, 0, count)
    store(out, 1, doubled)


def test_a_kernel_in_strips_gives_what_it_would_on_all_lanes():
    source = rng.integers(-9, 9, (5, LANES)).astype(np.float32)
    target, out = np.zeros_like(source), np.zeros((2, LANES))
    by_strips(source, Line(np.float32(3), np.float32([0, 7])), target, out)
    assert np.array_equal(target, 3 * source + 7)
    assert np.array_equal(out, [np.arange(LANES) + (source > 0).sum(axis=0), 2 * source[0]])
