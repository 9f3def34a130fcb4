import dask.array as da
import numpy as np
import pytest
from skimage.filters import threshold_otsu

import pixclust
from pixclust.errors import PixclustWarning


def cells(hot=(65535,) * 5):
    rng = np.random.default_rng(0)
    y, x = np.indices((200, 200))
    light = np.hypot(y % 40 - 20, x % 40 - 20) < 8
    image = rng.poisson(light * 400 + 120).astype(np.uint16)
    spots = tuple(rng.integers(0, 200, (2, len(hot))))
    image[spots], light[spots] = hot, True
    return image, light


def page(ink=30, sigma=4, slope=0):
    light = np.ones((900, 700), bool)
    light[800:812, 300:303] = False
    levels = np.where(light, 230, ink) + np.linspace(0, slope, 700)
    return (levels + np.random.default_rng(0).normal(0, sigma, light.shape)).clip(0, 255).astype("u1"), light


def hot_column():
    image, light = cells(())
    image[:150, 77], light[:150, 77] = 65535, True
    return image, light


def cosmic_ray():
    image, light = cells(())
    image += 2000  # A camera's offset.
    image[3, 5:10], light[3, 5:10] = (60000, 50000, 65535, 61000, 48000), True
    return image, light


def untagged_gap():
    image, light = cells(())
    image = image.astype(np.int16) + 2000
    image[:6, :6] = -30000
    return image, light


def dead_pixels():
    image, light = cells(())
    image += 40_000
    image[::50, ::50], light[::50, ::50] = 0, False
    return image, light


def one_cell_and_hot_pixels():
    image, light = page(ink=130)
    image, light = (255 - image).astype(np.uint16), ~light
    image[5::300, 5::300], light[5::300, 5::300] = 60_000, True
    return image, light


@pytest.mark.parametrize(
    "make",
    [
        cells,
        lambda: cells((65535, 65535, 30000, 21000, 9000)),
        hot_column,
        cosmic_ray,
        untagged_gap,
        dead_pixels,
        one_cell_and_hot_pixels,
        page,
        lambda: page(sigma=1, slope=16),
    ],
)
@pytest.mark.parametrize("scale", [1, np.float32(1 / 256)])
def test_the_real_division_is_found_and_saved(make, scale, tmp_path):
    image, light = make()
    image = image * scale
    with pytest.warns(PixclustWarning, match="usual threshold"):
        result = pixclust.binarize(image)
    np.testing.assert_array_equal(result.labels, light)
    np.testing.assert_array_equal(image > result.threshold, light)
    result.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(pixclust.load_model(tmp_path / "model.json").apply(image).labels, light)


@pytest.mark.parametrize("make", [cells, page])
def test_exact_keeps_otsus_threshold(make):
    image = make()[0]
    np.testing.assert_array_equal(pixclust.binarize(image, exact=True).labels, image > threshold_otsu(image))


@pytest.mark.filterwarnings("ignore:The usual threshold")
@pytest.mark.parametrize("method", ["kmeans", "fcm", "gmm"])
def test_color_lists_masks_and_dask(method):
    image, light = page()
    mask = np.indices(image.shape)[1] > 50
    color = pixclust.binarize(np.dstack([image * mask] * 3), mask=mask, method=method)
    np.testing.assert_array_equal(color.labels[mask], light[mask])
    np.testing.assert_array_equal(pixclust.binarize([image[:400], image], method=method)[1].labels, light)
    image, light = cells()
    labels = pixclust.binarize(image, method=method).labels
    assert (labels == light).mean() > 0.999
    np.testing.assert_array_equal(pixclust.binarize(da.from_array(image, 64), method=method).labels, labels)


@pytest.mark.parametrize("kind", ["array", "dask", "huge"])
def test_hot_pixels_in_several_bands(kind):
    band, light = cells(())
    image = np.dstack([band, np.full_like(band, 90), band // 2])
    for index in range(3):
        image[1, 40 * index : 40 * index + 30 : 6, index] = 65535
    mask = np.indices(band.shape)[0] < 190
    given = {"array": image, "dask": da.from_array(image, (64, 64, 3)), "huge": image * 1e200}[kind]
    with pytest.warns(PixclustWarning, match="hot pixels"):
        result = pixclust.binarize(given, mask=mask)
    labels = np.asarray(result.labels)
    np.testing.assert_array_equal(labels[2:190], light[2:190])
    assert (labels[1, :30:6] == 1).all()
    assert (labels[190:] == result.nodata).all()
    assert pixclust.binarize(image, exact=True).labels.sum() <= 15


def test_single_stars_in_several_bands_are_the_subject():
    image = np.random.default_rng(0).poisson(100, (200, 200, 3)).astype(np.uint16)
    image[::50, ::50] = 30000
    np.testing.assert_array_equal(pixclust.binarize(image).labels, image[..., 0] == 30000)


def test_single_stars_in_an_empty_sky_are_the_subject():
    image = np.random.default_rng(0).poisson(100, (200, 200)).astype(np.uint16)
    image[::50, ::50] = 9000
    np.testing.assert_array_equal(pixclust.binarize(image).labels, image == 9000)
