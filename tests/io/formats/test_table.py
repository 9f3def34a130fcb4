import io

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.io.axis_order import xyz_axes
from pixclust.io.formats.table import FORMATS
from pixclust.io.writing import write_picture

PIXELS = np.kron(np.uint8([[[200, 30, 40], [10, 90, 220]]]), np.ones((32, 16, 1), np.uint8))


@pytest.mark.parametrize(
    "name", [name for name, row in FORMATS.items() if row.write_data or row.write_pixels]
)
def test_what_a_writer_writes_is_recognized_without_a_suffix(name):
    if name.startswith("nii"):
        pytest.importorskip("nibabel")
    stream = io.BytesIO()
    write_picture(stream, PIXELS, like=pixclust.read(PIXELS), format=name)
    again = np.asarray(pixclust.read(stream.getvalue())).reshape(PIXELS.shape)
    np.testing.assert_allclose(again, PIXELS, atol=3 if name == "jpg" else 0)


@pytest.mark.parametrize("name", [name for name, row in FORMATS.items() if row.write_indexed])
def test_indexed_writers_keep_the_colors(name):
    stream = io.BytesIO()
    pixclust.quantize(PIXELS, 2).save(stream, format=name)
    np.testing.assert_array_equal(pixclust.read(stream.getvalue()), PIXELS)


def test_the_order_of_axes_does_not_depend_on_a_name(tmp_path):
    with (tmp_path / "array.bin").open("wb") as stream:
        np.save(stream, PIXELS)
    PIL.Image.fromarray(PIXELS).save(tmp_path / "picture.npy", "PNG")
    assert xyz_axes(pixclust.read(tmp_path / "array.bin")) == xyz_axes(pixclust.read(PIXELS)) == (0, 1)
    assert xyz_axes(pixclust.read(tmp_path / "picture.npy")) == (1, 0)
    assert xyz_axes(pixclust.read(PIL.Image.fromarray(PIXELS))) == (1, 0)
