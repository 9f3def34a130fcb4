import numpy as np
import pytest

import pixclust
from pixclust import plot
from pixclust.plot.cloud import Cloud


@pytest.fixture(params=["kmeans", "gmm"])
def seg(request):
    rng = np.random.default_rng(0)
    truth = np.indices((40, 60))[1] // 20
    image = (rng.normal(100, 20, (40, 60, 3)) + 15 * truth[..., None]).astype(np.uint8)
    own = np.eye(5)[truth] + rng.normal(0, 0.1, (40, 60, 5))
    return pixclust.segment(
        image, 3, features=own, method=request.param, mask=truth + rng.random(truth.shape) > 0.2
    )


def test_dots_are_the_features_unless_the_images_values_are_asked_for(seg):
    for space, along, names in (
        (None, None, ("PC1", "PC2")),
        (None, ("feature 1", "feature 2"), ("feature 1", "feature 2")),
        ("rgb", ("R", "G"), ("R", "G")),
        (None, ("L", "a"), ("L", "a")),
    ):
        cloud = Cloud.of(seg, space, along, (2,))
        assert cloud.projection.names == names
        np.testing.assert_array_equal(cloud.labels, seg.labels.ravel()[cloud.sample.keys])
        np.testing.assert_array_equal(cloud.seg.label_colors, seg.label_colors)
        means = [cloud.spots[cloud.labels == number].mean(axis=0) for number in range(3)]
        np.testing.assert_allclose(cloud.centers(), means, atol=1 if "L" in names else 1e-3)


@pytest.mark.parametrize("kind", ["summary", "histogram", "scatter", "trajectory", "memberships", "choice"])
def test_every_figure_says_what_was_clustered(seg, kind):
    from matplotlib.text import Text

    assert any("in own features" in text.get_text() for text in getattr(plot, kind)(seg).findobj(Text))
