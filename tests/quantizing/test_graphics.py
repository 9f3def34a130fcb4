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
    assert np.percentile(np.abs(result.render().astype(int) - icon).max(axis=-1), 99.9) < 30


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
    boosts, is_edge = relief(frame, places)
    assert np.array_equal(is_edge, bends > 32)
    assert np.array_equal(boosts, (bends <= 1) * 2 * (1 + rises.clip(0, 4)))
