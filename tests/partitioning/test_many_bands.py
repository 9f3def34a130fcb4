import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.measure import label

import pixclust


def five_shapes():
    """The kind of each pixel, of four: two grounds, a disc and two squares."""
    y, x = np.indices((240, 320)) / 2
    kinds = (x > 70).astype(int)
    kinds[np.hypot(y - 60, x - 70) < 25] = 2
    kinds[(abs(y - 25) < 12) & (abs(abs(x - 75) - 50) < 12)] = 3
    return kinds


def overlaps(pixels, truth):
    """For each true region, its best intersection over union with a found one; and how many were found."""
    result = pixclust.regions(pixels, channel_axis=-1)
    joint = np.zeros((truth.max() + 1, result.count))
    np.add.at(joint, (truth, result.labels), 1)
    return (joint / (joint.sum(axis=0) + joint.sum(axis=1, keepdims=True) - joint)).max(axis=1), result.count


@pytest.mark.parametrize("n_bands", [2, 4, 9, 30])
@pytest.mark.parametrize("sigma", [3, 6, 12])
def test_no_draw_of_noise_loses_a_shape_or_leaves_a_sliver(n_bands, sigma):
    kinds = five_shapes()
    spectra = np.resize([[140, 200, 260, 320], [150, 210, 250, 310], [190, 160, 290, 260]], (n_bands, 4)).T
    for seed in range(10, 14):
        pixels = np.random.default_rng(seed).normal(spectra[kinds], sigma).astype(np.uint16)
        best, count = overlaps(pixels, label(kinds, background=-1, connectivity=1) - 1)
        assert count == 5
        assert best.min() > 0.9


def test_shapes_of_random_spectra_are_kept():
    kinds, exact = five_shapes(), 0
    for seed in range(100, 120):
        rng = np.random.default_rng(seed)
        pixels = rng.normal(rng.uniform(500, 700, (4, 4 + seed % 9))[kinds], (3, 10, 20)[seed % 3])
        best, count = overlaps(pixels.astype(np.uint16), label(kinds, background=-1, connectivity=1) - 1)
        exact += count == 5 and best.min() > 0.9
    assert exact >= 19


def test_small_textured_fields_stay_apart():
    truth, found = np.arange(36).reshape(6, 6).repeat(24, 0).repeat(24, 1), []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        amounts = rng.normal(0, 1, (36, 3))[truth] + gaussian_filter(
            rng.normal(0, 1, (144, 144, 3)), (1, 1, 0)
        )
        pixels = gaussian_filter(amounts * (300, 150, 60), (0.7, 0.7, 0)) @ rng.normal(0, 1, (3, 40))
        found.append(np.mean(overlaps(rng.normal(pixels + 5000, 30).astype(np.uint16), truth)[0] > 0.7))
    assert np.mean(found) > 0.55


def test_a_photo_in_floats_is_merged_as_a_picture(photo):
    pixels = np.array(pixclust.read(photo))
    floats = pixclust.regions(pixels / 255)
    assert floats.count < pixclust.regions(pixels.astype(np.int16), channel_axis=-1).count


def test_a_volume_of_many_bands_keeps_its_ball():
    inside = np.linalg.norm(np.indices((30, 32, 34)) - 15, axis=0) < 9
    for seed in range(3):
        rng = np.random.default_rng(seed)
        volume = rng.normal(rng.uniform(0, 100, (2, 5))[inside.astype(int)], 5)
        best, count = overlaps(volume, inside.astype(int))
        assert count == 2
        assert best.min() > 0.97
