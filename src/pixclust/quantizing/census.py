"""Counting every pixel: by color while there are few, and otherwise by coarse cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.pipeline.pictures import CLEAR, hardened
from pixclust.runtime.hashing import find_slot
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, load, scratch, store, where
from pixclust.runtime.threads import parallel_map

#: A census counts up to this many colors. Beyond that it counts the cells of `_COARSE`, which are as many.
_MOST_COUNTED = 8192
_EXACT, _COARSE = np.uint32(0xFFFF_FFFF), np.uint32(0x80F0_F0F0)

#: The bits of a cell's number.
CELL_BITS = 13

#: The pixels that one thread counts.
_BLOCK_PIXELS = 1 << 20


class Counts(NamedTuple):
    """Packed colors, and how many pixels each stands for."""

    colors: np.ndarray
    weights: np.ndarray

    def hardened(self) -> "Counts":
        """Those that are at least half opaque, made wholly so."""
        colors = hardened(self.colors)
        return Counts(colors, self.weights).take(colors != CLEAR)

    def take(self, which: np.ndarray | slice) -> "Counts":
        return Counts(self.colors[which], self.weights[which])


class Census(NamedTuple):
    """Every pixel counted: by color if `exact`, else by coarse cell, under the largest color in the cell."""

    counts: Counts
    exact: bool


def joined(parts: Sequence[Counts]) -> Counts:
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))


def take_census(pixels: np.ndarray) -> Census:
    """Of one or more packed pixels. The colors rise."""
    blocks = [pixels[start : start + _BLOCK_PIXELS] for start in range(0, len(pixels), _BLOCK_PIXELS)]
    return merge_censuses(parallel_map(_census, blocks))


def cell_numbers(colors: np.ndarray) -> np.ndarray:
    """Fold the bits of `_COARSE` into the lowest `CELL_BITS`. Kernels do the same to lanes."""
    return colors >> 4 & 0xF | colors >> 8 & 0xF0 | colors >> 12 & 0xF00 | colors >> 19 & 0x1000


_cell_lanes = inline(cell_numbers)


def tallied(counts: Counts, mask: np.uint32 = _EXACT) -> Counts:
    """Add up the colors that agree under `mask`, and sort them. Transparency stays apart."""
    if not len(counts.colors):
        return counts
    keys, inverse = np.unique(np.where(counts.colors, (counts.colors & mask) + 1.0, 0), return_inverse=True)
    colors = np.zeros(len(keys), np.uint32)
    np.maximum.at(colors, inverse, counts.colors)
    order = colors.argsort()
    return Counts(colors, np.bincount(inverse, counts.weights, len(keys))).take(order)


def merge_censuses(parts: Sequence[Census]) -> Census:
    if len(parts) == 1:
        return parts[0]
    counts = tallied(joined([part.counts for part in parts]))
    if all(part.exact for part in parts) and len(counts.colors) <= _MOST_COUNTED:
        return Census(counts, True)
    return Census(tallied(counts, _COARSE), False)


def _census(pixels: np.ndarray) -> Census:
    table = np.zeros((2 << min(len(pixels), _MOST_COUNTED).bit_length(), 2), np.uint32)
    if not (exact := bool(_count_colors(pixels, table))):
        table = np.zeros(((1 << CELL_BITS) + 1, 2), np.uint32)
        _count_cells(pixels, table)
    # A row seen as one little-endian number sorts by its color.
    rows = table.view("<u8").reshape(-1)
    counts, colors = np.sort(rows[rows > 0]).view("<u4").reshape(-1, 2).T
    return Census(Counts(colors.copy(), counts.astype(float)), exact)


@kernel
def _count_colors(pixels: np.ndarray, table: np.ndarray) -> bool:
    """Fill a hash table with rows of a count and its color. Return False if there are too many."""
    n_colors = index = 0
    while index < len(pixels):
        color, start = pixels[np.uint64(index)], index
        while index < len(pixels) and pixels[np.uint64(index)] == color:  # Flat art is mostly runs.
            index += 1
        slot = find_slot(color, len(table), _holds_other_color, (table,))
        n_colors += table[slot, 0] == 0
        if n_colors > _MOST_COUNTED:
            return False
        table[slot, 0] += index - start
        table[slot, 1] = color
    return True


@inline
def _holds_other_color(table: tuple[np.ndarray], slot: int, color: np.uint32) -> bool:
    return table[0][slot, 0] != 0 and table[0][slot, 1] != color


@kernel
def _count_cells(pixels: np.ndarray, table: np.ndarray) -> None:
    """Fill each cell's row with its count and its largest color. The last row is for transparency."""
    cells = scratch(LANES, np.uint32)
    for start in range(0, len(pixels), LANES):
        color = load(pixels, start)
        store(cells, 0, where(color == CLEAR, 1 << CELL_BITS, _cell_lanes(color)))
        for lane in range(min(LANES, len(pixels) - start)):
            cell = cells[lane]
            table[cell, 0] += 1
            table[cell, 1] = max(table[cell, 1], pixels[np.uint64(start + lane)])
