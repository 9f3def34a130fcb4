import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import label

import pixclust
from pixclust.errors import DataError, OptionError
from pixclust.image.scene import Scene

METHODS = [None, "meanshift"]


def shapes(scale=1, sigma=0, n_bands=3):
    """A disc and two squares, of one color, on two grounds; and the true regions."""
    y, x = np.indices((120 * scale, 160 * scale)) / scale
    kinds = (x > 70).astype(int)
    kinds[np.hypot(y - 60, x - 70) < 25] = 2
    kinds[(abs(y - 25) < 12) & (abs(abs(x - 75) - 50) < 12)] = 3
    colors = np.resize([[40, 100, 160, 220], [50, 110, 150, 210], [90, 60, 190, 160]], (n_bands, 4)).T
    pixels = colors[kinds] + np.random.default_rng(0).normal(0, sigma, (*kinds.shape, n_bands))
    return pixels.round().clip(0, 255).astype(np.uint8), label(kinds, background=-1, connectivity=1) - 1


@pytest.fixture
def pixels(photo):
    return np.array(pixclust.read(photo))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1, 7])
def test_flat_shapes_are_found_to_the_pixel(method, scale):
    image, truth = shapes(scale)
    result = pixclust.regions(image, method=method)
    np.testing.assert_array_equal(result.labels, truth)
    np.testing.assert_array_equal(result.render(), image)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n_bands", "dtype"), [(1, np.uint8), (3, np.uint8), (3, np.float32), (9, np.uint16)]
)
def test_noisy_shapes_are_found_in_any_bands(method, n_bands, dtype):
    image, truth = shapes(2, 6, n_bands)
    result = pixclust.regions(image.astype(dtype), method=method, channel_axis=-1)
    assert result.count == 5
    pairs = np.bincount((5 * result.labels + truth).ravel(), minlength=25).reshape(5, 5)
    assert pairs.max(axis=1).sum() / truth.size > 0.995


@pytest.mark.parametrize(("n_bands", "sigma"), [(3, 2), (3, 20), (1, 15)])
def test_noise_loses_no_shape_and_leaves_no_speck_whatever_the_seed(n_bands, sigma):
    image, truth = shapes(2, sigma, n_bands)
    for seed in range(5):
        labels = pixclust.regions(image, channel_axis=-1, seed=seed).labels
        pairs = np.bincount((5 * labels + truth).ravel()).astype(float)
        assert labels.max() == 4 and np.sort(pairs)[-5:].sum() / truth.size > 0.999


@pytest.mark.parametrize("method", METHODS)
def test_a_volume_has_regions_in_three_dimensions(method):
    inside = np.linalg.norm(np.indices((30, 32, 34)) - 15, axis=0) < 9
    volume = 100 * inside + np.random.default_rng(0).normal(0, 4, inside.shape)
    result = pixclust.regions(volume, method=method, channel_axis=None)
    assert result.count == 2
    assert (result.labels == inside).mean() > 0.998


@pytest.mark.parametrize("method", [*METHODS, "gmm"])
def test_regions_are_connected_and_measured_on_any_threads(pixels, method):
    result = pixclust.regions(pixels, method=method, min_region=150, detail=4, threads=1)
    np.testing.assert_array_equal(label(result.labels, background=-1, connectivity=1) - 1, result.labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels.ravel()))
    assert result.sizes.min() >= 150
    np.testing.assert_allclose(result.means[1], pixels[result.labels == 1].mean(axis=0))
    again = pixclust.regions(pixels, method=method, min_region=150, detail=4, threads=3)
    np.testing.assert_array_equal(again.labels, result.labels)


@pytest.mark.parametrize("method", METHODS)
def test_more_detail_gives_more_regions(pixels, method):
    counts = [pixclust.regions(pixels, method=method, detail=detail).count for detail in (0.25, 1, 4, 30)]
    assert counts == sorted(set(counts))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (64, 64, 3)])
def test_a_flat_image_is_one_region(shape, method):
    assert pixclust.regions(np.full(shape, 9, np.uint8), method=method).count == 1


