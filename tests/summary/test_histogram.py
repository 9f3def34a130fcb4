import numpy as np
import pytest

from pixclust.summary.histogram import count_levels


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("size", [1, 255, 1000, 300_000, 300_001])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("masked", [False, True])
def test_counts_equal_bincount(dtype, size, first, masked):
    rng = np.random.default_rng(size)
    values = rng.integers(0, 1 << 16, size + first).astype(dtype)[first:]
    values[size // 3 : size // 2] = 7
    valid = rng.random(size) < 0.7 if masked else np.zeros(0, bool)
    kept = (values[valid] if masked else values).view(f"u{values.itemsize}")
    expected = np.bincount(kept, minlength=1 << 8 * values.itemsize)
    np.testing.assert_array_equal(count_levels(values, valid.view(np.uint8)), expected)
