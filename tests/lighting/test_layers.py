import numpy as np
import pytest

import pixclust


def layers(shape, edges, levels, deviation):
    """The axes, each pixel's layer counted from the darkest, a mask, and the evenly lit image."""
    axes = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    radius = np.linalg.norm(axes, axis=0)
    values = np.array(levels)[np.digitize(radius, edges)]
    noise = np.random.default_rng(0).normal(0, deviation, shape)
    return axes, np.searchsorted(sorted(levels), values), radius < 1, values + noise


NESTED = [
    ((48, 48, 48), [0.7, 0.9], [950, 650, 250], 60),
    ((48, 48, 48), [0.6, 0.8], [600, 800, 1000], 40),
    ((48, 48, 48), [0.5, 0.65, 0.8, 0.9], [1000, 850, 700, 550, 400], 25),
    ((160, 160), [0.5, 0.7, 0.85], [1000, 800, 600, 400], 40),
    ((160, 160), [0.6, 0.8], [1000, 800, 600], 45),
]


@pytest.mark.parametrize("case", NESTED)
def test_evenly_lit_layers_stay_as_they_are(case):
    _, _, mask, image = layers(*case)
    seg = pixclust.segment(image, len(case[2]), mask=mask, flatten=True, channel_axis=None)
    assert (np.asarray(seg.field) == 1).all()


@pytest.mark.parametrize("case", NESTED[:4])
def test_tilted_light_is_taken_out_of_layers(case):
    axes, truth, mask, image = layers(*case)
    lit = image * (1 + 0.25 * axes[0])
    seg = pixclust.segment(lit, len(case[2]), mask=mask, flatten=True, channel_axis=None)
    assert np.mean((seg.labels == truth)[mask]) > 0.96


def test_light_that_makes_two_peaks_is_not_taken_for_layers():
    light = np.tile(1 + 0.3 * np.sin(np.linspace(-2.5, 2.5, 160)), (160, 1))
    image = np.random.default_rng(0).normal(100, 4, light.shape) * light
    assert np.log(pixclust.segment(image, 2, flatten=True).field / light).std() < 0.02
