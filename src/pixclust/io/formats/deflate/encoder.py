"""`deflated`: a zlib stream of dithered indices, within a few percent of libdeflate's smallest."""

import zlib

import numpy as np

from pixclust.io.formats.deflate.blocks import symbol_lengths, write_block
from pixclust.io.formats.deflate.parsing import (
    HASH_BITS,
    N_TABLES,
    PADDING,
    cheapest_path,
    find_matches,
    follow_path,
)
from pixclust.io.formats.deflate.symbols import (
    EXTRA_BITS,
    LONGEST_MATCH,
    N_SYMBOLS,
    SHORTEST_MATCH,
    SYMBOL_OF,
    WINDOW,
)
from pixclust.runtime.threads import parallel_map

#: The bytes that one thread compresses.
_PART_BYTES = 1 << 20

#: The bytes that are parsed at once. Each span is priced by the symbols of the one before.
_SPAN_BYTES = 3 << 13

#: A block ends once it has this many tokens. Shorter ones follow the picture better, but each has a header.
_BLOCK_TOKENS = 6000

#: The first span is parsed this many times, each time with the prices of the last.
_FIRST_PASSES = 2

#: A zlib header: deflate with the full window, at the highest level.
_HEADER = b"\x78\xda"

#: The length fields of an empty stored block, which ends a part on a whole byte.
_EMPTY_BLOCK = b"\0\0\xff\xff"

#: The price in bits of a length that no match may have.
_FORBIDDEN = 1 << 20


def deflated(data: np.ndarray) -> bytes:
    """The zlib stream of one or more contiguous bytes. It is the same for any number of threads."""
    padded = np.concatenate([data.reshape(-1), np.zeros(PADDING, np.uint8)])
    parts = parallel_map(lambda start: _part(padded, start), range(0, data.size, _PART_BYTES))
    return b"".join([_HEADER, *parts, zlib.adler32(data.data).to_bytes(4)])


def _part(data: np.ndarray, first: int) -> bytes:
    size = len(data) - PADDING
    end = min(first + _PART_BYTES, size)
    tables = np.zeros((N_TABLES, 1 << HASH_BITS), np.uint16)
    words = np.zeros(1 << HASH_BITS, np.uint64)
    matches, paths = np.empty((N_TABLES, WINDOW), np.int32), np.empty(_SPAN_BYTES + 1, np.int64)
    # Matches may lie in the part before.
    find_matches(data, max(0, first - WINDOW), first, words, tables, matches)
    tokens, n_tokens = np.empty(_BLOCK_TOKENS + _SPAN_BYTES, np.uint32), 0
    # Four bytes for each byte and symbol are more than the longest codes and headers take.
    out, place = np.zeros(end - first + N_SYMBOLS, np.uint32), 0
    block_counts, counts = np.zeros((2, N_SYMBOLS), np.int64)
    for start in range(first, end, _SPAN_BYTES):
        stop = min(start + _SPAN_BYTES, end)
        find_matches(data, start, stop, words, tables, matches)
        for _ in range(_FIRST_PASSES if start == first else 1):
            cheapest_path(data, start, stop, matches, SYMBOL_OF, *_prices(counts), paths)
            counts = np.zeros(N_SYMBOLS, np.int64)
            n_new = int(follow_path(paths[: stop - start], SYMBOL_OF, tokens[n_tokens:], counts))
        n_tokens += n_new
        block_counts += counts
        counts = block_counts.copy()
        if n_tokens >= _BLOCK_TOKENS or stop == end:
            block = tokens[:n_tokens]
            place = int(write_block(block, block_counts, stop == size, SYMBOL_OF, EXTRA_BITS, out, place))
            block_counts[:] = n_tokens = 0
    if end == size:
        return out.view(np.uint8)[: (place + 7) // 8].tobytes()
    return out.view(np.uint8)[: (place + 3 + 7) // 8].tobytes() + _EMPTY_BLOCK


def _prices(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prices of symbols and of lengths. A symbol that was not used counts as a rare one."""
    bits = np.empty(N_SYMBOLS, np.int64)
    symbol_lengths(2 * counts + 1, bits)
    bits += EXTRA_BITS
    of_lengths = bits[SYMBOL_OF[: LONGEST_MATCH + 1]]
    of_lengths[:SHORTEST_MATCH] = _FORBIDDEN
    return bits << 32, of_lengths << 32
