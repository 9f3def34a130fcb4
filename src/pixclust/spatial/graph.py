"""Regions with their neighbors, and merging the cheapest pairs of them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pixclust.runtime.disjoint_sets import unite
from pixclust.runtime.hashing import empty_slots, numbered
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, count_bits, first_bit, lane_numbers, load
from pixclust.spatial.components import STEP_PIXELS, number_roots

#: Each round merges across at most this fraction of the borders, the cheapest; then all costs are updated.
_ROUND_SHARE = 0.25

#: A region that has grown by this factor takes no more neighbors in that round: its costs are out of date.
_GROWTH = 1.2

#: A region's state within a round: it may merge; its best partner has changed; or it has itself changed.
_FREE, _WAITING, _CHANGED = 0, 1, 2


class Graph(NamedTuple):
    """Sums over regions and over their borders, which simply add up when regions merge.

    Attributes:
        sums: (regions, columns), starting with the number of pixels.
        pairs: (borders, 2), the regions on either side.
        borders: (borders, columns), starting with the length.
    """

    sums: np.ndarray
    pairs: np.ndarray
    borders: np.ndarray


def strides_of(shape: tuple[int, ...]) -> list[int]:
    """How far apart, in a flat array, the neighbors along each axis are."""
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def crossings(numbers: np.ndarray) -> np.ndarray:
    """(n, 2) flat indices of neighbors in different regions. `numbers` must end in -1 along each axis."""
    flat, parts = numbers.reshape(-1), []
    for stride in strides_of(numbers.shape):
        pixels = np.empty((flat.size, 2), np.int64)
        parts.append(pixels[: _cross(flat, stride, pixels)])
    return np.concatenate(parts)


def connect(sums: np.ndarray, pairs: np.ndarray, borders: np.ndarray) -> Graph:
    """The graph of pieces of border, with those between the same two regions added together."""
    slots, keys = empty_slots(len(pairs)), np.empty(len(pairs), np.uint64)
    graph, count = Graph(sums, np.empty(pairs.shape, np.int64), np.empty(borders.shape, np.float32)), 0
    for start in range(0, len(pairs), STEP_PIXELS):
        part = slice(start, start + STEP_PIXELS)
        count = _pool_borders(pairs[part], borders[part], slots, keys, graph, count)
    return Graph(sums, graph.pairs[:count], graph.borders[:count])


def merged(graph: Graph, cost: Callable[[Graph], np.ndarray], limit: float) -> tuple[np.ndarray, Graph]:
    """Merge neighbors, cheapest first, until no border costs under `limit`.

    Returns the new number of each region, and the new graph.
    """
    rounds = []
    while len(cheap := np.flatnonzero((costs := cost(graph)) < limit)):
        cheap = cheap[costs[cheap].argsort(kind="stable")[: math.ceil(_ROUND_SHARE * len(costs))]]
        numbers, sizes = np.arange(len(graph.sums)), graph.sums[:, 0]
        _match(graph.pairs[cheap], sizes.copy(), sizes.copy(), np.zeros(len(sizes), np.uint8), numbers)
        sums = np.zeros((number_roots(numbers), graph.sums.shape[1]), graph.sums.dtype)
        _pool_sums(graph.sums, numbers, sums)
        graph = connect(sums, numbers[graph.pairs], graph.borders)
        rounds.append(numbers)
    numbers = np.arange(len(graph.sums))
    for earlier in reversed(rounds):
        numbers = numbers[earlier]
    return numbers, graph


@kernel
def _cross(numbers: np.ndarray, stride: int, pixels: np.ndarray) -> int:
    count = 0
    for start in range(0, len(numbers) - stride, LANES):
        here, there = load(numbers, start), load(numbers, start + stride)
        inside = lane_numbers() < min(LANES, len(numbers) - stride - start)
        lanes = bitmask((here != there) & (min(here, there) >= 0) & inside)
        for _ in range(count_bits(lanes)):
            pixels[count, 0] = start + first_bit(lanes)
            pixels[count, 1] = pixels[count, 0] + stride
            lanes &= lanes - 1
            count += 1
    return count


@kernel
def _pool_borders(
    pairs: np.ndarray, borders: np.ndarray, slots: np.ndarray, keys: np.ndarray, out: Graph, count: int
) -> int:
    """Add each piece to the border of its two regions, found through the hash table `slots`."""
    for piece in range(len(pairs)):
        low, high = min(pairs[piece, 0], pairs[piece, 1]), max(pairs[piece, 0], pairs[piece, 1])
        if low == high:
            continue
        border = numbered(np.uint64(np.int64(low) << 32 | high), slots, keys, count)
        if border == count:
            out.pairs[count, 0], out.pairs[count, 1] = low, high
            out.borders[count] = 0
            count += 1
        _add(borders[piece], out.borders[border])
    return count


@kernel
def _pool_sums(sums: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
    for region in range(len(sums)):
        _add(sums[region], out[numbers[region]])


@inline
def _add(row: np.ndarray, total: np.ndarray) -> None:
    column = np.uint64(0)
    while column < np.uint64(len(row)):
        total[column] += row[column]
        column += np.uint64(1)


@kernel
def _match(
    pairs: np.ndarray, sizes: np.ndarray, grown: np.ndarray, states: np.ndarray, parents: np.ndarray
) -> None:
    """One round of merging: along `pairs`, cheapest first, the smaller region joins the larger."""
    for border in range(len(pairs)):
        small, large = pairs[border, 0], pairs[border, 1]
        if sizes[small] > sizes[large]:
            small, large = large, small
        if states[large] == _CHANGED:  # The small one waits for the next round, not to take a worse partner.
            states[small] = max(states[small], _WAITING)
        elif states[small] == _FREE:
            unite(parents, small, large)
            grown[large] += grown[small]
            states[small] = _CHANGED
            if grown[large] > _GROWTH * sizes[large]:
                states[large] = _CHANGED
