import io
from pathlib import Path

import pytest

from pixclust.errors import OptionError
from pixclust.io.files.suffixes import output_format

KNOWN = ("png", "jpg", "tif", "ome.tif")


@pytest.mark.parametrize(
    ("target", "format", "expected"),
    [
        (Path("a.b/c.JPEG"), None, "jpg"),
        ("a.ome.tiff", None, "ome.tif"),
        ("a.png", ".TIFF", "tif"),
        (io.BytesIO(), "jpeg", "jpg"),
        *((stream, None, "png") for stream in (io.BytesIO(), "/dev/stdout", "/dev/fd/63", "/dev/null")),
    ],
)
def test_the_option_decides_or_the_suffix_or_for_a_stream_the_default(target, format, expected):
    assert output_format(target, format, "it", KNOWN, ".png") == expected


@pytest.mark.parametrize("name", ["a.gif", "a.png/b", "png"])
def test_any_other_name_is_refused(name):
    with pytest.raises(OptionError) as caught:
        output_format(name, None, "it", KNOWN, ".png")
    assert str(caught.value) == f"Cannot save it as {name}: use .png, .jpg, .tif or .ome.tif."
