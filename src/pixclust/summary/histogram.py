"""The histogram of one band of 8 or 16 bits."""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, load, scratch

#: From this many bytes on, two are counted at once as a 16-bit key. Fewer would not repay the larger table.
_PAIRED_FROM = 1 << 18

#: Neighbors are often equal and would wait for each other's count, so this many distant runs take turns.
_RUNS = 4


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
