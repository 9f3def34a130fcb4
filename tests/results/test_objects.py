"""`Segmentation.objects`."""

import csv

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

import pixclust
from pixclust.errors import DataError, OptionError
from pixclust.spatial.objects.distances import distances


def balls(shape, centers, radius, spacing=1):
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.any([np.linalg.norm(places - center, axis=-1) <= radius for center in centers], axis=0)


def classes(mask, **known):
    return pixclust.segment(pixclust.Image(mask[..., None] * np.uint16(900), **known), 2)


@pytest.mark.parametrize("spacing", [(1, 1), (2.5, 1), (1, 1, 1), (3, 1, 1.2)])
@pytest.mark.parametrize("share", [0.6, 0.995])
def test_distances_are_exact(spacing, share):
    inside = np.random.default_rng(0).random((9, 31, 40)[-len(spacing) :]) < share
    expected = ndimage.distance_transform_edt(inside, spacing)
    np.testing.assert_allclose(distances(inside, spacing), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(60, 70), (12, 20, 25)])
@pytest.mark.parametrize("fill_holes", [False, True])
def test_objects_are_the_connected_pieces(shape, fill_holes):
    mask = np.random.default_rng(1).random(shape) < 0.55
    expected, count = ndimage.label(ndimage.binary_fill_holes(mask) if fill_holes else mask)
    found = classes(mask).objects(1, min_size=0, fill_holes=fill_holes)
    assert isinstance(found, pixclust.Regions) and found.count == count
    np.testing.assert_array_equal(found.labels + 1, expected)


@pytest.mark.parametrize("radius", [6, 15, 60])
def test_touching_disks_are_split_at_their_neck(radius):
    centers = np.array([(1.5, 1.5), (2.4, 3)]) * radius
    mask = balls((4 * radius, 5 * radius), centers, radius)
    assert classes(mask).objects(1).count == 1
    found = classes(mask).objects(1, split=True)
    np.testing.assert_array_equal(found.labels != found.nodata, mask)
    np.testing.assert_allclose(
        [(row["centroid-0"], row["centroid-1"]) for row in found.table()], centers, atol=radius / 15
    )


@pytest.mark.parametrize("angle", range(0, 180, 13))
def test_an_ellipse_or_a_rod_stays_whole(angle):
    y, x = np.indices((120, 120)) - 59.7
    turn = np.radians(angle)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    for mask in (np.hypot(along / 45, across / 14) < 1, (abs(along) < 50) & (abs(across) < 6)):
        assert classes(mask).objects(1, split=True).sizes.tolist() == [mask.sum()]


def test_a_gap_between_objects_is_no_hole_but_a_hole_in_one_is():
    three = balls((90, 150), [(25, 25), (25, 63), (58, 44)], 20)
    whole, hole = balls(three.shape, [(45, 120)], 20), balls(three.shape, [(45, 116)], 7)
    found = classes(three | whole & ~hole).objects(1, split=True)
    assert found.count == 4
    np.testing.assert_array_equal(found.labels != found.nodata, three | whole)


def test_a_mottled_disk_stays_whole():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 80)), 1.5)
    disk = balls((80, 80), [(40, 40)], 32)
    mottled = disk & ~(balls((80, 80), [(40, 40)], 29) & (noise > 0.05))
    assert classes(mottled).objects(1, split=True).sizes.tolist() == [disk.sum()]


@pytest.mark.parametrize("second", [(16, 20, 38), (38, 20, 16)])
def test_splitting_follows_the_spacing(second):
    spacing = (3, 1, 1)
    mask = balls((19, 40, 56), [(16, 20, 16), second], 13, np.array(spacing))
    found = classes(mask, spacing=spacing, unit="um").objects(1, split=True)
    assert [row["area"] for row in found.table()] == pytest.approx([4 / 3 * np.pi * 13**3] * 2, rel=0.06)


@pytest.mark.parametrize("radius", [3, 8, 30])
def test_specks_are_dropped_by_the_size_of_the_objects(radius):
    mask = balls((200, 400), [(40, 40 + 80 * n) for n in range(4)], radius)
    mask[90:130:4, ::4] = radius > 3
    mask[80, 5] = True
    assert classes(mask).objects(1).count == 4
    assert classes(mask).objects(1, min_size=1).count == ndimage.label(mask)[1]


