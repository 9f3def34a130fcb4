import numpy as np
import PIL.Image
import pytest
import tifffile

import pixclust
from pixclust.errors import FileError

PIXELS = np.random.default_rng(0).integers(1, 256, (60, 70), dtype=np.uint8)


def save(path, pixels):
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, pixels)
    elif path.suffix == ".nii":
        pytest.importorskip("nibabel").Nifti1Image(pixels, np.eye(4)).to_filename(path)
    elif path.suffix == ".img":
        pytest.importorskip("rasterio")
        pixels.tofile(path)
        header = "ENVI\nlines = {}\nsamples = {}\nbands = 1\ndata type = 1\n"
        path.with_suffix(".hdr").write_text(header.format(*pixels.shape))
    else:
        PIL.Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".img", ".nii"])
def test_a_rewritten_file_gives_its_old_pixels_or_an_error(tmp_path, suffix, either_size):
    image = pixclust.read(path := save(tmp_path / f"a{suffix}", PIXELS))
    np.testing.assert_array_equal(image, PIXELS)
    save(path, PIXELS[:2, :2])
    if either_size and suffix != ".nii":
        with pytest.raises(FileError, match="has changed"):
            np.asarray(image)
    else:
        np.testing.assert_array_equal(image, PIXELS)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif", ".bmp", ".tga", ".npy", ".tif", ".img", ".nii"])
def test_the_longest_name_is_read(tmp_path, suffix):
    expected = pixclust.read(save(tmp_path / f"a{suffix}", PIXELS))
    path = save(tmp_path / f"{'x' * 251}{suffix}", PIXELS)
    np.testing.assert_array_equal(pixclust.read(path), expected)
    np.testing.assert_array_equal(pixclust.read(tmp_path, stack="z"), [expected] * 2)
