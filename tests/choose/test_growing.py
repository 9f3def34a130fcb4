import math

import numpy as np
import pytest
from scipy import stats

from pixclust import GMeans, XMeans, segment
from pixclust.choose.gmeans import anderson_darling
from pixclust.choose.growing import Cluster
from pixclust.summary.points import Points

PUBLISHED = {"effective_n": None, "floor": 0}


def points_of(rows, weights=None):
    return Points(np.float32(rows), np.ones(len(rows)) if weights is None else np.array(weights, float))


def clouds(centers, size=300, scale=1):
    random = np.random.default_rng(0)
    return np.concatenate([center + random.normal(size=(size, len(center))) * scale for center in centers])


@pytest.mark.parametrize(
    "rule",
    [XMeans(**PUBLISHED), XMeans(**PUBLISHED, criterion="aic", covariance="full"), GMeans(**PUBLISHED)],
)
@pytest.mark.parametrize("k", [1, 2, 5])
def test_the_published_forms_count_separate_clouds(rule, k):
    centers = np.array([[0, 0], [20, 5], [90, 0], [100, 25], [300, 40]])[:k]
    outcome, choice = rule.on_points(points_of(clouds(centers)), 0)
    assert choice.k == k
    found = outcome.fit.centers
    np.testing.assert_allclose(found[found[:, 0].argsort()], centers, atol=0.3)


def test_x_means_looks_past_a_first_split_that_gains_nothing():
    points = points_of(clouds([[x, y] for x in range(0, 80, 20) for y in range(0, 80, 20)], 30))
    assert XMeans(**PUBLISHED).on_points(points)[1].k == 1
    assert XMeans(floor=0).on_points(points)[1].k == 16
    assert XMeans(floor=0).on_points(points_of(clouds([[0, 0]], 480)))[1].k == 1


def test_full_covariance_leaves_a_long_cluster_whole():
    points = points_of(clouds([[0, 0, 0]], 2000, [20, 1, 1]))
    assert XMeans(**PUBLISHED, covariance="full").on_points(points)[1].k == 1
    assert XMeans(**PUBLISHED).on_points(points)[1].k > 3


@pytest.mark.parametrize("criterion", ["bic", "aic"])
@pytest.mark.parametrize("covariance", ["spherical", "full"])
def test_the_criterion_is_the_textbook_one(criterion, covariance):
    parts = [np.float32(clouds([[0, 0, 0]], 50, [3, 1, 2])), np.float32(clouds([[9, 9, 9]], 150))]
    likelihood = 0
    for rows in parts:
        spread = np.cov(rows.T, bias=True) if covariance == "full" else rows.var(axis=0).mean()
        densities = stats.multivariate_normal(rows.mean(axis=0), spread).logpdf(rows)
        likelihood += (densities + math.log(len(rows) / 200)).sum()
    parameters = 2 * (3 + (6 if covariance == "full" else 1)) + 1
    expected = -2 * likelihood + parameters * (math.log(200) if criterion == "bic" else 2)
    rule = XMeans(criterion=criterion, covariance=covariance)
    assert rule.score([Cluster(points_of(rows), rows[0]) for rows in parts], 0) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anderson_darling_is_scipys_on_repeated_values():
    random = np.random.default_rng(0)
    values, counts = random.gamma(3, size=80), random.integers(1, 5, 80)
    n = counts.sum()
    expected = stats.anderson(values.repeat(counts)).statistic * (1 + 4 / n - 25 / n**2)
    assert anderson_darling(values, counts.astype(float)) == pytest.approx(expected)


def test_the_critical_value_rises_as_alpha_falls():
    thresholds = [GMeans(alpha=alpha).threshold for alpha in (0.05, 0.001, 0.0001, 1e-8)]
    assert thresholds == sorted(set(thresholds))
    assert thresholds[::2] == pytest.approx([0.752, 1.8692])


@pytest.mark.parametrize("rule", [XMeans(**PUBLISHED), GMeans(**PUBLISHED)])
def test_weights_act_as_repeats(rule):
    rows = clouds([[0, 0], [30, 0], [90, 20]], 60)
    weighted, repeated = points_of(rows, np.full(len(rows), 2)), points_of(rows.repeat(2, axis=0))
    assert rule.on_points(weighted)[1].scores == pytest.approx(rule.on_points(repeated)[1].scores, rel=1e-4)


@pytest.mark.parametrize("rule", [XMeans, GMeans])
def test_only_the_published_form_shatters_a_photo(rule, photo):
    assert 2 <= segment(photo, rule()).k <= 14
    assert segment(photo[::2, ::2], rule(**PUBLISHED, k_max=40)).choice.at_limit


@pytest.mark.parametrize("rule", [XMeans, GMeans])
def test_the_floor_is_in_the_working_space(rule):
    pixels = np.float32([1000, 3000]).repeat(50)[None].repeat(60, axis=0)
    assert [segment(pixels, rule(floor=floor)).k for floor in (100, 2000)] == [2, 1]
