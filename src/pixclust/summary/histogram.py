"""The histogram of one band: by level for 8 or 16 bits, and in fine bins for floats."""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, cast, load, prefetch, scratch, store

#: From this many bytes on, two are counted at once as a 16-bit key. Fewer would not repay the larger table.
_PAIRED_FROM = 1 << 18

#: Neighbors are often equal and would wait for each other's count, so this many distant runs take turns.
_RUNS = 4

#: Keys are fetched this far ahead. The processor alone does not keep up with several runs.
_AHEAD = 1024

_BINS = 1 << 13

#: Bins are fine enough if there are this many to a standard deviation.
_BINS_PER_DEVIATION = 400


def count_levels(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The float count of each level, by its bits as an unsigned number. `valid` has flags, or is empty."""
    values = np.ascontiguousarray(values).view(f"u{values.itemsize}")
    n_left_out = len(valid) - np.count_nonzero(valid)
    if n_left_out:
        values = values * valid.view(bool)
    if values.itemsize == 1 and len(values) >= _PAIRED_FROM:
        first = values.ctypes.data % 2  # Keys must be aligned.
        last = len(values) - (len(values) - first) % 2
        pairs = _counted(values[first:last].view(np.uint16)).reshape(256, 256)
        counts = pairs.sum(axis=0, dtype=np.uint32) + pairs.sum(axis=1, dtype=np.uint32)
        counts[values[:first]] += 1
        counts[values[last:]] += 1
    else:
        counts = _counted(values)
    counts[0] -= n_left_out
    return counts.astype(float)


def fine_bins(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The mean and the count of finite floats in each bin that holds any; None if bins would be too coarse.

    The first and the last bin have the extremes in place of their means.
    """
    values = np.ascontiguousarray(values)
    low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    if not 1e-30 < high - low < 1e30:
        return None
    table = np.zeros((_BINS + 1, 2))
    _add_to_bins(values, low, _BINS / (high - low), table)
    used = np.flatnonzero(table[:, 0])
    counts, sums = table.take(used, axis=0).T.copy()
    if counts @ np.square(used - counts @ used / len(values)) < _BINS_PER_DEVIATION**2 * len(values):
        return None
    means = low + sums / counts
    means[[0, -1]] = low, high
    return means.astype(values.dtype), counts


@kernel
def _add_to_bins(values: np.ndarray, low: float, scale: float, table: np.ndarray) -> None:
    """Add to each bin's row its count, and its values' offsets from `low`."""
    offsets, bins = scratch(LANES, np.float64), scratch(LANES, np.uint32)
    for start in range(0, len(values), LANES):
        offset = cast(load(values, start), np.float64) - low
        store(offsets, 0, offset)
        store(bins, 0, cast(min(max(offset * scale + 0.5, 0), _BINS), np.int32))
        for lane in range(min(LANES, len(values) - start)):
            table[bins[lane], 0] += 1
            table[bins[lane], 1] += offsets[lane]


def _counted(keys: np.ndarray) -> np.ndarray:
    counts = np.zeros(1 << 8 * keys.itemsize, np.uint32)
    _count(keys, counts)
    return counts


@kernel
def _count(keys: np.ndarray, counts: np.ndarray) -> None:
    """Add the keys to `counts`. A run of `LANES` equal keys, as on blank paper, is added at once."""
    part = len(keys) // (_RUNS * LANES) * LANES
    waiting, n_waiting = scratch(_RUNS, np.int64), 0
    for offset in range(0, part, LANES):
        for run in range(_RUNS):
            start = run * part + offset
            prefetch(keys, start + _AHEAD)
            prefetch(keys, start + _AHEAD + LANES // 2)
            if not bitmask(load(keys, start) != keys[start]):
                counts[keys[start]] += LANES
                continue
            waiting[n_waiting] = start
            n_waiting = (n_waiting + 1) % _RUNS
            if not n_waiting:
                _count_in_turn(keys, waiting, counts)
    for start in waiting[:n_waiting]:
        for key in keys[start : start + LANES]:
            counts[key] += 1
    for key in keys[_RUNS * part :]:
        counts[key] += 1


@inline
def _count_in_turn(keys: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> None:
    first, second, third, fourth = keys[starts[0] :], keys[starts[1] :], keys[starts[2] :], keys[starts[3] :]
    for lane in range(LANES):
        counts[first[lane]] += 1
        counts[second[lane]] += 1
        counts[third[lane]] += 1
        counts[fourth[lane]] += 1
