import numpy as np
import pytest

from pixclust import segment
from pixclust.image.blocks import to_working


@pytest.mark.parametrize("space", ["lab", "raw"])
def test_a_photo_is_labeled_by_the_least_mahalanobis_distance(space, photo):
    result = segment(photo, space=space)
    fit = result.model.fit
    gaps = to_working(photo.reshape(-1, 3), result.model.space)[:, None] - fit.centers
    labels = ((gaps @ np.linalg.inv(fit.covariances[0])) * gaps).sum(axis=2).argmin(axis=1)
    assert (labels == result.labels.ravel()).mean() > 0.9999
    assert result.inertia == pytest.approx(np.square(gaps[np.arange(len(gaps)), labels]).sum(), rel=1e-3)
