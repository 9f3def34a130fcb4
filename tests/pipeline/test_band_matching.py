"""A model, or a list that shares one, takes bands by name and values by their meaning."""

import json
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

from pixclust import Ignore, PixclustError, PixclustWarning, load_model, segment
from pixclust.image.image import Calibration, Image
from pixclust.image.rasters import Lazy

STORED = Path(__file__).parent / "models"
TRUTH = np.repeat([0, 1, 2], 20)[:, None] * np.ones(50, int)
CENTERS = np.array([[300, 900, 200], [700, 400, 2500], [2600, 1800, 900]])
COUNTS = (CENTERS[TRUTH] + np.random.default_rng(0).integers(-30, 31, (60, 50, 3))).astype(np.uint16)
NAMES = ("B2", "B4", "B8")


def scene(pixels=COUNTS, names=NAMES, scale=1e-4, offset=0.0, **fields):
    tags = scale and (Calibration(scale, offset),) * pixels.shape[-1]
    return Image(pixels, band_names=names, calibration=tags, **fields)


def shifted(**fields):
    return scene(COUNTS[..., [2, 0, 1]] * 2 + 1000, ("b08", "B2", "B4"), 5e-5, -0.05, **fields)


@pytest.fixture(scope="module")
def model():
    return segment(scene(), 3).model


@pytest.mark.parametrize("space", ["raw", "standard", "chroma"])
@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_another_order_and_scale_give_the_same_classes_in_their_own_units(method, space, tmp_path):
    first = segment(scene(), 3, method=method, space=space)
    first.model.save(tmp_path / "model.json")
    second = load_model(tmp_path / "model.json").apply(shifted())
    assert np.array_equal(second.labels, TRUTH)
    np.testing.assert_allclose(second.centers, first.centers[:, [2, 0, 1]] * 2 + 1000)
    assert abs(second.render().astype(int) - shifted().data).max() < 70
    np.testing.assert_allclose(second.memberships(), first.memberships(), atol=1e-4)
    second.model.save(tmp_path / "again.json")
    assert np.array_equal(load_model(tmp_path / "again.json").apply(scene()).labels, TRUTH)


@pytest.mark.parametrize(
    "image",
    [
        scene(np.dstack([COUNTS[..., :1] + 9, COUNTS[..., ::-1]]), ("B1", "B8", "B4", "B2")),
        scene(np.dstack([COUNTS, COUNTS[..., :1]]), (*NAMES, "B9")),
        scene(names=None),
        scene(names=("B2", "", "B8")),
        scene(names=("Band 1", "Band 2", "Band 3")),
        scene(COUNTS * np.float32(1e-4), scale=None),
        scene(COUNTS.astype(np.float32), scale=None),
        COUNTS,
        replace(shifted(), data=da.from_array(shifted().data, (25, 20, 1))),
        replace(shifted(), data=Lazy(COUNTS.shape, COUNTS.dtype, (16, 16), shifted().data.__getitem__)),
    ],
)
def test_every_way_of_storing_the_scene_gets_its_classes(model, image):
    assert np.array_equal(np.asarray(model.apply(image).labels), TRUTH)


def test_a_model_of_reflectance_labels_tagged_integers():
    model = segment(scene(COUNTS * np.float32(1e-4), scale=None), 3).model
    assert np.array_equal(model.apply(shifted()).labels, TRUTH)


def test_bands_of_one_name_keep_their_order():
    model = segment(scene(names=("x", "B4", "x")), 3).model
    assert np.array_equal(model.apply(scene(COUNTS[..., [1, 0, 2]], ("B4", "x", "x"))).labels, TRUTH)


def test_an_absent_band_is_named_and_unrelated_names_are_mentioned(model):
    with pytest.raises(PixclustError, match="no band named 'B8'"):
        model.apply(scene(names=("B2", "B4", "B11")))
    with pytest.warns(PixclustWarning, match="in that order"):
        assert np.array_equal(model.apply(scene(names=("blue", "red", "nir"))).labels, TRUTH)


def test_nodata_and_ignored_values_follow_the_scale():
    model = segment(scene(), 3, ignore=0).model
    other = shifted(nodata=(7.0,) * 3)
    other.data[0], other.data[1], other.data[2] = 0, 1000, 7
    expected = np.where(np.arange(60)[:, None] < 3, 255, TRUTH)
    assert np.array_equal(model.apply(other).labels, expected)
    assert np.array_equal(segment([scene(), other], 3, ignore=0)[1].labels, expected)
    ignoring = replace(model, ignore=Ignore(tuple(CENTERS[1]), 30))
    assert np.array_equal(ignoring.apply(shifted()).labels, np.where(TRUTH == 1, 255, TRUTH))


@pytest.mark.parametrize("k", [3, "auto"])
def test_a_list_shares_classes_and_each_result_has_its_own_units(k):
    lazy = replace(shifted(), data=da.from_array(shifted().data, (25, 20, 3)))
    results = segment([scene(), shifted(), scene(COUNTS * np.float32(1e-4), scale=None), lazy], k)
    assert all(np.array_equal(np.asarray(each.labels), TRUTH) for each in results)
    expected = [CENTERS, CENTERS[:, [2, 0, 1]] * 2 + 1000, CENTERS * 1e-4]
    for result, centers in zip(results, expected, strict=False):
        np.testing.assert_allclose(result.centers, centers, rtol=0.01)
    assert results[1].render().dtype == np.uint16
    assert np.array_equal(results[1].model.apply(scene()).labels, TRUTH)


def test_files_of_version_2_still_open():
    model = load_model(STORED / "named-v2.json")
    assert model.band_names == ("b08", "B2", "B4") and not model.ignore.collar
    assert np.array_equal(model.apply(scene()).labels, TRUTH)


def test_version_1_takes_values_as_stored_also_after_it_is_saved_again(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 1}))
    load_model(path).save(path)
    assert json.loads(path.read_text())["version"] == 1
    assert np.array_equal(load_model(path).apply(shifted()).labels, model.apply(shifted().data).labels)
