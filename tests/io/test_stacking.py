import pickle

import numpy as np
import PIL.Image
import pytest

from pixclust.errors import DataError, OptionError
from pixclust.io.reading import read

pytestmark = pytest.mark.usefixtures("either_size")


def test_a_folder_is_a_volume_in_numeric_order(tmp_path):
    for number in range(12):
        PIL.Image.new("L", (5, 4), number).save(tmp_path / f"slice{number}.png")
    (tmp_path / "notes.txt").write_text("not a slice")
    (tmp_path / "._slice0.png").write_text("left by macOS")
    volume = pickle.loads(pickle.dumps(read(tmp_path, stack="z")))
    assert volume.shape == (12, 4, 5) and not volume.frames
    assert np.asarray(volume)[:, 0, 0].tolist() == list(range(12))
    PIL.Image.new("L", (5, 5)).save(tmp_path / "slice12.png")
    with pytest.raises(DataError, match=r"slice12.png has shape \(5, 5\)"):
        read(tmp_path, stack="z")


def test_gray_opaque_and_transparent_frames_mix():
    frames = [
        PIL.Image.new("L", (2, 2), 9),
        PIL.Image.new("RGB", (2, 2), "red"),
        PIL.Image.new("RGBA", (2, 2)),
    ]
    image = read(frames, stack="frames")
    assert image.frames and image.alpha and image.picture
    assert np.asarray(image)[:, 0, 0].tolist() == [[9, 9, 9, 255], [255, 0, 0, 255], [0, 0, 0, 0]]


def test_arrays_as_bands_take_a_type_that_holds_them_all():
    image = read([np.full((2, 3), 200, np.uint8), np.full((2, 3), -5, np.int8)], stack="bands")
    assert np.asarray(image)[0, 0].tolist() == [200, -5]
    with pytest.raises(DataError, match="shape"):
        read([np.zeros((2, 2)), np.zeros((4, 4))], stack="bands")
    with pytest.raises(OptionError, match="stack="):
        read([np.zeros((2, 2))])


def test_dask_bands_stay_a_dask_array():
    array = pytest.importorskip("dask.array")
    planes = np.arange(24).reshape(2, 3, 4)
    image = read([array.from_array(plane, 2) for plane in planes], stack="bands")
    np.testing.assert_array_equal(image.data.compute(), np.dstack(planes))
