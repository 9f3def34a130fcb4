"""A few of a sample's pixels, and quick statistics of them."""

import numpy as np

from pixclust.runtime.lanes import LANES

#: The size of the subsample from which axes, ranges and quantiles are estimated.
PROBES = 2048


def spread_indices(size: int, most: int) -> np.ndarray:
    """Up to `most` rising indices below `size`, spread evenly but too irregular to alias with stripes."""
    if size <= most:
        return np.arange(size)
    steps = np.arange(most)
    starts = steps * size // most
    turns = steps * steps * 0.6180339887
    return starts + ((turns - np.floor(turns)) * (size // most)).astype(np.int64)


def rows_of(groups: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Some lanes of groups, as (n, dimensions) rows."""
    return groups[indices // LANES, :, indices % LANES]


def quantile(values: np.ndarray, share: float) -> float:
    """The value that this share of them lie below, without NumPy's slow interpolation."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def medians(rows: np.ndarray) -> np.ndarray:
    """Each column's. `np.median` imports masked arrays, which takes longer than a rule does on an icon."""
    ordered = np.sort(rows, axis=0)
    return (ordered[(len(rows) - 1) // 2] + ordered[len(rows) // 2]) / 2
