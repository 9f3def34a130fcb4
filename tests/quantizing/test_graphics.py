"""Shadows and antialiased edges."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import pixclust
from pixclust.pipeline.pictures import unpacked
from pixclust.quantizing.relief import relief


def _card():
    """A noisy picture, which wants every entry, over a soft shadow."""
    shadow = Image.new("L", (400, 300))
    ImageDraw.Draw(shadow).rectangle((60, 70, 340, 240), fill=140)
    card = np.zeros((300, 400, 4), np.uint8)
    card[..., 3] = shadow.filter(ImageFilter.GaussianBlur(16))
    card[60:230, 60:340] = 255
    card[80:170, 80:320, :3] = np.random.default_rng(0).normal(128, 25, (90, 240, 3)).clip(0, 255)
    return card


def _icon():
    icon = Image.new("RGB", (2048, 2048), "#8800aa")
    for index, color in enumerate(["#ff6600", "#ffcc00", "#ff0066"]):
        ImageDraw.Draw(icon).ellipse((200 + 400 * index, 500, 1000 + 400 * index, 1400), fill=color)
    return np.asarray(icon.reduce(4))


def test_a_shadow_fades_in_small_steps_with_no_ruled_lines():
    card = _card()
    opacity = pixclust.quantize(card).render()[230:270, 130:270, 3].astype(int)
    assert np.diff(opacity, axis=0).max() <= 0
    assert np.abs(opacity - card[230:270, 130:270, 3]).mean() < 2


def test_quality_notices_a_jagged_fringe():
    icon = _icon()
    assert pixclust.quantize(icon, 4).quality < 50
    result = pixclust.quantize(icon, quality=80)
    assert len(result.palette) <= 32
    assert np.percentile(np.abs(result.render().astype(int) - icon).max(axis=-1), 99.9) < 40


def test_relief_equals_its_definition():
    channels = np.random.default_rng(0).integers(0, 2, (20, 30, 4)) + np.arange(30)[:, None]
    channels[10:, 15:, 1] += 90
    frame = channels.astype(np.uint8).view(np.uint32)[..., 0]
    places = np.arange(60, frame.size - 60)
    flat = unpacked(frame).reshape(-1, 4).astype(int)
    before, after = (flat[places + sign * np.array([[2], [60]])] for sign in (-1, 1))
    bends, rises = (
        np.abs(each).max(axis=(0, 2)) for each in (before + after - 2 * flat[places], after - before)
    )
    assert np.array_equal(relief(frame, places), [bends, rises])


def test_a_repeated_detail_of_a_graphic_comes_out_the_same():
    page = np.full((120, 600, 3), 240, np.uint8)
    glyph = np.random.default_rng(0).integers(0, 256, (20, 30, 3))
    for left in range(20, 560, 45):
        page[50:70, left : left + 30] = glyph
    indices = pixclust.quantize(page).indices
    assert np.array_equal(indices[:, 20:50], indices[:, 515:545])


def test_a_calm_area_of_a_photo_gets_more_entries_than_a_busy_one():
    """Both halves have the same colors but for their hue, and the right one is shuffled."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:200, :200]
    calm = np.dstack([140 + x / 2, 40 + y / 2, 40 + 0 * x]) + random.normal(0, 1.5, (200, 200, 3))
    busy = random.permutation(calm.reshape(-1, 3)).reshape(calm.shape)[..., ::-1]
    for picture in (np.hstack([calm, busy]), np.hstack([calm, busy])[..., ::-1]):
        indices = pixclust.quantize(picture.astype(np.uint8)).indices
        assert len(np.unique(indices[:, :200])) > 1.5 * len(np.unique(indices[:, 200:]))
