"""Operations on `LANES` numbers at once, for kernels. Each becomes a few vector instructions.

A loop over lanes keeps its running values in registers and is vectorized for any number of bands, which a
compiler does not manage with plain loops. Lanes take the arithmetic, bit and comparison operators, `min`,
`max` and (floats) `abs`; `lanes[i]` reads one. A plain number beside lanes is converted to their
type; two sets of lanes must have the same type. Sums keep their order on processors of every width.

A *group* is a (bands, LANES) array: a row for each band of `LANES` pixels or points.

The functions here only name the operations, so that importing a kernel does not import Numba.
"""

from typing import Any

#: Four AVX-512 registers of float32, which is enough to hide their latency, and the width of a bit mask.
LANES = 64


def splat(value: Any) -> Any:
    """`value` in every lane."""


def lane_numbers() -> Any:
    """0 to LANES - 1, as int32."""


def load(array: Any, index: Any) -> Any:
    """Row `index` of a group; or the items of a 1-D array from `index` on, with zeros past its end."""


def load_channels(array: Any, index: Any, channels: Any) -> Any:
    """A tuple of lanes: the pixels from `index` on, of a 1-D array that interleaves `Const` channels."""


def store(array: Any, index: Any, lanes: Any) -> None:
    """The reverse of `load`, converting to the array's type. Lanes past its end are dropped."""


def take(array: Any, indices: Any) -> Any:
    """`array[indices]` for a 1-D array, unchecked."""


def cast(lanes: Any, dtype: Any) -> Any:
    """Convert as `astype` does."""


def reinterpret(lanes: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width."""


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the choices may be a plain number."""


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once where the processor can."""


def smaller(*values: Any) -> Any:
    """What `min` is in a kernel, for numbers or two sets of lanes."""


def larger(*values: Any) -> Any:
    """What `max` is in a kernel."""


def square(number: Any) -> Any:
    """One number times itself. For `**`, Numba would compile a loop."""


def sqrt(lanes: Any) -> Any:
    """The square roots."""


def floor(lanes: Any) -> Any:
    """Round down, keeping the type."""


def lowest(lanes: Any) -> Any:
    """The smallest lane."""


def highest(lanes: Any) -> Any:
    """The largest lane."""


def total(lanes: Any) -> Any:
    """The sum of the lanes, in their own type."""


def bitmask(condition: Any) -> Any:
    """An int64 whose bit i is lane i."""


def first_bit(bits: Any) -> Any:
    """The position of the lowest set bit. `bits &= bits - 1` clears it."""


def count_bits(bits: Any) -> Any:
    """The number of set bits."""


def scratch(shape: Any, dtype: Any) -> Any:
    """An uninitialized array on the stack, of a small constant length or (rows, columns)."""
