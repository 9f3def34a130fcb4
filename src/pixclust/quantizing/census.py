"""Counting every pixel: by color while there are few, and otherwise by coarse cell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.pipeline.pictures import CLEAR, hardened
from pixclust.runtime.hashing import empty_slots, find_slot
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, load, scratch, store, where
from pixclust.runtime.threads import parallel_map

#: A census counts up to this many colors. Beyond that it counts the cells of `_COARSE`, which are as many.
_MOST_COUNTED = 8192
_EXACT, _COARSE = np.uint32(0xFFFF_FFFF), np.uint32(0x80F0_F0F0)

#: The bits of a cell's number.
_CELL_BITS = 13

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


@inline
def _cell_number(color: Lanes) -> Lanes:
    """Fold the bits of `_COARSE` into the lowest `_CELL_BITS`, for lanes or for one color."""
    return color >> 4 & 0xF | color >> 8 & 0xF0 | color >> 12 & 0xF00 | color >> 19 & 0x1000


def unseen(counted: Counts, colors: np.ndarray) -> Counts:
    """The cells of a coarse census in which none of these packed colors lies."""
    is_unseen = np.empty(len(counted.colors), np.uint8)
    _find_unseen(counted.colors, colors, np.ones(1 << _CELL_BITS, np.uint8), is_unseen)
    return counted.take(is_unseen.view(bool))


@kernel
def _find_unseen(counted: np.ndarray, colors: np.ndarray, cells: np.ndarray, is_unseen: np.ndarray) -> None:
    for color in colors:
        cells[_cell_number(color)] = 0
    for index in range(len(counted)):
        is_unseen[index] = cells[_cell_number(counted[index])]


def tallied(counts: Counts, mask: np.uint32 = _EXACT) -> Counts:
    """Add up the colors that agree under `mask`, and sort them. Transparency stays apart."""
    if not len(counts.colors):
        return counts
    keys, inverse = np.unique(np.where(counts.colors, (counts.colors & mask) + 1.0, 0), return_inverse=True)
    colors = np.zeros(len(keys), np.uint32)
    np.maximum.at(colors, inverse, counts.colors)
    order = colors.argsort()
    return Counts(colors, np.bincount(inverse, counts.weights, len(keys))).take(order)


def places_among(colors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each packed color, its index among some distinct others, or -1."""
    places = np.full(len(colors), -1, np.int32)
    if len(others):
        _find_places(colors, others, empty_slots(len(others)), places)
    return places


@kernel
def _find_places(colors: np.ndarray, others: np.ndarray, slots: np.ndarray, places: np.ndarray) -> None:
    for index in range(len(others)):
        slots[find_slot(others[index], len(slots), _indexes_other_color, (slots, others))] = index + 1
    for index in range(len(colors)):
        places[index] += slots[find_slot(colors[index], len(slots), _indexes_other_color, (slots, others))]


@inline
def _indexes_other_color(table: tuple[np.ndarray, np.ndarray], slot: int, color: np.uint32) -> bool:
    slots, others = table
    return slots[slot] != 0 and others[slots[slot] - 1] != color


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
        table = np.zeros(((1 << _CELL_BITS) + 1, 2), np.uint32)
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
        store(cells, 0, where(color == CLEAR, 1 << _CELL_BITS, _cell_number(color)))
        for lane in range(min(LANES, len(pixels) - start)):
            cell = cells[lane]
            table[cell, 0] += 1
            table[cell, 1] = max(table[cell, 1], pixels[np.uint64(start + lane)])
