"""The nearest entry by way of a grid, whose cells are searched when a pixel first falls in them.

A photo's pixels fall in few cells, so this takes a fraction of the time of a search for each. An answer
depends on the cell alone, and not on what was asked before.
"""

import numpy as np

from pixclust.quantizing.dithering.search import nearest_entries
from pixclust.quantizing.dithering.step import Entries
from pixclust.quantizing.space import ALPHA_WEIGHT
from pixclust.runtime.kernel import inline
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    first_bit,
    floor,
    fma,
    load,
    scratch,
    splat,
    store,
    take,
)

#: A cell's key has this many bits for each of three dimensions.
_BITS = 10
#: The most cells between a pixel and the grid's origin, which is one of the entries.
_REACH = (1 << _BITS - 1) - 1
#: Narrower cells would not reach from black to white.
LEAST_WIDTH = 1 / _REACH

#: An odd number, which mixes a key's bits without losing any: 2 ** 32 over the golden ratio.
_MULTIPLIER = 0x9E37_79B1

#: The highest bits of a mixed key are its slot. The slot holds the others, then a set bit, then the entry.
_SLOT_BITS = 16
_IN_USE = 256


def new_memo() -> np.ndarray:
    return np.zeros(1 << _SLOT_BITS, np.uint32)


@inline
def remembered(aim: np.ndarray, wanted: Lanes, entries: Entries, width: float, memo: np.ndarray) -> Lanes:
    """For the `wanted` lanes, the opaque entry that is nearest to the middle of their cell."""
    middles = scratch((4, LANES), np.float32)
    keys, found = scratch(LANES, np.uint32), scratch(LANES, np.uint32)
    codebook, origin = entries.opaque, entries.codebook.rows[0]
    key = splat(np.uint32(0))
    for dim in range(3):
        cell = min(max(floor(fma(load(aim, dim) - origin[dim], 1 / width, 0.5)), -_REACH), _REACH)
        store(middles, dim, fma(cell, width, origin[dim]))
        key = key << _BITS | cast(cast(cell, np.int32), np.uint32) & (1 << _BITS) - 1
    store(middles, 3, splat(np.float32(ALPHA_WEIGHT)))
    key *= _MULTIPLIER
    held = take(memo, key >> 32 - _SLOT_BITS)
    store(keys, 0, key)
    store(found, 0, held)
    missing = bitmask(wanted & (held >> 8 != (key << _SLOT_BITS | _IN_USE) >> 8))
    if missing:
        searched = scratch(LANES, np.int32)
        store(searched, 0, nearest_entries(middles, missing, codebook, entries.boxes[1]))
        while missing:
            lane = np.uint64(first_bit(missing))
            missing &= missing - 1
            found[lane] = np.int64(keys[lane]) << _SLOT_BITS | _IN_USE | searched[lane]
            memo[keys[lane] >> 32 - _SLOT_BITS] = found[lane]
    return cast(load(found, 0) & 255, np.int32)