def test_one_huge_object_does_not_make_specks_of_the_others():
    mask = balls((300, 400), [(15, 20 + 25 * n) for n in range(12)], 6)
    mask[60:] = True
    assert [row["on_edge"] for row in classes(mask).objects(1).table()] == [False] * 12 + [True]


def test_pixels_left_out_stay_out_and_split_nothing():
    image = balls((50, 50), [(25, 25)], 15) * 100.0
    image[25, 20] = image[25, 30] = np.nan
    found = pixclust.segment(image, 2).objects(1, split=True)
    assert found.sizes.tolist() == [(image == 100).sum()] and found.means.tolist() == [[100]]


def test_each_frame_has_its_own_objects():
    disk = balls((40, 40), [(20, 20)], 9)
    found = classes(
        np.stack([disk, disk, disk & False, balls((40, 40), [(30, 20)], 9)]), frames=True
    ).objects(1, split=True)
    rows = [(row["frame"], row["region"], row["on_edge"], row["centroid-0"]) for row in found.table()]
    assert rows == [(1, 0, False, 20), (2, 1, False, 20), (4, 2, True, 30)]


def test_classes_by_number_or_name():
    image = np.zeros((30, 60), np.uint8)
    image[5:25, 5:15], image[5:25, 15:25], image[5:25, 40:50] = 100, 200, 200
    seg = pixclust.segment(image, 3)
    named = seg.merge({"ground": 0, "dim": 1, "bright": 2})
    assert named.objects("bright").sizes.tolist() == seg.objects(np.int64(2)).sizes.tolist() == [200, 200]
    assert named.objects(["dim", 2]).sizes.tolist() == [400, 200]
    for result, wrong, message in [
        (seg, 3, "0 to 2"),
        (seg, "dim", "no names"),
        (seg, [], "at least one"),
        (named, "brigt", "'bright'"),
    ]:
        with pytest.raises(OptionError, match=message):
            result.objects(wrong)
    image[:] = 0
    with pytest.raises(DataError, match="have changed"):
        seg.objects(2)


@pytest.mark.parametrize("picture", [False, True])
def test_none_found_is_an_empty_result(tmp_path, picture):
    found = classes(balls((30, 30), [(15, 15)], 5), picture=picture).objects(1, split=True, min_size=1000)
    assert found.count == 0 and found.table() == [] and (found.labels == found.nodata).all()
    assert "0 objects" in repr(found) and "0 objects" in found._repr_html_()
    assert found.render().shape == (30, 30) and found.render("outline").shape == (30, 30, 3)
    for name in ("a.png", "a.tif", "a.npy", "a.gif"):
        found.save(tmp_path / name)
    found.save(tmp_path / "b.png", render=True)
    pixclust.save_table(tmp_path / "a.csv", found)
    [header] = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert {"input", "area", "solidity", "mean_1"} < set(header)


def test_a_class_that_covers_everything_is_one_object():
    seg = classes(balls((20, 20), [(10, 10)], 4))
    assert seg.objects([0, 1], split=True).sizes.tolist() == [400]


def test_dask_and_xarray_give_the_same_objects():
    image = balls((60, 80), [(20, 20), (30, 38), (45, 65)], 12) * np.uint8(200)
    expected = pixclust.binarize(image).objects(1, split=True)
    lazy = pixclust.binarize(da.from_array(image, 25)).objects(1, split=True)
    assert lazy.table() == expected.table() and expected.count == 3
    labels = pixclust.binarize(xr.DataArray(image, dims=("y", "x"))).objects(1, split=True).labels
    assert labels.dims == ("y", "x") and (labels.values == expected.labels).all()


@pytest.mark.parametrize("radius", [8, 20])
def test_closely_packed_disks_are_counted(radius):
    centers = np.array(
        [(1.7 * row + 1.5, 1.96 * (n + row % 2 / 2) + 1.5) for row in range(4) for n in range(5)]
    )
    mask = balls((9 * radius, 12 * radius), centers * radius * 0.96, radius)
    assert classes(mask).objects(1, split=True).count == 20
