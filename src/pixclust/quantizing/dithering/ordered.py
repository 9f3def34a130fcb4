"""Ordered dithering, in which a pixel's entry depends only on its color and its place."""

import numpy as np

from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.quantizing.dithering.step import WORK_ROWS, Entries, choose
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    highest,
    load,
    scratch,
    splat,
    store,
    take,
    where,
)

#: The side of the pattern.
PATTERN_SIDE = 8

#: The fewest and the most entries that ordered dithering chooses for one pixel, and then picks from.
_SHORTEST_MIXTURE, _LONGEST_MIXTURE = 8, 64
#: That number times the palette's size is about this: fewer entries need more steps between them.
_MIXING_WORK = 512


def pattern(k: int) -> np.ndarray:
    """Bayer's matrix as ranks in the mixture for `k` entries, each row repeated to fill the lanes."""
    ranks = np.zeros((1, 1), int)
    while len(ranks) < PATTERN_SIDE:
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    length = np.clip(_MIXING_WORK >> (k - 1).bit_length(), _SHORTEST_MIXTURE, _LONGEST_MIXTURE)
    return np.tile(ranks * length // ranks.size, LANES // PATTERN_SIDE).astype(np.uint8)


@kernel
def dither_ordered(
    frame: np.ndarray,
    entries: Entries,
    fixed: FixedColors,
    order: np.ndarray,
    ranks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Knoll's pattern dithering: choose for a pixel many times, each time carrying the error of the last, and
    of those entries take the one whose rank in brightness is the pattern's.

    `entries` are the palette's in this `order`, darkest first. `ranks` is what `pattern` makes.
    """
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels, mixture = scratch(LANES, np.int32), scratch((_LONGEST_MIXTURE, LANES), np.uint8)
    length = highest(load(ranks, PATTERN_SIDE - 1)) + 1
    for row in range(len(frame)):
        for start in range(0, frame.shape[1], LANES):
            known, label = look_up(load(frame[row], start), fixed)
            unknown = bitmask(~known)
            if unknown:
                for band in range(4):
                    store(errors, band, splat(np.float32(0)))
                for turn in range(length):
                    choose(frame[row][start:], unknown, errors, entries, work, labels)
                    store(mixture, turn, load(labels, 0))
                label = where(
                    known, label, take(order, _ranked(mixture[:length], load(ranks, row % PATTERN_SIDE)))
                )
            store(out[row], start, label)


@inline
def _ranked(rows: np.ndarray, rank: Lanes) -> Lanes:
    """For each lane, the byte that would stand at `rank` if the rows were sorted. It is found bit by bit."""
    found = splat(np.uint8(0))
    for bit in range(8):
        trial, n_below = found | 128 >> bit, splat(np.uint8(0))
        for row in range(len(rows)):
            n_below += cast(load(rows, row) < trial, np.uint8)
        found = where(n_below <= rank, trial, found)
    return found
