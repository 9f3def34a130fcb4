import pytest
from PIL import Image

from pixclust import ColorIndex


@pytest.fixture
def photos(tmp_path, photo):
    """A folder of six different parts of the example photo, two of them in a subfolder."""
    (folder := tmp_path.resolve() / "photos" / "more").mkdir(parents=True)
    height, width = photo.shape[0] // 2, photo.shape[1] // 3
    for number in range(6):
        part = photo[number // 3 * height :, number % 3 * width :][:height, :width]
        Image.fromarray(part).save((folder if number >= 4 else folder.parent) / f"{number}.jpg", quality=95)
    return folder.parent


@pytest.fixture
def index(tmp_path):
    return ColorIndex(tmp_path / "index.db")
