"""Connected regions of equal labels: pixels that share a side, or voxels that share a face."""

import math

import numpy as np

from pixclust.runtime.disjoint_sets import unite
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, bitmask, first_bit, lane_numbers, load, splat, store
from pixclust.runtime.threads import parallel_map

#: One kernel call covers about this many pixels, then returns to Python so that Ctrl-C can interrupt.
STEP_PIXELS = 1 << 20


def components(labels: np.ndarray, frames: bool = False) -> tuple[np.ndarray, int]:
    """Each pixel's region, numbered in reading order, and how many there are.

    The largest value of the labels' type is nodata, and gives -1. With `frames`, no region crosses the
    first axis.
    """
    flat = np.ascontiguousarray(labels).reshape(-1)
    numbers = np.empty(flat.size, np.int32 if flat.size < 1 << 31 else np.int64)
    parents = np.empty_like(numbers)
    width, nodata = labels.shape[-1], np.iinfo(labels.dtype).max
    # For each axis that regions cross but the last: the rows from one index to the next, and its length.
    axes = [(math.prod(labels.shape[i + 1 : -1]), labels.shape[i]) for i in range(frames, labels.ndim - 1)]
    n_rows, step, n_runs = flat.size // width, max(1, STEP_PIXELS // width), 0
    for row in range(0, n_rows, step):
        rows = row, min(row + step, n_rows)
        n_runs = _link_runs(
            flat, width, np.array(axes, np.int64).reshape(-1, 2), rows, nodata, numbers, parents, n_runs
        )
    count = number_roots(parents[:n_runs])
    look_up(numbers, parents, numbers)
    return numbers.reshape(labels.shape), count


def look_up(numbers: np.ndarray, table: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill `out` with `table[numbers]`, and with -1 (nodata, if unsigned) where a number is negative."""
    source, target = numbers.reshape(-1), out.reshape(-1)
    parts = [slice(start, start + STEP_PIXELS) for start in range(0, source.size, STEP_PIXELS)]
    parallel_map(lambda part: _look_up(source[part], table, target[part]), parts)
    return out


@kernel
def number_roots(parents: np.ndarray) -> int:
    """Replace each parent with its set's number, from 0, and count the sets. Negative entries stay.

    No parent may have a higher index than its child, which `unite` ensures.
    """
    count = 0
    for item in range(len(parents)):
        if parents[item] == item:
            parents[item] = count
            count += 1
        elif parents[item] >= 0:
            parents[item] = parents[parents[item]]
    return count


@kernel
def _link_runs(
    labels: np.ndarray,
    width: int,
    axes: np.ndarray,
    rows: tuple[int, int],
    nodata: int,
    runs: np.ndarray,
    parents: np.ndarray,
    n_runs: int,
) -> int:
    """Number the runs of equal labels in `rows`, and unite each with the earlier runs that it touches."""
    for row in range(rows[0], rows[1]):
        start = row * width
        line, numbers = labels[start : start + width], runs[start : start + width]
        last = -1
        for first in range(0, width, LANES):
            if first and not bitmask(load(line, first) != line[first - 1]):
                store(numbers, first, splat(numbers[first - 1]))
                continue
            for x in range(np.uint64(first), np.uint64(min(first + LANES, width))):
                label = line[x]
                parents[np.uint64(n_runs)] = -1 if label == nodata else n_runs
                n_runs += label != last
                numbers[x], last = n_runs - 1, label
        for axis in range(len(axes)):
            if row // axes[axis, 0] % axes[axis, 1] == 0:
                continue
            before, carry = start - axes[axis, 0] * width, 0
            for x in range(0, width, LANES):
                here = load(line, x)
                equal = bitmask((here == load(labels, before + x)) & (here != nodata))
                equal &= bitmask(lane_numbers() < min(LANES, width - x))
                # Two runs need joining only where they first overlap.
                continued = (equal << 1 | carry) & bitmask(here == load(labels, start + x - 1))
                fresh, carry = equal & ~continued, equal >> (LANES - 1) & 1
                while fresh:
                    column = x + first_bit(fresh)
                    fresh &= fresh - 1
                    unite(parents, numbers[column], runs[before + column])
    return n_runs


@kernel
def _look_up(numbers: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, len(numbers), LANES):
        if numbers[first] >= 0 and not bitmask(load(numbers, first) != numbers[first]):
            out[first : first + LANES] = table[numbers[first]]
            continue
        for pixel in range(np.uint64(first), np.uint64(min(first + LANES, len(numbers)))):
            out[pixel] = table[np.uint64(numbers[pixel])] if numbers[pixel] >= 0 else -1


def sizes_of(numbers: np.ndarray, count: int) -> np.ndarray:
    """The pixels that have each number below `count`. Negative ones are left out."""
    sizes = np.zeros(count, numbers.dtype)
    _count(numbers.reshape(-1), sizes)
    return sizes


@kernel
def _count(numbers: np.ndarray, sizes: np.ndarray) -> None:
    for first in range(0, len(numbers), LANES):
        stop = min(first + LANES, len(numbers))
        if bitmask(load(numbers, first) != numbers[first]):
            for number in numbers[first:stop]:
                if number >= 0:
                    sizes[np.uint64(number)] += 1
        elif numbers[first] >= 0:
            sizes[numbers[first]] += stop - first
