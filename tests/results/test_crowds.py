"""Objects that only their values can split, and images with no objects."""

import dask.array as da
import numpy as np
import pytest

import pixclust
from pixclust.errors import PixclustWarning


def tissue(n_axes=2, height=130):
    """A glowing block on black, with spots 14 pixels apart: 36 in a plane, or 27 in a volume."""
    side = 14 * (6 if n_axes == 2 else 3)
    gaps = np.indices((side,) * n_axes) % 14 - 6.5
    block = 70 + height * (np.linalg.norm(gaps, axis=0) < (4 if n_axes == 2 else 5))
    return np.pad(np.pad(block, 4, constant_values=70), 10).astype(np.uint8)


def split(image, chosen=1, threshold=35, **options):
    """The objects of the class that holds the whole tissue."""
    centers = [[threshold - 35], [threshold + 35]]
    model = pixclust.segment(np.array([centers], np.uint8), 2, channel_axis=-1).model
    return model.apply(image, **options).objects(chosen, split=True)


@pytest.mark.parametrize("kind", ["plain", "dark", "dask", "volume", "masked"])
def test_a_crowd_is_split_into_its_spots(kind):
    image = tissue(3 if kind == "volume" else 2)
    with pytest.warns(PixclustWarning, match="count is rough"):
        if kind == "dark":
            found = split(255 - image, 0, 220)
        else:
            mask = np.indices(image.shape).sum(axis=0) > 9 if kind == "masked" else None
            found = split(da.from_array(image, 50) if kind == "dask" else image, mask=mask, channel_axis=None)
    assert found.count == (27 if kind == "volume" else 36)
    inside, spots = np.asarray(found.labels) != found.nodata, image == 200
    assert 2 * (inside & spots).sum() / (inside.sum() + spots.sum()) > 0.8


def test_each_frame_is_split_by_its_own_values():
    frames = np.array([tissue(height=0), tissue()])
    with pytest.warns(PixclustWarning, match="count is rough"):
        found = split(pixclust.Image(frames[..., None], frames=True))
    assert np.bincount(found.columns()["frame"]).tolist() == [0, 1, 36]


@pytest.mark.parametrize(("image", "count"), [(tissue(height=35), 1), (np.tile(tissue(), 2), 2)])
def test_things_with_a_pattern_stay_whole_with_a_warning(image, count):
    with pytest.warns(PixclustWarning, match="far too low"):
        assert split(image).count == count


@pytest.mark.parametrize("value", [0, 128, 255])
def test_a_blank_image_has_no_objects(value):
    classes = pixclust.binarize(np.full((30, 30), value, np.uint8))
    assert [classes.objects(label).count for label in (0, 1)] == [0, 0]


def test_a_tile_that_lies_within_a_known_class_is_one_object():
    assert split(np.full((30, 30), 70, np.uint8)).count == 1
