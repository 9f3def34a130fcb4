import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pixclust.spatial.smoothing import reach, smoothed

CASES = [
    ((70, 150), (1.0, 1.0)),
    ((3, 40, 70), (0.0, 2.0, 2.0)),
    ((40, 37, 66), (0.5, 1.5, 1.0)),
    ((2, 5, 6, 7), (0.0, 1.0, 1.0, 1.0)),
    ((20, 200), (25.0, 25.0)),
    ((1, 1), (1.0, 1.0)),
]


def votes(shape, k, soft):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(k), shape).astype(np.float32)
    labels = shares.argmax(axis=-1).astype(np.uint8 if k < 256 else np.uint16)
    gaps = rng.random(shape) < 0.1
    labels[gaps], shares[gaps] = np.iinfo(labels.dtype).max, np.nan
    return labels, shares if soft else None


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(("shape", "sigmas", "k"), [(*case, 4) for case in CASES] + [((9, 80), (1, 1), 300)])
def test_the_class_with_the_most_blurred_votes_wins(shape, sigmas, k, soft):
    labels, shares = votes(shape, k, soft)
    result = smoothed(labels, k, sigmas, shares)
    cast = np.nan_to_num(shares) if soft else labels[..., None] == np.arange(k)
    blurred = gaussian_filter(cast.astype(float), (*sigmas, 0), mode="constant", radius=(*reach(sigmas), 0))
    valid = labels < k
    np.testing.assert_array_equal(result[~valid], labels[~valid])
    won = blurred[valid][np.arange(valid.sum()), result[valid]]
    np.testing.assert_allclose(won, blurred[valid].max(axis=-1), rtol=1e-5)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(("shape", "sigmas"), CASES[:3])
def test_a_window_with_a_halo_gives_the_same_labels(shape, sigmas, soft):
    labels, shares = votes(shape, 3, soft)
    window = tuple(slice(length // 5, length - 1) for length in shape)
    inner = tuple(slice(far, -far or None) for far in reach(sigmas))
    part = smoothed(labels[window], 3, sigmas, shares[window] if soft else None)
    np.testing.assert_array_equal(part[inner], smoothed(labels, 3, sigmas, shares)[window][inner])
