"""Hashing in kernels: mixing bits, and open addressing with linear probing."""

import numpy as np

from pixclust.runtime.kernel import Kernel, inline


@inline
def scramble(number: int | np.integer) -> np.uint64:
    """A 64-bit hash, in which every bit depends on every bit of `number`."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(29))


@inline
def fraction(number: int | np.integer) -> float:
    """A hash from 0 to below 1."""
    return np.int64(scramble(number) >> np.uint64(11)) * 2.0**-53


def empty_slots(n_keys: int) -> np.ndarray:
    """The table for `numbered`, with room for `n_keys`. It stays under half full, so probes are short."""
    return np.zeros(2 << n_keys.bit_length(), np.uint32 if n_keys < 1 << 32 else np.uint64)


@inline
def find_slot(key: np.uint64, n_slots: int, holds_other: Kernel, table: tuple) -> np.uint64:
    """The slot that holds `key`, or else the empty one where it belongs. `n_slots` is a power of two.

    `holds_other(table, slot, key)` says whether a slot is taken by another key.
    """
    last = np.uint64(n_slots - 1)
    slot = scramble(key) & last
    while holds_other(table, slot, key):
        slot = (slot + np.uint64(1)) & last
    return slot


@inline
def numbered(key: np.uint64, slots: np.ndarray, keys: np.ndarray, count: int) -> int:
    """The index of `key` among the first `count` of `keys`. A new key is put at index `count`."""
    slot = find_slot(key, len(slots), _indexes_other, (slots, keys))
    if not slots[slot]:
        slots[slot], keys[count] = count + 1, key
    return np.int64(slots[slot]) - 1  # type: ignore[return-value]


@inline
def _indexes_other(table: tuple[np.ndarray, np.ndarray], slot: np.uint64, key: np.uint64) -> bool:
    slots, keys = table
    return slots[slot] != 0 and keys[np.uint64(slots[slot]) - np.uint64(1)] != key