@pytest.mark.parametrize("shape", [(64, 64), (200, 300, 3)])
def test_noise_is_one_region(shape):
    assert pixclust.regions(np.random.default_rng(0).integers(0, 256, shape, np.uint8)).count == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1, 6])
def test_pixels_left_out_belong_to_no_region_and_part_them(method, scale):
    image = shapes(scale)[0].astype(np.float32)
    image[100 * scale] = np.nan
    result = pixclust.regions(image, method=method)
    np.testing.assert_array_equal(result.labels == result.nodata, np.isnan(image[..., 0]))
    assert result.count == 7
    with pytest.raises(DataError, match="no pixels"):
        pixclust.regions(image * np.nan, method=method)


def test_every_patch_of_a_color_chart_is_a_region():
    chart = np.random.default_rng(0).integers(0, 256, (7, 7, 3), np.uint8).repeat(40, 0).repeat(40, 1)
    np.testing.assert_array_equal(pixclust.regions(chart).render(), chart)


def test_a_lone_valid_pixel_does_not_let_crumbs_through(pixels):
    mask = np.ones(pixels.shape[:2], bool)
    mask[0, 1] = mask[1, 0] = False
    assert np.sort(pixclust.regions(pixels, mask=mask).sizes)[1] >= 6


def test_each_frame_has_its_own_regions():
    image, truth = shapes()
    result = pixclust.regions(pixclust.read([image, image], stack="frames"))
    np.testing.assert_array_equal(result.labels, [truth, truth + 5])


def test_outlines_lie_on_the_borders_of_an_unchanged_picture(tmp_path):
    image, truth = shapes()
    result = pixclust.regions(image)
    result.save(tmp_path / "lines.png", render="outline")
    np.testing.assert_array_equal(Image.open(tmp_path / "lines.png"), result.render("outline"))
    borders = (np.diff(truth, axis=0, append=truth[-1:]) != 0) | (
        np.diff(truth, axis=1, append=truth[:, -1:]) != 0
    )
    np.testing.assert_array_equal((result.render("outline") != image).any(axis=-1), borders)
    assert "5 regions" in result._repr_html_()


@pytest.mark.parametrize("side", [10, 100, 300])
def test_any_number_of_regions_is_saved_exactly_or_refused(side, tmp_path):
    labels = np.arange(side**2, dtype=np.min_scalar_type(side**2)).reshape(side, side)
    scene = Scene.of(pixclust.read(np.zeros((side, side), np.uint8)))
    result = pixclust.Regions(scene, labels, np.ones(side**2, int), np.zeros((side**2, 1)))
    result.save(tmp_path / "out.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), labels)
    if side**2 > 65_535:
        with pytest.raises(DataError, match=r"Save as \.tif"):
            result.save(tmp_path / "out.png")
    else:
        result.save(tmp_path / "out.png")
        np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), labels)


@pytest.mark.parametrize(
    "options", [{"detail": 0}, {"detail": np.nan}, {"method": "meanshift", "k": 3}, {"min_region": -1}]
)
def test_wrong_options_are_named(options):
    with pytest.raises(OptionError, match=list(options)[-1]):
        pixclust.regions(shapes()[0], **options)


def test_noisy_patches_of_many_colors_stay_apart():
    rng = np.random.default_rng(0)
    truth = np.arange(48).reshape(6, 8).repeat(30, 0).repeat(30, 1)
    colors = rng.permutation(np.indices((4, 4, 3)).reshape(3, -1).T) * 55 + 40
    pixels = (colors[truth] + rng.normal(0, 5, (*truth.shape, 3))).round().astype(np.uint8)
    assert len(np.unique(pixclust.regions(pixels).labels[15::30, 15::30])) == 48


def test_detail_still_counts_in_mean_shift_beside_min_region(pixels):
    few, many = (pixclust.regions(pixels, method="meanshift", min_region=50, detail=d) for d in (0.25, 4))
    assert few.count * 1.5 < many.count
    with pytest.raises(OptionError, match="detail"):
        pixclust.regions(pixels, method=pixclust.MeanShift(8), min_region=50, detail=4)
