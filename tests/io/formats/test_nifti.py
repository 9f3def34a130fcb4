import numpy as np
import pytest

from pixclust.errors import DataError, FileError, PixclustWarning
from pixclust.image.image import Image
from pixclust.image.places import pixel_area
from pixclust.io.files.folders import Listing
from pixclust.io.masks import read_mask
from pixclust.io.reading import read
from pixclust.io.writing import write_bands, write_labels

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


@pytest.mark.parametrize("kind", ["Nifti1Pair", "Nifti2Pair", "AnalyzeImage"])
@pytest.mark.parametrize("packed", ["", ".gz"])
def test_a_pair_is_read_by_either_name_and_once_in_a_folder(tmp_path, kind, packed):
    voxels = VOXELS.astype(np.uint8)
    voxels[:2, 0, 0] = 0x1F, 0x8B  # As gzip starts.
    getattr(nibabel, kind)(voxels, AFFINE).to_filename(data := tmp_path / f"scan.img{packed}")
    assert Listing.of(str(tmp_path)).images == [data.name]
    for path in (data, tmp_path / f"scan.hdr{packed}"):
        np.testing.assert_array_equal(image := read(path), voxels)
        assert (image.spacing, image.unit) == ((0.5, 1, 3), "mm")
    write_bands(out := tmp_path / "out.nii", image.data, like=image)
    np.testing.assert_array_equal(nibabel.load(out).dataobj, voxels)
    np.testing.assert_array_equal(nibabel.load(out).affine, nibabel.load(data).affine)
    data.unlink()
    with pytest.raises(FileError, match="no data file"):
        read(path)


def test_a_wrong_checksum_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOXELS, AFFINE), scan := tmp_path / "scan.nii.gz")
    content = bytearray(scan.read_bytes())
    content[-6] ^= 1
    with pytest.raises(FileError, match="CRC"):
        read(bytes(content))


@pytest.mark.parametrize(
    ("unit", "saved_unit", "factor"), [("µm", "micron", 1), ("nm", "micron", 1e-3), ("cm", "mm", 10)]
)
def test_a_stack_is_saved_with_x_first(tmp_path, unit, saved_unit, factor):
    series = np.stack([VOXELS, -VOXELS])[..., None]
    like = Image(series, frames=True, spacing=(3, 1, 0.5), unit=unit, frame_interval=2.5)
    write_bands(out := tmp_path / "out.nii", series, like=like)
    saved = nibabel.load(out)
    np.testing.assert_allclose(saved.dataobj, series[..., 0].T, rtol=1e-6)
    assert saved.header.get_zooms() == pytest.approx((0.5 * factor, factor, 3 * factor, 2.5))
    assert saved.header.get_xyzt_units() == (saved_unit, "sec")


@pytest.mark.parametrize("spacing", [None, (3, 1, 1)])
def test_a_bare_array_keeps_its_order_and_any_result_serves_as_a_mask(tmp_path, spacing):
    image = read(VOXELS, channel_axis=None, spacing=spacing)
    labels = (VOXELS > 300).astype(np.uint8)
    write_labels(out := tmp_path / "a.nii", labels, like=image, colors=np.zeros((2, 3), "u1"), nodata=None)
    np.testing.assert_array_equal(nibabel.load(out).dataobj, labels.T if spacing else labels)
    np.testing.assert_array_equal(read_mask(out, image), labels > 0)
