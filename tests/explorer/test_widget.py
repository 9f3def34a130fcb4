import numpy as np
import pytest

import pixclust
from pixclust.errors import DataError, OptionError


def test_keywords_set_where_it_starts(opened):
    widget = pixclust.explore("photo.jpg", view="quantize", colors=5)
    assert len(widget.result.palette) == 5
    assert 'pixclust.quantize("photo.jpg", colors=5)' in widget.code
    assert repr(widget) == "<Explorer: quantize of photo.jpg>"
    assert "colors=256" in pixclust.explore("photo.jpg", view="quantize", size=10**6).code
    assert pixclust.explore("photo.jpg", k="gmeans").result.choice.rule == "gmeans"


@pytest.mark.parametrize(
    ("channels", "settings"), [(6, {"k": 3, "channel_axis": -1}), (4, {"view": "quantize", "colors": 3})]
)
def test_an_array_is_taken_as_the_view_s_function_takes_it(opened, photo, channels, settings):
    image = np.dstack([photo, photo])[::8, ::8, :channels]
    widget, names = pixclust.explore(image, **settings), {"image": image}
    exec(widget.code, names)
    assert np.array_equal(names["result"].render(), widget.result.render())
    assert widget.result.render().shape == image.shape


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


def test_reading_the_code_saves_the_examples_that_it_needs(opened, photo):
    widget, names = pixclust.explore(photo, k=2), {"image": photo}
    dabs = [
        {"name": name, "plane": 0, "radius": 5, "points": [[x, 50]]} for name, x in (("a", 20), ("b", 300))
    ]
    request = {"kind": "result", "image": widget._session.opened.key, "view": "segment", "settings": {}}
    request |= {"strokes": dabs, "patch": {"plane": 0, "x": 0, "y": 0}}
    widget._handle_custom_msg({"id": 0, "request": request}, [])
    exec(widget.code, names)
    assert names["result"].names == widget.result.names == ("a", "b")
    assert np.array_equal(names["result"].labels, widget.result.labels)


def test_without_an_image_there_is_no_result():
    with pytest.raises(DataError, match="no image yet"):
        _ = pixclust.explore().result
