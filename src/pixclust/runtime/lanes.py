"""Operations on `LANES` numbers at once, for kernels. Each becomes a few vector instructions.

A loop over lanes keeps its running values in registers and is vectorized for any number of bands, which a
compiler does not manage with plain loops. Lanes take the arithmetic, bit and comparison operators, `min`,
`max` and (floats) `abs`; `lanes[i]` reads one. A plain number beside lanes is converted to their
type; two sets of lanes must have the same type. Sums keep their order on processors of every width.

Where few registers hold them, `kernel.in_strips` runs a loop on some of the lanes at a time.

A *group* is a (bands, LANES) array: a row for each band of `LANES` pixels or points.

The bodies here define each operation in NumPy, and run only with NUMBA_DISABLE_JIT=1. The instructions that
replace them in compiled code are in `compiler/lanes_codegen.py`.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

#: 64 float32 fill four AVX-512 registers, enough to keep the processor busy while each instruction
#: completes. It is also the number of bits in the int64 that `bitmask` returns.
LANES = 64

#: Every processor can interleave two vectors of this many bytes in one instruction.
TILE_BYTES = 16

#: The annotation of `LANES` numbers. Type checkers cannot follow the rules above, so Numba checks their use.
Lanes: TypeAlias = Any


def splat(value: Any) -> Lanes:
    """`value` in every lane."""
    return np.full(LANES, as_number(value))


def lane_numbers() -> Lanes:
    """0 to LANES - 1, as int32."""
    return np.arange(LANES, dtype=np.int32)


def load(array: np.ndarray, index: int | np.integer) -> Lanes:
    """Row `index` of a group; or the items of a 1-D array from `index` on, with zeros past its end."""
    return array[index].copy() if array.ndim == 2 else load_channels(array, index, 1)[0]


def load_channels(array: np.ndarray, index: int | np.integer, channels: int | np.integer) -> Any:
    """A tuple of lanes: the pixels from `index` on, of a 1-D array that interleaves `Const` channels."""
    items = array[int(index) * channels :][: LANES * channels]
    padded = np.zeros((LANES, channels), array.dtype)
    padded.flat[: len(items)] = items
    return tuple(padded.T)


def transpose(array: np.ndarray, index: int | np.integer, step: int | np.integer, tile: np.ndarray) -> None:
    """Fill a group of `TILE_BYTES // itemsize` rows with `array[index + lane * step + row]`, unchecked."""
    tile[:] = array[np.add.outer(np.arange(len(tile)), int(index) + int(step) * np.arange(LANES))]


def prefetch(array: np.ndarray, index: int | np.integer) -> None:
    """Start to bring an item into the cache. It may lie past the end of the array."""


def store(array: np.ndarray, index: int | np.integer, lanes: Lanes) -> None:
    """The reverse of `load`, converting to the array's type. Lanes past its end are dropped."""
    items = array[index] if array.ndim == 2 else array[index:][:LANES]
    items[:] = lanes[: len(items)]


def take(array: np.ndarray, indices: Lanes) -> Lanes:
    """The items at `indices` of the flattened array, unchecked."""
    return array.take(indices)


def cast(lanes: Lanes, dtype: np.dtype | type) -> Lanes:
    """Convert as `astype` does."""
    return lanes.astype(dtype)


def reinterpret(lanes: Lanes, dtype: np.dtype | type) -> Lanes:
    """The same bits as another type of the same width."""
    return lanes.copy().view(dtype)


def where(condition: Lanes, yes: Lanes | float, no: Lanes | float) -> Lanes:
    """Choose lane by lane. One of the choices may be a plain number."""
    return np.where(condition, *as_lanes(yes, no))


def fma(a: Lanes | float, b: Lanes | float, c: Lanes | float) -> Lanes:
    """`a * b + c`, rounded once where the processor can."""
    a, b, c = as_lanes(a, b, c)
    return (a.astype(np.longdouble) * b + c).astype(a.dtype)


def smaller(*values: Lanes | float) -> Any:
    """What `min` is in a kernel, for numbers or two sets of lanes."""
    return _extreme(np.less, values)


def larger(*values: Lanes | float) -> Any:
    """What `max` is in a kernel."""
    return _extreme(np.greater, values)


def square(number: Any) -> Any:
    """One number times itself. For `**`, Numba would compile a loop."""
    return number * number


def sqrt(lanes: Lanes) -> Lanes:
    """The square roots."""
    return np.sqrt(lanes)


def floor(lanes: Lanes) -> Lanes:
    """Round down, keeping the type."""
    return np.floor(lanes)


def lowest(lanes: Lanes) -> Any:
    """The smallest lane."""
    return _reduce(smaller, lanes)


def highest(lanes: Lanes) -> Any:
    """The largest lane."""
    return _reduce(larger, lanes)


def total(lanes: Lanes) -> Any:
    """The sum of the lanes, in their own type."""
    return _reduce(np.add, lanes)


def bitmask(condition: Lanes) -> Any:
    """An int64 whose bit i is lane i."""
    return np.packbits(condition, bitorder="little").view("<i8")[0]


def first_bit(bits: Any) -> Any:
    """The position of the lowest set bit. `bits &= bits - 1` clears it."""
    return (int(bits) & -int(bits)).bit_length() - 1 if bits else LANES


def count_bits(bits: Any) -> Any:
    """The number of set bits."""
    return (int(bits) % (1 << LANES)).bit_count()


def scratch(shape: Any, dtype: np.dtype | type) -> Any:
    """An uninitialized array on the stack, of a small constant length or (rows, columns)."""
    return np.empty(shape, dtype)


#: What these names mean inside a kernel. Numba's own versions would be compiled for each mix of types.
BUILTINS = {"min": smaller, "max": larger, "int": np.int64, "float": np.float64}


def as_number(value: Any) -> Any:
    """Outside compiled code: give a Python number the NumPy type that it has in a kernel."""
    if isinstance(value, bool):
        return np.bool_(value)
    if isinstance(value, int):
        return np.int64(value) if value < 1 << 63 else np.uint64(value)
    return np.float64(value) if isinstance(value, float) else value


def as_lanes(*values: Lanes | float) -> list[np.ndarray]:
    """Outside compiled code: convert the plain numbers among `values` to the type of the lanes."""
    (dtype,) = {value.dtype for value in values if isinstance(value, np.ndarray)}
    return [np.asarray(value).astype(dtype, copy=False) for value in values]


def _extreme(beats: np.ufunc, values: tuple) -> Any:
    if any(isinstance(value, np.ndarray) for value in values):
        a, b = as_lanes(*values)
        return np.where(beats(a, b), a, b)
    numbers = np.array([as_number(value) for value in values])
    return functools.reduce(lambda best, other: other if beats(other, best) else best, numbers)


def _reduce(combine: Callable, lanes: np.ndarray) -> Any:
    """Combine the two halves until one lane is left, in the order of the compiled code."""
    while half := len(lanes) // 2:
        lanes = combine(lanes[:half], lanes[half:])
    return lanes[0]
