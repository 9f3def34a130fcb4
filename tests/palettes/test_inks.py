import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import pixclust
from pixclust.palettes import dominant

BLUE, RED = (0, 150, 209), (200, 16, 46)


def wordmark(width, second=BLUE):
    picture = Image.new("RGB", (1600, 400), "white")
    for place, word, color in ((30, 60), "Riverside", BLUE), ((1000, 60), "Bank", second):
        ImageDraw.Draw(picture).text(place, word, color, ImageFont.load_default(200))
    return np.array(picture.resize((width, width // 4), Image.BOX))


def jpeg(pixels, quality):
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=quality)
    return stream.getvalue()


@pytest.mark.parametrize("width", [200, 400])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), 1 / 255])
def test_a_wordmark_gives_its_own_colors(width, scale):
    logo = wordmark(width, RED) * scale
    assert pixclust.palette(logo, 3).hex == ["#ffffff", "#0096d1", "#c8102e"]
    assert pixclust.palette(logo, 2, ignore="white").hex == ["#0096d1", "#c8102e"]
    assert pixclust.palette([logo, logo], 1, ignore="white").hex == ["#0096d1"]
    six = pixclust.palette(logo, 6)
    assert len(six.hex) == 6
    assert six.hex[:3] == ["#ffffff", "#0096d1", "#c8102e"]


def test_a_jpeg_of_a_wordmark_comes_close():
    found = pixclust.palette(jpeg(wordmark(400), 90), 1, ignore="white")
    assert abs(found.colors[0] - np.array(BLUE)).max() < 20


def test_photos_and_gradients_keep_their_class_centers(photo, monkeypatch):
    pictures = np.full((2, 300, 300, 3), 255, np.uint8)
    pictures[0, 20:120, 20:120] = Image.fromarray(photo).resize((100, 100))
    pictures[1, 20:120, 20:220] = np.linspace(BLUE, RED, 200)
    found = [pixclust.palette(each, 4).hex for each in pictures]
    monkeypatch.setattr(dominant, "unblended", lambda *_: None)
    assert found == [pixclust.palette(each, 4).hex for each in pictures]


@pytest.mark.parametrize("quality", [60, 75, 90])
def test_a_border_takes_its_jpeg_fringe_but_no_thin_stem(quality):
    y, x = np.indices((300, 400))
    subject = (np.hypot(x - 200, y - 150) < 70) | ((y == 150) & (x > 40) & (x < 200))
    file = jpeg(np.where(subject[..., None], (60, 120, 40), 245).astype(np.uint8), quality)
    kept = pixclust.segment(file, 1, ignore="border").labels == 0
    assert kept[subject].all()
    assert (kept & ~subject).sum() < 0.02 * subject.sum()
    assert pixclust.palette(file, 3, ignore="border").colors.min(axis=1).max() < 200


def test_a_border_leaves_pale_parts_of_a_clean_picture():
    picture = np.full((100, 100, 3), 245, np.uint8)
    picture[30:60, 30:60], picture[45, 60:90] = 40, 225
    kept = pixclust.segment(picture, 1, ignore="border").labels == 0
    assert kept[45, 60:90].all()
