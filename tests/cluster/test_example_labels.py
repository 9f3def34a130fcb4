import numpy as np
import pytest

import pixclust


@pytest.mark.parametrize("noise", [0.05, 0.3, 1])
def test_a_pixel_takes_the_class_of_its_nearest_anchor_with_or_without_shortcuts(noise):
    rng = np.random.default_rng(0)
    truth = np.arange(200)[None].repeat(40, axis=0) // 40
    image = (np.eye(6)[truth] + rng.normal(0, noise, (40, 200, 6))).astype(np.float32)
    marks = (truth + 1) * (rng.random(truth.shape) < 0.03)
    result = pixclust.segment(image, examples=marks, space="raw", channel_axis=-1)
    fit, pixels = result.model.fit, image.reshape(-1, 6)
    distances = np.square((pixels @ fit.axes.T)[:, None] - fit.anchors @ fit.axes.T).sum(axis=2)
    labels = fit.anchor_classes[distances.argmin(axis=1)]
    np.testing.assert_array_equal(result.labels.ravel(), labels)
    assert result.inertia == pytest.approx(np.square(pixels - fit.centers[labels]).sum(), rel=1e-4)
