import numpy as np
import pytest

from pixclust import quantize, segment
from pixclust.cluster.method import Fit
from pixclust.color.spaces import Space
from pixclust.errors import DataError
from pixclust.pipeline.labeling import Labeler, Labeling
from pixclust.pipeline.rare_values import corrected_sample
from pixclust.summary.sample import Sample


@pytest.mark.parametrize(("outlier", "is_corrected"), [(13, False), (200, True)])
def test_outliers_join_the_sample_if_they_hold_much_of_the_error(outlier, is_corrected):
    pixels = np.tile(np.uint8([9, 11]), 100)[:, None]
    sample, fit = Sample(pixels, np.full(200, 50.0), np.arange(200), 50), Fit(np.array([[10.0]]))
    labeler = Labeler.of(Space.for_pixels("raw", pixels), fit, outlier_distance=1)
    outliers, inertia = Sample(np.uint8([[outlier]]), np.ones(1), np.array([999])), (outlier - 10) ** 2
    labeling = Labeling(np.zeros(9001, np.uint8), np.array([9001]), 9000 + inertia, outliers, inertia)
    found = corrected_sample(sample, *labeler.classify(pixels), fit, labeler, [labeling], 1)
    assert (found is not None) == is_corrected
    if found:
        assert found.pixels[:, 0].tolist() == [9, 11] * 100 + [200]
        assert found.weights.tolist() == [45] * 200 + [1]


def test_an_estimator_finds_a_cluster_that_its_sample_missed(monkeypatch):
    pytest.importorskip("sklearn")
    from pixclust.estimators import KMeans, base

    # The rare rows are in the middle, where the sample does not favor them.
    rows = np.random.default_rng(0).normal(0, 0.01, (200_000, 2))
    rows[::2, 0] += 100
    rows[:3] = 50, 0
    sizes, summarize = [], base.summarize_rows
    monkeypatch.setattr(base, "summarize_rows", lambda *given: sizes.append(given[2]) or summarize(*given))
    found = KMeans(3).fit(rows)
    assert len(sizes) == 2
    assert np.flatnonzero(found.labels_ == found.labels_[0]).tolist() == [0, 1, 2]
    assert found.inertia_ == pytest.approx(200_000 * 2e-4, rel=0.02)


@pytest.mark.parametrize(
    "job", [lambda pixels: segment(pixels, 2, space="lab").k, lambda pixels: len(quantize(pixels).palette)]
)
def test_every_job_allows_floats_the_same_overshoot(job):
    pixels = np.zeros((4, 4, 3))
    pixels[0] = 1.4
    assert job(pixels) == 2
    pixels[0] = 1.6
    with pytest.raises(DataError, match="0 to 1"):
        job(pixels)
