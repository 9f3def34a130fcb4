import dask.array as da
import numpy as np
import pytest
from shapely import Point, box

import pixclust
from pixclust.image.rasters import Lazy


def points(shape, **classes):
    codes = np.zeros(shape, np.uint8)
    for code, places in enumerate(classes.values(), 1):
        codes[tuple(np.transpose(places))] = code
    return codes


@pytest.fixture
def training(field):
    shapes = [box(2, 10, 6, 14), Point(45, 30), Point(80, 50)]
    return field.shapes(shapes, "train.gpkg", cover=["wood", "crop", "lake"])


@pytest.mark.parametrize("features", ["values", "context", ["values", pixclust.NormalizedDifference(1, 2)]])
def test_a_few_shapes_name_every_pixel_and_save_as_a_model(field, training, tmp_path, features):
    seg = pixclust.segment(field.path, examples=training, features=features)
    assert seg.names == ("crop", "lake", "wood")
    assert np.array_equal(seg.labels[5:], np.array([0, 2, 0, 1])[field.truth[5:]])
    assert (seg.labels[:5] == seg.nodata).all()
    assert np.allclose(seg.centers, [[200, 700, 400], [500, 400, 1100], [900, 300, 500]], atol=3)
    shares = seg.memberships()[5:]
    assert np.allclose(shares.sum(axis=-1), 1) and np.array_equal(shares.argmax(axis=-1), seg.labels[5:])
    seg.model.save(tmp_path / "model.json")
    again = pixclust.load_model(tmp_path / "model.json").apply(field.path)
    assert again.names == seg.names and np.array_equal(again.labels, seg.labels)


def test_a_class_may_have_several_looks():
    image = np.repeat([30, 120, 220], 20) + np.random.default_rng(0).normal(0, 4, (40, 60))
    codes = points(image.shape, ends=[(5, 5), (5, 55)], middle=[(5, 30)])
    assert np.array_equal(
        pixclust.segment(image, examples=codes).labels, np.tile(np.repeat([0, 1, 0], 20), (40, 1))
    )


def test_unmarked_pixels_move_a_border_into_the_gap_between_classes():
    values = np.concatenate([np.linspace(0, 53, 3000), np.linspace(60, 100, 3000)]).reshape(60, 100)
    codes = points(values.shape, low=[(0, 0)], high=[(59, 99)])
    # The nearest example would give all the values above 50 to the high class, 6% of the low one.
    assert (pixclust.segment(values, examples=codes).labels != (values > 55)).mean() < 0.005


@pytest.mark.parametrize("n_bands", [1, 3, 40])
def test_windows_and_dask_give_the_labels_of_the_array(n_bands, monkeypatch):
    random = np.random.default_rng(1)
    truth = random.integers(1, 4, (9, 9)).repeat(12, 0).repeat(12, 1)
    image = 1e7 + 3.0 * truth[..., None] + random.normal(0, 1, (*truth.shape, n_bands))
    whole = pixclust.segment(pixclust.Image(image), examples=truth, smooth=1)
    monkeypatch.setattr("pixclust.image.scene.BLOCK_BYTES", 9000)
    for data in (
        Lazy(image.shape, image.dtype, (20, 30), image.__getitem__),
        da.from_array(image, (50, 41, -1)),
    ):
        labels = pixclust.segment(pixclust.Image(data), examples=truth, smooth=1).labels
        assert np.array_equal(np.asarray(labels), whole.labels)
    assert (whole.labels + 1 == truth).mean() > 0.9


def test_the_images_of_a_list_may_each_mark_other_classes():
    images = [np.repeat(np.uint8([10, 90, 200]), 4)[None].repeat(5, 0)] * 3
    first, second = np.zeros((2, 5, 12), int)
    first[0, 0], second[0, 5], second[0, 11] = 20, 3, 100
    results = pixclust.segment(images, examples=[first, None, second], method="fcm")
    assert results[1].names == ("3", "20", "100") and results[1].labels[0, ::4].tolist() == [1, 0, 2]


def test_scoring_on_the_examples_says_so(field, training):
    seg = pixclust.segment(field.path, examples=training)
    with pytest.warns(pixclust.PixclustWarning, match="18 of the 18 scored pixels were examples"):
        assert seg.score(training).seen == 18
    assert seg.score(field.shapes([box(40, 40, 50, 50)], cover=["crop"])).accuracy == 1


@pytest.mark.parametrize(
    ("shapes", "names", "message"),
    [
        ([Point(5, 20), Point(50, 20)], "aa", "only the class 'a'"),
        ([Point(5, 20), Point(50, 2)], "ab", "'b' lie only on pixels that are masked"),
        ([Point(5, 20), Point(500, 2)], "ab", "'b' miss the image"),
        ([Point(-5, 20), Point(500, 2)], "ab", "No shape"),
    ],
)
def test_examples_that_cannot_teach_get_one_line(field, shapes, names, message):
    with pytest.raises(pixclust.PixclustError, match=message):
        pixclust.segment(field.path, examples=field.shapes(shapes, cover=list(names)))


def test_another_number_of_classes_is_refused(field, training):
    with pytest.raises(pixclust.PixclustError, match="name 3 classes"):
        pixclust.segment(field.path, 5, examples=training)
