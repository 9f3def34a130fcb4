import numpy as np
import pytest
from PIL import Image

import pixclust


def test_the_command_saves_the_labels_of_the_library(cli):
    [record] = cli("regions", "photo.jpg", "--detail", 2, "-k", 8, "--json").records
    expected = pixclust.regions("photo.jpg", detail=2, k=8)
    assert (record["count"], record["pixels"]) == (expected.count, expected.sizes.tolist())
    np.testing.assert_array_equal(Image.open("photo.regions.png"), expected.labels)


@pytest.mark.parametrize(("flag", "style"), [("--render", "mean"), ("--outline", "outline")])
def test_pictures_and_the_settings_of_mean_shift(cli, flag, style):
    settings = "--method", "meanshift", "--bandwidth", 9, "--spatial-radius", 3
    assert cli("regions", "photo.jpg", *settings, flag, "-o", "out.png").status == 0
    expected = pixclust.regions("photo.jpg", method=pixclust.MeanShift(9, 3))
    np.testing.assert_array_equal(Image.open("out.png"), expected.render(style))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--render", "--outline"), "two different pictures"),
        (("--bandwidth", 3), "--bandwidth cannot apply to --method kmeans"),
        (("--detail", 0), "detail must be"),
    ],
)
def test_what_cannot_apply_is_wrong_usage(cli, flags, message):
    ran = cli("regions", "photo.jpg", *flags)
    assert message in ran.err and ran.status == 2
