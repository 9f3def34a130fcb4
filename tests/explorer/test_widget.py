import pytest

import pixclust
from pixclust.errors import DataError, OptionError


def test_keywords_set_where_it_starts(opened):
    widget = pixclust.explore("photo.jpg", view="quantize", colors=5)
    assert len(widget.result.palette) == 5
    assert 'pixclust.quantize("photo.jpg", colors=5)' in widget.code
    assert repr(widget) == "<Explorer: quantize of photo.jpg>"
    assert pixclust.explore("photo.jpg", k="gmeans").result.choice.rule == "gmeans"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3, "method": "meanshift"}, "k cannot apply"),
        ({"k": 3, "covariance": "diag"}, "covariance cannot apply"),
        ({"k": "many"}, "k must be one of"),
        ({"colors": 3}, "A setting of segment"),
    ],
)
def test_a_setting_that_cannot_apply_is_an_error(photo, settings, message):
    with pytest.raises(OptionError, match=message):
        pixclust.explore(photo, **settings)


def test_without_an_image_there_is_no_result():
    with pytest.raises(DataError, match="no image yet"):
        _ = pixclust.explore().result
