import dask.array as da
import numpy as np
import pytest

import pixclust
from pixclust import Auto, GMeans, RoughSet, XMeans, segment
from pixclust.errors import DataError, OptionError

RULES = [Auto, XMeans, GMeans, RoughSet]


@pytest.fixture(scope="module")
def patches():
    truth = np.arange(4).repeat(30)[None].repeat(90, axis=0)
    colors = np.array([[60, 10, 10], [20, 100, 30], [140, 140, 250], [250, 240, 120]])
    return truth, (colors[truth] + np.random.default_rng(0).integers(-3, 4, (90, 120, 3))).astype(np.uint8)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("method", [None, "kmeans", "gmm", "fcm", pixclust.KMeans("k-means++", n_init=3)])
@pytest.mark.parametrize("exact", [False, True])
def test_every_rule_works_with_every_method(rule, method, exact, patches):
    truth, pixels = patches
    result = segment(pixels, rule(), method=method, exact=exact)
    np.testing.assert_array_equal(result.labels, truth)
    assert result.model.method == (method if isinstance(method, str) else "kmeans")
    choice = result.choice
    assert (choice.rule, choice.k, choice.at_limit) == (rule.name, 4, False)
    assert choice.reason.startswith("4 classes: ") and choice.measure and 4 in choice.scores


@pytest.mark.parametrize("rule", RULES)
def test_limits_hold_and_are_reported(rule, patches):
    capped, met, raised = (
        segment(patches[1], rule(**limit)) for limit in ({"k_max": 3}, {"k_max": 4}, {"k_min": 7})
    )
    assert (capped.k, capped.choice.at_limit) == (3, True) and "k_max=3" in capped.choice.reason
    assert (met.k, met.choice.at_limit) == (4, False)
    assert raised.k == 7 and "k_min=7" in raised.choice.reason and raised.shares.all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1, 3), (200, 300, 3)])
def test_a_flat_image_is_one_class_whatever_k_min(rule, shape):
    for k_min in (1, 3):
        result = segment(np.full(shape, 77, np.uint8), rule(k_min=k_min))
        assert result.k == result.choice.k == 1 and (result.centers == 77).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("shape", [(64, 64), (400, 400), (100, 100, 3)])
def test_noise_is_one_class(rule, shape):
    random = np.random.default_rng(0)
    noises = [random.normal(128, 12, shape).astype(np.uint8), random.integers(0, 256, shape, np.uint8)]
    assert [segment(noise, rule()).k for noise in [*noises, random.random(shape, np.float32)]] == [1, 1, 1]


@pytest.mark.parametrize("rule", RULES)
def test_threads_and_chunks_change_nothing(rule, photo):
    plain = segment(photo, rule(), threads=1)
    for other in (segment(photo, rule(), threads=7), segment(da.from_array(photo, (170, 230, 3)), rule())):
        assert other.choice == plain.choice
        np.testing.assert_array_equal(other.labels, plain.labels)


def test_a_saved_model_gives_the_same_labels(photo, tmp_path):
    result = segment(photo)
    result.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        pixclust.load_model(tmp_path / "model.json").apply(photo).labels, result.labels
    )


@pytest.mark.parametrize("rule", [Auto, XMeans, GMeans])
def test_wild_and_missing_values_do_not_hide_the_classes(rule, patches):
    truth, pixels = patches[0], np.float32([10, 30, 70, 100])[patches[0]]
    pixels[5, 5], pixels[6, 6] = 1e30, np.nan
    labels = segment(pixels, rule()).labels
    np.testing.assert_array_equal(labels[10:], truth[10:])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Auto(k_min=5, k_max=2), "k_min=5 contradicts k_max=2"),
        (lambda: Auto(k_min=0), "k_min"),
        (lambda: Auto(k_max=2.5), "k_max"),
        (lambda: XMeans(criterion="mdl"), "criterion"),
        (lambda: XMeans(covariance="diag"), "covariance"),
        (lambda: XMeans(floor=-1), "floor"),
        (lambda: GMeans(effective_n=0), "effective_n"),
        (lambda: GMeans(alpha=0), "alpha"),
        (lambda: RoughSet(spacing=0), "spacing"),
        (lambda: segment(np.eye(4), "xmean"), "Did you mean 'xmeans'"),
        (lambda: segment(np.eye(4), "xmeans", method="meanshift"), "meanshift"),
    ],
)
def test_wrong_options_are_named(make, words):
    with pytest.raises(OptionError, match=words):
        make()


@pytest.mark.parametrize("rule", RULES)
def test_a_mask_that_keeps_nothing(rule):
    with pytest.raises(DataError, match="nothing to cluster"):
        segment(np.eye(4), rule(), mask=np.zeros((4, 4), bool))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("method", [None, "gmm"])
def test_k_min_finds_a_color_that_the_sample_missed(rule, method):
    pixels = np.zeros((2000, 2000, 3), np.uint8)
    pixels[1000:], pixels[5, 5] = 200, (255, 0, 0)
    result = segment(pixels, rule(k_min=3), method=method)
    assert result.choice.k == 3
    assert result.counts.tolist() == [1_999_999, 1, 2_000_000]
