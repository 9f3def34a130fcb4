import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linear_sum_assignment
from shapely import box
from sklearn import metrics

import pixclust
from pixclust.results.accuracy.assignment import best_matching

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(0, 4, (50, 70))
GRAY = np.uint8([0, 200, 20, 110])[np.where(RANDOM.random(TRUTH.shape) < 0.7, TRUTH, 0).clip(1)]


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 9)))
def test_the_matching_is_the_best(gains):
    columns = best_matching(gains)
    rows = np.flatnonzero(columns >= 0)
    assert len(set(columns[rows])) == len(rows) == min(gains.shape)
    assert gains[rows, columns[rows]].sum() == gains[linear_sum_assignment(gains, maximize=True)].sum()


@pytest.mark.parametrize("image", [GRAY, da.from_array(GRAY, 23)])
def test_figures_equal_those_of_scikit_learn(image):
    seg = pixclust.segment(image, 3)
    score, true = seg.score(TRUTH), TRUTH[TRUTH > 0]
    found = np.array([2, 3, 1])[np.asarray(seg.labels)[TRUTH > 0]]
    assert score.classes == (2, 0, 1)
    assert np.array_equal(score.confusion, metrics.confusion_matrix(true, found))
    assert score.accuracy == pytest.approx(metrics.accuracy_score(true, found))
    assert score.kappa == pytest.approx(metrics.cohen_kappa_score(true, found))
    expected = metrics.precision_recall_fscore_support(true, found)[:3]
    assert np.allclose([score.precision, score.recall, score.dice], expected)
    assert pd.DataFrame(score.table())["as 2"].tolist() == score.confusion[:, 1].tolist()


def test_classes_without_a_match_count_as_errors():
    few, many = pixclust.segment(GRAY, 2).score(TRUTH), pixclust.segment(GRAY, 3).score(np.minimum(TRUTH, 2))
    assert few.confusion.shape == (3, 3) and few.classes.count(None) == 1 and few.dice.min() == 0
    assert many.confusion.shape == (2, 3) and many.confusion.sum() == np.count_nonzero(TRUTH)


def test_named_classes_go_by_name_and_nodata_is_not_scored(field):
    seg = pixclust.segment(field.path, 3)
    left, middle, right = (int(seg.labels[30, column]) for column in (0, 45, 80))
    path = field.shapes([box(0, 0, 10, 10), box(40, 10, 50, 20)], cover=["wood", "crop"])
    swapped = seg.merge({"crop": left, "wood": middle, "lake": right}).score(path)
    assert swapped.confusion.tolist() == [[0, 100, 0], [50, 0, 0]] and swapped.left_out == 50
    assert swapped.columns == ("crop", "wood", "lake") and seg.score(path).accuracy == 1
    ax = pixclust.plot.confusion(swapped).axes[0]
    assert sorted(text.get_text() for text in ax.texts) == ["100", "50"]
    with pytest.raises(pixclust.PixclustError, match="only on pixels that were left out"):
        seg.score(field.shapes([box(0, 0, 10, 4)], "edge.gpkg", cover=["wood"]))


def test_changes_count_each_pair_of_classes():
    before = np.repeat(np.uint8([10, 200]), 50).reshape(10, 10)
    after, mask = np.roll(before, -2, axis=0), np.arange(100).reshape(10, 10) >= 10
    first, second = pixclust.segment([pixclust.read(before, spacing=(2, 2)), after], 2, mask=[None, mask])
    rows = [(row["from"], row["to"], row["pixels"], row["area"]) for row in first.changes(second)]
    assert rows == [(0, 0, 20, 80), (0, 1, 20, 80), (1, 0, 20, 80), (1, 1, 30, 120)]
    with pytest.raises(pixclust.PixclustError, match="different fits"):
        first.changes(pixclust.segment(after // 2, 2))


@pytest.mark.parametrize(
    "stored", [np.asarray, da.from_array, lambda mask: np.dstack([mask * np.uint8(255)] * 3)]
)
def test_the_background_of_a_mask_is_scored_too(stored):
    result, mask = pixclust.binarize(GRAY), TRUTH == 3
    score = result.score(stored(mask))
    assert score.confusion.sum() == mask.size
    found = result.labels == score.classes[1]
    assert score.dice[1] == pytest.approx(metrics.f1_score(mask.ravel(), found.ravel()))
    assert score.precision[1] < 1


def test_the_truth_may_mark_just_one_of_the_named_classes():
    named = pixclust.segment(GRAY, 3).merge({"1": 0, "2": 1, "3": 2})
    assert named.score(3 * (TRUTH == 3)).confusion.sum() == np.count_nonzero(TRUTH == 3)
