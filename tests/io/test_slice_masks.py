"""A 2-D mask serves every slice of a volume."""

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.errors import DataError

VOLUME = np.random.default_rng(0).integers(0, 200, (6, 6, 6)).astype(np.uint8)
MASK = np.random.default_rng(1).random((6, 6)) > 0.3


def counted(image, mask):
    result = pixclust.segment(image, 2, mask=mask)
    return np.asarray(result.labels) != result.nodata


def test_an_array_a_file_and_a_dask_array(tmp_path, either_size):
    np.save(tmp_path / "mask.npy", MASK)
    series = pixclust.read([pixclust.read(VOLUME, channel_axis=None)] * 2, stack="frames")
    for mask in (MASK, tmp_path / "mask.npy", pytest.importorskip("dask.array").from_array(MASK, 4)):
        assert (counted(pixclust.read(VOLUME, channel_axis=None), mask) == MASK).all()
        assert (counted(series, mask) == MASK).all()


def test_the_slices_of_nifti_lie_along_its_last_axis(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    nibabel.Nifti1Image(VOLUME, np.eye(4)).to_filename(tmp_path / "a.nii")
    PIL.Image.fromarray(MASK.T).save(tmp_path / "mask.png")  # A picture's rows are y.
    for mask in (MASK, tmp_path / "mask.png"):
        assert (counted(tmp_path / "a.nii", mask) == MASK[..., None]).all()


def test_dimensions_are_matched_by_name():
    xarray = pytest.importorskip("xarray")
    image, mask = xarray.DataArray(VOLUME, dims=("y", "z", "x")), xarray.DataArray(MASK.T, dims=("x", "y"))
    assert (counted(image, mask) == MASK[:, None]).all()


def test_another_shape_is_refused():
    with pytest.raises(DataError, match=r"\(6, 5\), but a slice of the image has \(6, 6\)"):
        counted(pixclust.read(VOLUME, channel_axis=None), MASK[:, :5])
