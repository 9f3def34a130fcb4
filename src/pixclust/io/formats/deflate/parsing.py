"""Choosing the literals and matches that take the fewest bits.

Dithered indices have many short matches, and a far one often costs more than its literals. So the cheapest
path is found by dynamic programming. That is quick because each position has only a few candidates: the
nearest earlier place with the same first 3 bytes, the same first 4, and so on, each read from a hash table.

A *token* is a length times 65536 plus a distance, or for a literal 65536 plus the byte.
"""

import numpy as np

from pixclust.io.formats.deflate.symbols import LONGEST_MATCH, SHORTEST_MATCH, WINDOW
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    cast,
    lane_numbers,
    load,
    reinterpret,
    scratch,
    store,
    take,
    where,
)

#: The bytes that are read at once, as one little-endian number.
WORD_BYTES = 8

#: How many bytes each hash table is keyed by.
_KEY_BYTES = (3, 4, 5, 6, 8)
N_TABLES = len(_KEY_BYTES)

#: The bits of a hash, and those that are kept of a position. Twice the window leaves few collisions.
HASH_BITS = 16
_POSITION_MASK = (1 << HASH_BITS) - 1

#: An odd number whose bits are well mixed: 2 ** 64 over the golden ratio.
_MULTIPLIER = np.uint64(0x9E37_79B9_7F4A_7C15)

#: The data must be followed by this many bytes, as whole words are read for whole groups of lanes.
PADDING = LANES + WORD_BYTES

#: The token of a literal zero.
_LITERAL = 1 << 16


@kernel
def find_matches(
    data: np.ndarray, start: int, stop: int, words: np.ndarray, tables: np.ndarray, matches: np.ndarray
) -> None:
    """Write the (`N_TABLES`, positions) candidates, as tokens. Those of under 3 bytes are not matches.

    Matches are measured up to a word; `cheapest_path` finds longer ones by extending these backward.
    `words` is a ring of the word at each recent position, and `tables` hold places in it. A stale one is
    harmless, as the words are compared. `start` is a multiple of `LANES`.
    """
    slots, found = scratch(LANES, np.uint16), scratch(LANES, np.uint16)
    for first in range(start, stop, LANES):
        word = cast(load(data, first), np.uint64)
        for byte in range(1, WORD_BYTES):
            word |= cast(load(data, first + byte), np.uint64) << 8 * byte
        store(words, first & _POSITION_MASK, word)
    for table in range(N_TABLES):
        recent, unused_bits = tables[table], 64 - 8 * _KEY_BYTES[table]
        for first in range(start, stop, LANES):
            place = first & _POSITION_MASK
            word = load(words, place)
            store(slots, 0, cast((word << unused_bits) * _MULTIPLIER >> 64 - HASH_BITS, np.uint16))
            for lane in range(LANES):
                found[lane] = recent[slots[lane]]
                recent[slots[lane]] = place + lane
            earlier = cast(load(found, 0), np.int32)
            distance = lane_numbers() + place - earlier & _POSITION_MASK
            length = min(_equal_bytes(word, take(words, earlier)), stop - first - lane_numbers())
            is_match = (length >= SHORTEST_MATCH) & (distance > 0) & (distance <= WINDOW)
            store(matches[table], first - start, where(is_match, length << 16 | distance, _LITERAL))


@inline
def _equal_bytes(a: Lanes, b: Lanes) -> Lanes:
    """How many of the lowest bytes agree. The exponent of a float tells where the lowest unequal bit is."""
    unequal = a ^ b
    exponent = reinterpret(cast(unequal & 0 - unequal, np.float32), np.int32) >> 23
    return where(exponent == 0, WORD_BYTES, exponent - 127 >> 3)


@kernel
def cheapest_path(
    data: np.ndarray,
    start: int,
    stop: int,
    matches: np.ndarray,
    symbol_of: np.ndarray,
    prices: np.ndarray,
    length_prices: np.ndarray,
    paths: np.ndarray,
) -> None:
    """For each position, write the bits from there to `stop` times 2 ** 32, plus the token to start with.

    `prices` are the bits of each symbol times 2 ** 32, and `length_prices` those of each length.
    """
    paths[stop - start] = best = 0
    distance = length = 0
    for position in range(stop - 1, start - 1, -1):
        here, byte = position - start, data[np.uint64(position)]
        best = (best >> 32 << 32) + prices[byte] + (_LITERAL + byte)
        for table in range(N_TABLES):
            token = matches[table, np.uint64(here)]
            best = min(best, _path(token, here, symbol_of, prices, length_prices, paths))
        # The longest match of the next position may reach back to this one.
        if length >= WORD_BYTES and distance <= position and data[np.uint64(position - distance)] == byte:
            length = min(length + 1, LONGEST_MATCH)
            best = min(best, _path(length << 16 | distance, here, symbol_of, prices, length_prices, paths))
        else:
            length = 0
        if token >> 16 > length:
            length, distance = token >> 16, token & 0xFFFF
        paths[np.uint64(here)] = best


@inline
def _path(
    token: int,
    here: int,
    symbol_of: np.ndarray,
    prices: np.ndarray,
    length_prices: np.ndarray,
    paths: np.ndarray,
) -> int:
    length = token >> 16
    price = length_prices[np.uint64(length)] + prices[symbol_of[np.uint64(LONGEST_MATCH + (token & 0xFFFF))]]
    return (paths[np.uint64(here + length)] >> 32 << 32) + price + token


@kernel
def follow_path(paths: np.ndarray, symbol_of: np.ndarray, tokens: np.ndarray, counts: np.ndarray) -> int:
    """Write the tokens from the first position on, count their symbols, and return how many there are."""
    here = n_tokens = 0
    while here < len(paths):
        token = paths[np.uint64(here)] & 0xFFFF_FFFF
        length, rest = token >> 16, token & 0xFFFF
        is_match = length >= SHORTEST_MATCH
        counts[np.uint64(symbol_of[np.uint64(LONGEST_MATCH + rest)] if is_match else rest)] += 1
        counts[symbol_of[np.uint64(length)]] += is_match
        tokens[np.uint64(n_tokens)] = token
        here, n_tokens = here + length, n_tokens + 1
    return n_tokens
