"""The columns of the tables of regions and classes."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy import ndimage
from skimage.measure import regionprops_table

import pixclust

_ANY_AXES = [
    "area",
    "centroid",
    "bbox",
    "equivalent_diameter_area",
    "axis_major_length",
    "axis_minor_length",
    "extent",
]
_PLANE = ["eccentricity", "orientation", "solidity", "feret_diameter_max"]


def blobs(shape, blur, level=0.02, **known):
    rng = np.random.default_rng(0)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), blur) > level
    pixels = (mask[..., None] * 1000 + rng.integers(0, 50, (*shape, 2))).astype(np.uint16)
    return pixclust.Image(pixels, **known)


@pytest.mark.parametrize(
    ("shape", "blur", "spacing", "more"),
    [
        ((90, 110), 2, None, [*_PLANE, "perimeter"]),
        ((40, 40), 0.3, None, [*_PLANE, "perimeter"]),
        ((90, 110), 2, (0.5, 0.5), [*_PLANE, "perimeter"]),
        ((90, 110), 2, (2, 0.5), _PLANE),
        ((20, 30, 40), 2, None, []),
        ((20, 30, 40), 2, (2, 0.5, 0.25), []),
    ],
)
@pytest.mark.parametrize("split", [False, True])
def test_figures_equal_those_of_scikit_image(shape, blur, spacing, more, split):
    image = blobs(shape, blur, 0.02 if more else 0.06, spacing=spacing)
    found = pixclust.segment(image, 2).objects(1, split=split, min_size=1 if more else 30, fill_holes=False)
    ours, names = found.columns(), [*_ANY_AXES, *more, "intensity_mean"]
    theirs = regionprops_table(found.labels + 1, image.data, names, spacing=spacing)
    assert found.count > 3
    for band in range(2):
        theirs[f"mean_{band + 1}"] = theirs.pop(f"intensity_mean-{band}")
    if more:
        # An axis has no direction, and a region with equal axes has no orientation.
        turns = np.sin(ours["orientation"] - theirs.pop("orientation"))
        assert abs(turns[ours["eccentricity"] > 1e-3]).max() < 1e-6
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected, atol=1e-6, err_msg=name)


def test_every_cell_is_one_number_or_text():
    seg = pixclust.segment(blobs((40, 50), 2, band_names=("DAPI", "")), 2)
    for result in (seg, seg.objects(1), pixclust.regions(seg.image)):
        rows = result.table()
        assert {type(cell) for row in rows for cell in row.values()} <= {int, float, bool, str}
        assert list(pd.DataFrame(rows).columns) == list(rows[0])
        assert rows[0]["mean"] == [rows[0]["mean_DAPI"], rows[0]["mean_2"]]


def test_a_row_still_lists_its_center_and_bands():
    seg = pixclust.segment(pixclust.read(blobs((40, 50), 2).data, bands=[2, 1], channel_axis=-1), 2)
    row = pickle.loads(pickle.dumps(seg.table()))[1]
    assert row["center"] == row.get("center") == seg.centers[1].tolist() == [row["center_2"], row["center_1"]]
    assert row["bands"] == (2, 1) and "bands" in row
    assert "area" not in row and row.get("area", 0) == 0
    with pytest.raises(KeyError):
        row["area"]


@pytest.mark.parametrize("wrap", [np.asarray, lambda pixels: da.from_array(pixels, (1, 15, 20, 2))])
@pytest.mark.parametrize("dtype", [np.uint16, np.uint64, np.float32])
def test_means_are_those_of_each_frame(wrap, dtype):
    pixels = blobs((3, 40, 50), 2).data.astype(dtype)
    pixels[1] += 20
    pixels[2] %= 1000
    mask = np.broadcast_to(np.arange(50) > 9, pixels.shape[:-1])
    seg = pixclust.segment(pixclust.Image(wrap(pixels), frames=True), 2, mask=mask)
    *rows, absent = seg.table()
    for row in rows:
        members = np.asarray(seg.labels)[row["frame"] - 1] == row["class"]
        assert row["mean"] == pytest.approx(pixels[row["frame"] - 1][members].mean(axis=0, dtype=float))
    assert absent["pixels"] == 0 and np.isnan(absent["mean"]).all()


def test_an_array_that_was_overwritten_gives_no_means():
    image = blobs((40, 50), 2)
    seg = pixclust.segment(image, 2)
    image.data[:] = 0
    with pytest.warns(pixclust.PixclustWarning, match="no means"):
        assert [("mean" in row, row["pixels"]) for row in seg.table()] == [(False, n) for n in seg.counts]


def test_objects_on_a_map_have_its_coordinates(tmp_path):
    pixels = np.zeros((1, 30, 40), np.uint16)
    pixels[0, 10:20, 4:10] = 900
    grid = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 40, 30, 1, "EPSG:32633", grid, "uint16") as file:
        file.write(pixels)
    [row] = pixclust.segment(tmp_path / "a.tif", 2).objects(1).table()
    assert (row["x"], row["y"], row["area"], row["unit"]) == (500_070, 3_999_850, 6000, "m^2")


@pytest.mark.parametrize("options", [{}, {"flatten": True}, {"document": True}])
def test_a_binarized_color_picture_is_measured_in_color(options):
    picture = np.full((60, 60, 3), 250, np.uint8)
    picture[20:26, 20:40] = (90, 20, 40)
    classes = pixclust.binarize(picture, **options)
    assert classes.table()[0]["mean"] == classes.objects(0).table()[0]["mean"] == [90, 20, 40]
