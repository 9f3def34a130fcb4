"""The symbols of deflate. Literals, lengths and distances are numbered in one range, in that order."""

import numpy as np

END_OF_BLOCK, FIRST_LENGTH, FIRST_DISTANCE, N_SYMBOLS = 256, 257, 286, 316

SHORTEST_MATCH, LONGEST_MATCH = 3, 258

#: The farthest that a match may lie behind.
WINDOW = 1 << 15

_LENGTH_BITS = np.array([0] * 4 + [*np.arange(6).repeat(4), 0])
_DISTANCE_BITS = np.array([0] * 2 + [*np.arange(14).repeat(2)])


def _table() -> np.ndarray:
    lengths = np.arange(FIRST_LENGTH, FIRST_DISTANCE).repeat(1 << _LENGTH_BITS)
    lengths = np.concatenate([[0] * SHORTEST_MATCH, lengths[: LONGEST_MATCH - SHORTEST_MATCH], lengths[-1:]])
    distances = np.arange(FIRST_DISTANCE, N_SYMBOLS).repeat(1 << _DISTANCE_BITS)
    return np.concatenate([lengths, distances]).astype(np.uint16)


#: The symbol of each length, and at `LONGEST_MATCH + distance` that of each distance.
SYMBOL_OF = _table()

#: How many extra bits follow each symbol. They are the lowest of `length - SHORTEST_MATCH` or `distance - 1`.
EXTRA_BITS = np.concatenate([[0] * FIRST_LENGTH, _LENGTH_BITS, _DISTANCE_BITS]).astype(np.uint8)
