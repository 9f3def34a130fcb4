import numpy as np
import pytest

from pixclust.errors import DataError, FileError, PixclustWarning
from pixclust.image.masks import read_mask
from pixclust.image.places import pixel_area
from pixclust.image.reading import read
from pixclust.image.writing import write_bands, write_labels

nibabel = pytest.importorskip("nibabel")

AFFINE = np.array([[0, -1, 0, 90], [0.5, 0, 0, -20], [0, 0, 3, 7], [0, 0, 0, 1]])
VOXELS = np.random.default_rng(0).random((5, 6, 7)) * 900


@pytest.mark.parametrize("kind", ["Nifti1Image", "Nifti2Image"])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_a_scaled_scan_in_and_exact_labels_out(tmp_path, kind, suffix):
    scan, out = tmp_path / f"scan{suffix}", tmp_path / f"out{suffix}"
    nibabel.save(getattr(nibabel, kind)(VOXELS, AFFINE, dtype=np.int16), scan)
    image = read(scan)
    np.testing.assert_allclose(image, VOXELS, atol=0.02)
    assert image.spacing == (0.5, 1, 3) and pixel_area(image) == (1.5, "mm^3") and not image.frames

    labels = (VOXELS // 300).astype(np.uint8)
    options = {"like": image, "colors": np.zeros((3, 3), np.uint8), "nodata": None}
    write_labels(out, labels, **options)
    saved = nibabel.load(out)
    np.testing.assert_array_equal(saved.dataobj, labels, strict=True)
    np.testing.assert_array_equal(saved.affine, AFFINE)
    np.testing.assert_array_equal(read_mask(out, image), labels > 0)
    with pytest.warns(PixclustWarning, match="affine"):
        write_labels(tmp_path / "out.npy", labels, **options)

    values = np.stack([VOXELS, -VOXELS], -1).astype(np.float32)
    write_bands(out, values, like=image)
    np.testing.assert_array_equal(read(out), values)


def test_a_mask_from_another_space_and_a_cut_file_are_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOXELS, AFFINE), scan := tmp_path / "scan.nii.gz")
    nibabel.save(nibabel.Nifti1Image(VOXELS, np.eye(4)), tmp_path / "mask.nii")
    with pytest.raises(DataError, match="different affines"):
        read_mask(tmp_path / "mask.nii", read(scan))
    scan.write_bytes(scan.read_bytes()[:-200])
    with pytest.raises(FileError, match="cut off"):
        read(scan)
