"""Writing tokens as a deflate block with Huffman codes of its own.

Bits are appended to an array of uint32 that starts as zeros, at a `place` that counts bits.
"""

import numpy as np

from pixclust.io.formats.deflate.symbols import (
    END_OF_BLOCK,
    FIRST_DISTANCE,
    FIRST_LENGTH,
    LONGEST_MATCH,
    N_SYMBOLS,
    SHORTEST_MATCH,
)
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import scratch

#: The longest codes that the format allows, for symbols and for the header's own symbols.
_LONGEST_CODE, _LONGEST_HEADER_CODE = 15, 7

#: The header's symbols, in the order in which their code lengths are stored. Up to 15 they are code lengths.
_HEADER_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)
_N_HEADER_SYMBOLS = len(_HEADER_ORDER)
#: The others repeat the last length 3 to 6 times, or stand for 3 to 10 zeros, or for 11 to 138.
_REPEAT, _ZEROS, _MANY_ZEROS = 16, 17, 18

#: The block type that has its own codes.
_DYNAMIC = 2

#: The most nodes in a Huffman tree.
_N_NODES = 2 * N_SYMBOLS


@kernel
def symbol_lengths(counts: np.ndarray, lengths: np.ndarray) -> None:
    """Write the code length of each of `N_SYMBOLS`. Distances have a code of their own."""
    code_lengths(counts[:FIRST_DISTANCE], _LONGEST_CODE, lengths[:FIRST_DISTANCE])
    code_lengths(counts[FIRST_DISTANCE:], _LONGEST_CODE, lengths[FIRST_DISTANCE:])


@kernel
def code_lengths(counts: np.ndarray, longest: int, lengths: np.ndarray) -> None:
    """Huffman's code lengths. While one is over `longest`, the rarest symbols are counted as more common."""
    order, weights = scratch(N_SYMBOLS, np.int64), scratch(_N_NODES, np.int64)
    parents, depths = scratch(_N_NODES, np.int64), scratch(_N_NODES, np.int64)
    n = 0
    for symbol in range(len(counts)):
        lengths[symbol] = 0
        # Decoders want a complete code, which takes two symbols.
        if counts[symbol] or n + len(counts) - symbol <= 2:
            rank = n
            while rank and counts[order[rank - 1]] > counts[symbol]:
                order[rank] = order[rank - 1]
                rank -= 1
            order[rank], n = symbol, n + 1
    least, deepest = 1, longest + 1
    while deepest > longest:
        for leaf in range(n):
            weights[leaf] = max(counts[order[leaf]], least)
        leaf, branch = 0, n
        for node in range(n, 2 * n - 1):
            weights[node] = 0
            for _ in range(2):
                if leaf < n and (branch == node or weights[leaf] <= weights[branch]):
                    child, leaf = leaf, leaf + 1
                else:
                    child, branch = branch, branch + 1
                weights[node] += weights[child]
                parents[child] = node
        depths[2 * n - 2] = 0
        for node in range(2 * n - 3, -1, -1):
            depths[node] = depths[parents[node]] + 1
        least, deepest = 2 * least, depths[0]
    for leaf in range(n):
        lengths[order[leaf]] = depths[leaf]


@kernel
def _canonical_codes(lengths: np.ndarray, codes: np.ndarray) -> None:
    """The codes that these lengths imply, with their bits reversed, as they are stored."""
    code = 0
    for length in range(1, _LONGEST_CODE + 1):
        for symbol in range(len(lengths)):
            if lengths[symbol] == length:
                codes[symbol] = 0
                for bit in range(length):
                    codes[symbol] |= (code >> bit & 1) << length - 1 - bit
                code += 1
        code *= 2


@inline
def _put(out: np.ndarray, place: int, value: int, n_bits: int) -> int:
    """Append up to 31 bits, and return the new place."""
    word, shifted = np.uint64(place >> 5), value << (place & 31)
    out[word] |= shifted & 0xFFFF_FFFF
    out[word + np.uint64(1)] = shifted >> 32
    return place + n_bits


@kernel
def write_block(
    tokens: np.ndarray,
    counts: np.ndarray,
    is_final: bool,
    symbol_of: np.ndarray,
    extra_bits: np.ndarray,
    out: np.ndarray,
    place: int,
) -> int:
    """Append the tokens, whose symbols have these `counts`, and return the new place."""
    lengths, codes = scratch(N_SYMBOLS, np.int64), scratch(N_SYMBOLS, np.int64)
    counts[END_OF_BLOCK] = 1
    symbol_lengths(counts, lengths)
    _canonical_codes(lengths[:FIRST_DISTANCE], codes[:FIRST_DISTANCE])
    _canonical_codes(lengths[FIRST_DISTANCE:], codes[FIRST_DISTANCE:])
    place = _write_header(lengths, out, _put(out, place, _DYNAMIC << 1 | is_final, 3))
    for token in tokens:
        length, rest = np.int64(token >> 16), np.int64(token & 0xFFFF)
        if length < SHORTEST_MATCH:
            place = _put(out, place, codes[np.uint64(rest)], lengths[np.uint64(rest)])
            continue
        for index, value in ((length, length - SHORTEST_MATCH), (LONGEST_MATCH + rest, rest - 1)):
            symbol = symbol_of[np.uint64(index)]
            n_bits, n_extra = lengths[symbol], np.int64(extra_bits[symbol])
            place = _put(out, place, codes[symbol] | (value & (1 << n_extra) - 1) << n_bits, n_bits + n_extra)
    return _put(out, place, codes[END_OF_BLOCK], lengths[END_OF_BLOCK])


@kernel
def _write_header(lengths: np.ndarray, out: np.ndarray, place: int) -> int:
    """Append the code lengths of all the symbols, in runs, which are themselves Huffman coded."""
    symbols, extras = scratch(N_SYMBOLS, np.int64), scratch(N_SYMBOLS, np.int64)
    counts = scratch(_N_HEADER_SYMBOLS, np.int64)
    own_lengths, codes = scratch(_N_HEADER_SYMBOLS, np.int64), scratch(_N_HEADER_SYMBOLS, np.int64)
    for symbol in range(_N_HEADER_SYMBOLS):
        counts[symbol] = 0
    at = n = 0
    while at < N_SYMBOLS:
        length, run = lengths[at], 1
        while at + run < N_SYMBOLS and run < (6 if length else 138) and lengths[at + run] == length:
            run += 1
        if run >= 3 and not length:
            symbols[n], extras[n] = (_ZEROS, run - 3) if run < 11 else (_MANY_ZEROS, run - 11)
        elif run >= 3 and at and lengths[at - 1] == length:
            symbols[n], extras[n] = _REPEAT, run - 3
        else:
            symbols[n], extras[n], run = length, 0, 1
        counts[symbols[n]] += 1
        at, n = at + run, n + 1
    code_lengths(counts, _LONGEST_HEADER_CODE, own_lengths)
    _canonical_codes(own_lengths, codes)
    place = _put(out, place, FIRST_DISTANCE - FIRST_LENGTH, 5)
    place = _put(out, place, N_SYMBOLS - FIRST_DISTANCE - 1, 5)
    place = _put(out, place, _N_HEADER_SYMBOLS - 4, 4)
    for symbol in _HEADER_ORDER:
        place = _put(out, place, own_lengths[symbol], 3)
    for index in range(n):
        symbol = symbols[index]
        place = _put(out, place, codes[symbol], own_lengths[symbol])
        place = _put(out, place, extras[index], (0, 2, 3, 7)[max(0, symbol - _REPEAT + 1)])
    return place
