"""Colors that always get the same entry, and are never dithered."""

import itertools
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import inline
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
        colors, first = np.unique(colors, return_index=True)
        for attempt in itertools.count(1):
            multiplier = np.uint32((attempt * 0x9E3779B1 ^ attempt**2 * 0x85EBCA6B) % 2**32 | 1)
            hashes = colors * multiplier >> 32 - _SLOT_BITS
            if len(set(hashes.tolist())) == len(colors):
                break
        slots = np.zeros(1 << _SLOT_BITS, np.uint16)
        slots[hashes] = np.arange(len(colors))
        return cls(multiplier, slots, colors.astype(np.int64) << 8 | indices[first])


@inline
def look_up(pixels: Lanes, fixed: FixedColors) -> tuple[Lanes, Lanes]:
    """Which lanes have a fixed color, and the int32 entries of those."""
    pair = take(fixed.pairs, take(fixed.slots, pixels * fixed.multiplier >> 32 - _SLOT_BITS))
    return cast(pair >> 8, np.uint32) == pixels, cast(pair & 255, np.int32)
