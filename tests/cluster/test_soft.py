import numpy as np
import pytest

from pixclust.cluster.arranging import thinned
from pixclust.cluster.soft import exp2, log2
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, store
from pixclust.summary.points import Points


@kernel
def _apply(function, values):
    for start in range(0, len(values), LANES):
        store(values, start, function(load(values, start)))


def applied(function, values):
    out = np.array(values, np.float32)
    _apply(function, out)
    return out


def test_exp2_is_as_exact_as_float32():
    powers = np.linspace(-124, 0, 5000, dtype=np.float32)
    np.testing.assert_allclose(applied(exp2, powers), np.exp2(powers.astype(float)), rtol=4e-7)
    assert applied(exp2, [0, -200, -1e38, -np.inf, np.nan]).tolist() == [1, 0, 0, 0, 0]


def test_log2_is_as_exact_as_float32():
    values = np.geomspace(1e-37, 1e37, 5000, dtype=np.float32)
    np.testing.assert_allclose(applied(log2, values), np.log2(values.astype(float)), rtol=4e-7)


@pytest.mark.parametrize("seed", range(12))
def test_thinning_keeps_the_weight_the_mean_and_a_rare_far_point(seed):
    values = np.random.default_rng(0).normal(size=(50_000, 2)).astype(np.float32)
    values[123] = 40
    few = thinned(Points(values, np.ones(len(values))), 1000, seed)
    assert 900 < len(few) <= 1000
    assert few.weights.sum() == pytest.approx(len(values), rel=0.05)
    assert abs(np.average(few.values, 0, few.weights)).max() < 0.1
    assert few.weights[few.values[:, 0] == 40].tolist() == [1]
