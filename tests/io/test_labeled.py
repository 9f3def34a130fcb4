import numpy as np
import pytest

from pixclust.errors import DataError
from pixclust.io.dataarrays import labels_like
from pixclust.io.masks import read_mask
from pixclust.io.reading import as_image, read
from pixclust.io.writing import write_labels

xarray = pytest.importorskip("xarray")


@pytest.mark.parametrize("chunks", [None, {"band": 1, "x": 4}])
def test_a_sliced_scene_keeps_its_coordinates_and_crs(tmp_path, chunks):
    pytest.importorskip("rioxarray")
    pytest.importorskip("dask")
    coords = {"band": range(5), "y": 95.0 - 10 * np.arange(8), "x": 5.0 + 10 * np.arange(9)}
    scene = xarray.DataArray(np.arange(360, dtype=np.uint16).reshape(5, 8, 9), coords)
    scene = scene.rio.write_crs(32633).rio.write_transform().rio.write_nodata(0)[:, 2:, 1::2]
    image = as_image(scene.chunk(chunks) if chunks else scene)
    assert (
        image.nodata == (0,) * 5 and image.spacing == (10, 20) and hasattr(image.data, "dask") == bool(chunks)
    )
    np.testing.assert_array_equal(image, scene.transpose("y", "x", "band"))

    labels = (image.data[..., 0] % 2).astype(np.uint8)
    result = labels_like(labels, image, 255)
    assert result.dims == ("y", "x") and result.x.equals(scene.x) and bool(result.chunks) == bool(chunks)
    assert result.rio.crs == scene.rio.crs and result.rio.nodata == 255

    write_labels(tmp_path / "a.tif", labels, like=image, colors=np.zeros((2, 3), np.uint8), nodata=None)
    assert read(tmp_path / "a.tif").place.transform == scene.rio.transform(recalc=True)


def test_dimension_names_say_what_the_axes_are():
    values = np.zeros((6, 7, 3))
    assert as_image(xarray.DataArray(values, dims=("z", "y", "x"))).shape == (6, 7, 3)
    assert as_image(xarray.DataArray(values, dims=("a", "b", "e")), "a").shape == (7, 3)
    series = as_image(xarray.DataArray(values, dims=("y", "x", "time")))
    assert series.frames and labels_like(np.zeros(series.shape, np.uint8), series, None).dims == (
        "time",
        "y",
        "x",
    )


def test_other_images_give_their_labels_as_they_are():
    labels = np.zeros((2, 2), np.uint8)
    assert labels_like(labels, as_image(labels), 255) is labels


@pytest.fixture
def square():
    return xarray.DataArray(np.arange(9).reshape(3, 3), {"y": [0.1, 0.2, 0.3], "x": ["a", "b", "c"]})


def test_a_mask_is_matched_by_dimension_and_coordinate(square):
    image, mask = as_image(square), square > 1
    for same in (mask.T, mask.expand_dims("band", -1).T, mask.assign_coords(y=mask.y.astype("f4"))):
        np.testing.assert_array_equal(read_mask(same, image), mask)
    series = as_image(square.expand_dims(time=2))
    np.testing.assert_array_equal(read_mask(mask.T, series), [mask, mask])
    for other in (mask[::-1], mask[:, ::-1], mask.assign_coords(y=mask.y + 0.1)):
        with pytest.raises(DataError, match=r"different [xy] coordinates"):
            read_mask(other, image)


@pytest.mark.parametrize("stack", ["bands", "z", "frames"])
def test_stacked_arrays_must_line_up(square, stack):
    image = read([square, square + 1], stack=stack)
    assert labels_like(np.zeros(image.shape, np.uint8), image, None).shape == image.shape
    for other in (square.T, square[::-1]):
        with pytest.raises(DataError, match=r"Transpose|coordinates"):
            read([square, other], stack=stack)


def test_one_date_of_a_series_keeps_its_coordinates(square):
    image = read(square.expand_dims(time=[5, 6]), page=2)
    assert labels_like(np.zeros((3, 3), np.uint8), image, None).y.equals(square.y)
