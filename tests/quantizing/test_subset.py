import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from references import squared_distances

from pixclust.pipeline.pictures import packed
from pixclust.quantizing.space import PaletteSpace
from pixclust.quantizing.subset import best_entries
from pixclust.summary.points import Points


@given(st.integers(0, 999), st.integers(1, 6), st.integers(0, 1))
def test_no_single_swap_improves_the_entries(seed, k, n_pinned):
    rng, space = np.random.default_rng(seed), PaletteSpace.named("raw", False)
    pixels, colors = (packed(rng.integers(0, 256, (size, 3))) for size in (80, 12))
    points = Points(space.values(pixels), rng.random(80))
    costs = squared_distances(points.values, space.values(colors))

    def error(entries):
        return costs[:, list(entries)].min(axis=1) @ points.weights

    chosen, pinned = set(best_entries(points, colors, k, colors[:n_pinned], space)), set(range(n_pinned))
    assert len(chosen) == k and pinned <= chosen
    for old in chosen - pinned:
        assert all(error(chosen) <= error(chosen - {old} | {new}) * (1 + 1e-5) for new in range(12))
