"""Colors that always get the same entry, and are never dithered."""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.hashing import scramble
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import Lanes, cast, take

#: A few hundred colors fit a table of 2 ** 14 slots without a collision within a few dozen tries.
_SLOT_BITS = 14

#: The bit of a slot that says that it is taken.
_IN_USE = 256


class FixedColors(NamedTuple):
    """The colors and their entries, in a hash table without collisions.

    Attributes:
        multiplier: odd, so that it mixes a color's bits without losing any.
        slots: uint32. The highest bits of a mixed color are its slot, which holds the others, then a set bit,
            then the entry.
    """

    multiplier: np.uint32
    slots: np.ndarray

    @classmethod
    def of(cls, colors: np.ndarray, indices: np.ndarray) -> "FixedColors":
        """Of a color that is given twice, the first counts."""
        slots = np.zeros(1 << _SLOT_BITS, np.uint32)
        return cls(np.uint32(_fill(colors, indices.astype(np.int32, copy=False), slots)), slots)


@kernel
def _fill(colors: np.ndarray, indices: np.ndarray, slots: np.ndarray) -> np.int64:
    """Try multipliers until no colors collide, and return the last."""
    attempt = 0
    while True:
        attempt += 1
        multiplier, n_placed = np.int64(scramble(attempt) >> np.uint64(33)) | 1, 0
        for color in colors:
            slot, mark = _hashed(color, multiplier)
            if slots[slot] and slots[slot] >> 8 != mark >> 8:
                break
            slots[slot] = slots[slot] or mark | indices[n_placed]
            n_placed += 1
        if n_placed == len(colors):
            return multiplier
        for color in colors[:n_placed]:
            slots[_hashed(color, multiplier)[0]] = 0


@inline
def _hashed(color: np.uint32, multiplier: np.int64) -> tuple[np.int64, np.int64]:
    mixed = np.int64(color) * multiplier & 0xFFFF_FFFF
    return mixed >> 32 - _SLOT_BITS, mixed << _SLOT_BITS & 0xFFFF_FFFF | _IN_USE


@inline
def look_up(pixels: Lanes, fixed: FixedColors) -> tuple[Lanes, Lanes]:
    """Which lanes have a fixed color; and int32 entries, which for the others are any that exist."""
    mixed = pixels * fixed.multiplier
    held = take(fixed.slots, mixed >> 32 - _SLOT_BITS)
    return held & 0xFFFF_FF00 == mixed << _SLOT_BITS | _IN_USE, cast(held & 255, np.int32)
