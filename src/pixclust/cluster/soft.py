"""What the soft methods share: powers of lanes, and passes over points and pixels."""

import math
from collections.abc import Callable

import numpy as np

from pixclust.cluster.nearest import squared_distance
from pixclust.cluster.seeding import Init, checked_init
from pixclust.errors import OptionError
from pixclust.runtime.kernel import Kernel, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    first_bit,
    floor,
    fma,
    reinterpret,
    splat,
    where,
)
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Points

#: One call of a kernel makes about this many multiplications: worth waking a thread for, and soon over.
CALL_WORK = 1 << 21

#: Each thread's part of a pass has sums of its own. These bound their number, and their size in all.
_MOST_PARTS = 32
_MOST_SUMS = 1 << 22

#: The series of 2^x about 0, and of log2((1 + x) / (1 - x)) / x in x^2, as far as float32 can tell.
_EXP2_SERIES = tuple(np.cumprod([1, *(np.log(2) / np.arange(1, 7))])[::-1].astype(np.float32))
_LOG2_SERIES = tuple((2 / np.log(2) / np.arange(9, 0, -2)).astype(np.float32))
_SQRT_HALF_BITS = 0x3F3504F3


@inline
def exp2(power: Lanes) -> Lanes:
    """2 to each power of at most 0. Below -126, where float32 turns slow, the result is 0."""
    whole = floor(max(power, -126) + 0.5)
    x, (a, b, c, d, e, f, g) = power - whole, _EXP2_SERIES
    result = fma(fma(_quartic(x, a, b, c, d, e), x, f), x, g)
    return where(power > -125, result, 0) * reinterpret((cast(whole, np.int32) + 127) << 23, np.float32)


@inline
def log2(value: Lanes) -> Lanes:
    """The logarithm of each lane that is positive and finite. Of 0 it is -127."""
    bits = reinterpret(value, np.int32)
    whole = (bits - _SQRT_HALF_BITS) >> 23
    near_one = reinterpret(bits - (whole << 23), np.float32)
    ratio = (near_one - 1) / (near_one + 1)
    a, b, c, d, e = _LOG2_SERIES
    return fma(_quartic(ratio * ratio, a, b, c, d, e), ratio, cast(whole, np.float32))


@inline
def _quartic(x: Lanes, a: float, b: float, c: float, d: float, e: float) -> Lanes:
    """Horner's rule, written out because the compiler does not unroll loops."""
    return fma(fma(fma(fma(x, a, b), x, c), x, d), x, e)


@inline
def distance_to_own(group: np.ndarray, label: Lanes, centers: np.ndarray) -> Lanes:
    """Each lane's squared distance to the center that its label names. A group seldom has many labels."""
    distance, left = splat(np.float32(0)), -1
    while left:
        one = label[first_bit(left)]
        distance = where(label == one, squared_distance(group, centers[one]), distance)
        left &= ~bitmask(label == one)
    return distance


def sweep(
    points: Points,
    work: int,
    shape: tuple[int, ...],
    add: Callable[[np.ndarray, np.ndarray, np.ndarray], float],
    batch: int = 1,
) -> tuple[np.ndarray, float]:
    """Call `add(groups, weights, sums)` on all the points, and return the sums and the total of its results.

    `work` is the number of multiplications for each point, and a call gets `batch` groups or more. The parts
    do not depend on the number of threads, so neither do the sums.
    """
    groups, run = points.groups, max(batch, CALL_WORK // (work * LANES))
    if len(groups) <= run:
        sums = np.zeros(shape)
        return sums, add(groups, points.weights, sums)
    runs = range(0, len(groups), run)
    parts = np.zeros((min(len(runs), _MOST_PARTS, max(2, _MOST_SUMS // math.prod(shape))), *shape))

    def add_part(part: int) -> float:
        return sum(
            add(groups[at : at + run], points.weights[at * LANES : (at + run) * LANES], parts[part])
            for at in runs[part :: len(parts)]
        )

    result = sum(parallel_map(add_part, range(len(parts))))
    return parts.sum(axis=0), result


def write_memberships(
    groups: np.ndarray, share: Kernel, parameters: object, work: int, out: np.ndarray
) -> None:
    """Fill (n, K) `out`, where `share(group, parameters, shares)` writes a group's (K, LANES) memberships."""
    shares, run = np.empty((out.shape[1], LANES), np.float32), max(1, 16 * CALL_WORK // (work * LANES))
    for at in range(0, len(groups), run):
        _write(groups[at : at + run], share, parameters, shares, out[at * LANES : (at + run) * LANES])


@kernel
def _write(
    groups: np.ndarray, share: Kernel, parameters: object, shares: np.ndarray, out: np.ndarray
) -> None:
    for index in range(len(groups)):
        share(groups[index], parameters, shares)
        rows = out[index * LANES : (index + 1) * LANES]
        for number in range(len(shares)):
            lane = 0
            while lane < len(rows):
                rows[lane, number] = shares[number, lane]
                lane += 1


def distinct_init(init: object) -> Init:
    """Validate an `init`. Soft classes that start alike would share every point alike, and never part."""
    checked = checked_init(init)
    if not isinstance(checked, str) and len(set(checked)) < len(checked):
        raise OptionError("init has the same center twice. Give each class a start of its own.")
    return checked
