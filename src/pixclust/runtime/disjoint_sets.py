"""Union-find in kernels. `parents` starts as 0, 1, 2, ..."""

import numpy as np

from pixclust.runtime.kernel import inline


@inline
def root_of(parents: np.ndarray, item: int) -> int:
    """The root of the set that holds `item`, with path halving."""
    at = np.uint64(item)
    while np.uint64(parents[at]) != at:
        parents[at] = parents[np.uint64(parents[at])]
        at = np.uint64(parents[at])
    return np.int64(at)  # type: ignore[return-value]


@inline
def unite(parents: np.ndarray, one: int, other: int) -> None:
    """Join two sets under the lower of their roots."""
    first, second = root_of(parents, one), root_of(parents, other)
    parents[max(first, second)] = min(first, second)
