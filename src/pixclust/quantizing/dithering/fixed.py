"""Colors that always get the same entry, and are never dithered."""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.hashing import scramble
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import Lanes, cast, take

#: A few hundred colors fit a table of 2 ** 16 slots without a collision about every other try.
_SLOT_BITS = 16


class FixedColors(NamedTuple):
    """The colors and their entries, in a hash table without collisions.

    Attributes:
        slots: for each hash, a row of `pairs`.
        pairs: int64, a packed color times 256 plus its entry.
    """

    multiplier: np.uint32
    slots: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, colors: np.ndarray, indices: np.ndarray) -> "FixedColors":
        """Of a color that is given twice, the first counts."""
        slots = np.zeros(1 << _SLOT_BITS, np.uint16)
        multiplier = np.uint32(_fill(colors, slots))
        return cls(multiplier, slots, colors.astype(np.int64) << 8 | indices)


@kernel
def _fill(colors: np.ndarray, slots: np.ndarray) -> np.int64:
    """Try multipliers until no colors collide, and return the last. What the others left does no harm."""
    attempt = 0
    while True:
        attempt += 1
        multiplier, n_lost = np.int64(scramble(attempt) >> np.uint64(33)) | 1, 0
        for row in range(len(colors) - 1, -1, -1):
            slots[_slot(colors[row], multiplier)] = row
        for color in colors:
            n_lost += colors[slots[_slot(color, multiplier)]] != color
        if not n_lost:
            return multiplier


@inline
def _slot(color: np.uint32, multiplier: np.int64) -> np.int64:
    return (np.int64(color) * multiplier & 0xFFFF_FFFF) >> 32 - _SLOT_BITS


@inline
def look_up(pixels: Lanes, fixed: FixedColors) -> tuple[Lanes, Lanes]:
    """Which lanes have a fixed color, and the int32 entries of those."""
    pair = take(fixed.pairs, take(fixed.slots, pixels * fixed.multiplier >> 32 - _SLOT_BITS))
    return cast(pair >> 8, np.uint32) == pixels, cast(pair & 255, np.int32)
