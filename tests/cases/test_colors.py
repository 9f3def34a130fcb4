"""Pictures on which quantizing and palettes are known to go wrong, through every interface."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cases.interfaces import EXPLORER, JOBS, through
from PIL import ExifTags, Image, ImageSequence
from references import squared_distances

DITHERS = ["diffusion", "ordered", "none"]
OTHER_JOBS = ["applied", "estimators"]
quantizing = partial(through, but=OTHER_JOBS)
with_a_palette = partial(through, but=[*OTHER_JOBS, *EXPLORER])
from_a_file = partial(through, but=[*OTHER_JOBS, "labeled"])


def quantized(via, source, **options):
    with Image.open(via.save("quantize", source, "out.png", **options)) as picture:
        return picture.copy()


def shown(picture):
    return np.asarray(picture.convert("RGBA"))


def with_colors(count):
    """That many colors, each a step from the next."""
    return (np.argwhere(np.ones((7, 7, 7))) + 100).astype(np.uint8)[
        np.arange(64 * 80).reshape(64, 80) % count
    ]


@quantizing(dither=DITHERS)
def test_colors_that_fit_are_kept_and_one_more_fills_the_palette(via, dither):
    assert np.array_equal(shown(quantized(via, with_colors(200), dither=dither))[..., :3], with_colors(200))
    assert len(quantized(via, with_colors(257), dither=dither).convert("RGB").getcolors(257)) == 256


@quantizing()
@pytest.mark.parametrize(("colors", "most"), [(4, 250), (64, 20)])
def test_a_soft_disc_keeps_its_clear_and_opaque_pixels(via, colors, most):
    y, x = np.mgrid[:128, :128]
    alpha = np.clip((56 - np.hypot(x - 64, y - 64)) * 12, 0, 255).astype(np.uint8)
    disc = np.dstack([200 + x // 4, 60 + y // 4, np.full_like(x, 40), alpha]).astype(np.uint8)
    result = shown(quantized(via, disc, colors=colors))
    is_pure = np.isin(alpha, (0, 255))
    assert np.array_equal(result[is_pure, 3], alpha[is_pure])
    for ground in (0.0, 255.0):
        before, after = ((each[..., :3] - ground) * (each[..., 3:] / 255) for each in (disc, result))
        assert ((before - after) ** 2).mean() < most


@quantizing(job=JOBS)
def test_an_opaque_alpha_channel_changes_nothing(via, job, photo):
    small = photo[::6, ::6]
    twins = small, np.insert(small, 3, 255, axis=2)
    assert len({Path(via.save(job, twin, "out.png")).read_bytes() for twin in twins}) == 1


@with_a_palette()
def test_a_given_palette_is_kept_as_it_is(via, photo):
    table = [[255, 255, 255], [0, 255, 0], [0, 0, 0], [128, 128, 128]]
    picture = quantized(via, photo[::6, ::6, 0], palette=table)
    assert picture.getpalette() == np.ravel(table).tolist()
    assert np.unique(picture).tolist() == [0, 2, 3]


@with_a_palette(dither=DITHERS)
def test_white_stays_white_beside_near_whites(via, dither):
    pixels = np.full((20, 20), 255, np.uint8)
    pixels[0, 0] = 0
    picture = quantized(via, pixels, palette=[[252] * 3, [253] * 3, [255] * 3], dither=dither)
    assert np.array_equal(picture, np.where(pixels, 2, 0))


@with_a_palette()
def test_each_pixel_takes_the_nearest_color(via, photo):
    small, table = photo[::6, ::6], np.random.default_rng(0).integers(0, 256, (40, 3))
    indices = np.ravel(quantized(via, small, palette=table, dither="none", space="raw"))
    distances = squared_distances(small, table)
    assert np.array_equal(distances[np.arange(len(indices)), indices], distances.min(axis=1))


@with_a_palette(options=[{}, {"strength": 1}, {"dither": "ordered"}, {"dither": "ordered", "strength": 1}])
def test_a_patch_of_a_palette_color_has_no_speckle(via, options):
    pixels = np.tile(np.arange(256, dtype=np.uint8), (120, 1))
    pixels[30:90, 60:200] = 85
    table = [[level] * 3 for level in (0, 85, 170, 255)]
    indices = np.asarray(quantized(via, pixels, palette=table, **options))
    assert (indices[30:90, 60:200] == 1).all()
    assert set(np.unique(indices[:30, 120:135])) == {1, 2}


@with_a_palette()
def test_middle_gray_in_black_and_white_keeps_its_light(via):
    picture = quantized(via, np.full((256, 256), 128, np.uint8), palette=[[0] * 3, [255] * 3], strength=1)
    assert np.mean(picture) == pytest.approx(0.216, abs=0.005)


@from_a_file(target=["out.gif", "out.png", "out.webp"])
def test_still_pixels_of_an_animation_never_change_and_its_time_is_kept(via, target, photo):
    places = np.minimum(np.arange(20), np.arange(20) // 4 * 4 + 2)  # Every fourth frame is a repeat.
    frames = np.repeat(photo[None, ::8, ::8], 20, axis=0)
    for frame, place in zip(frames, places, strict=True):
        frame[10:20, 3 * place : 3 * place + 10] = 255, 0, 255
    first, *rest = map(Image.fromarray, frames)
    first.save("in.png", save_all=True, append_images=rest, duration=40)
    with Image.open(via.save("quantize", "in.png", target, colors=64)) as saved:
        played = [
            (shown(each)[..., :3], round(each.info["duration"])) for each in ImageSequence.Iterator(saved)
        ]
    assert sum(duration for _, duration in played) == 800
    pixels = np.array([frame for frame, duration in played for _ in range(duration // 40)])
    still = (frames[1:] == frames[:-1]).all(axis=-1)
    assert np.array_equal(pixels[1:][still], pixels[:-1][still])
    assert np.array_equal((pixels == (255, 0, 255)).all(axis=-1), (frames == (255, 0, 255)).all(axis=-1))


@through(but=[*OTHER_JOBS, "labeled", "chunks", "cluster", "lists"])  # These have no one file to keep.
def test_a_tiny_png_loses_its_metadata_and_never_grows(via):
    picture, exif = Image.fromarray(np.arange(0, 240, 2, np.uint8).reshape(4, 10, 3)), Image.Exif()
    exif[ExifTags.Base.Make] = "secret"
    picture.save("in.png", exif=exif, optimize=True)
    assert np.array_equal(shown(quantized(via, "in.png")), shown(picture))
    assert b"secret" not in Path("out.png").read_bytes()
    assert Path("out.png").stat().st_size <= Path("in.png").stat().st_size


@with_a_palette()
def test_the_palette_of_a_plain_picture_has_its_own_colors(via):
    assert via.palette(np.full((50, 50, 3), 255, np.uint8), 6) == {"#ffffff": 1}
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None], (40, 256, 3))
    assert [code[1:3] == code[3:5] == code[5:] for code in via.palette(ramp, 6)] == [True] * 6
    logo = np.array([[255, 255, 255], [230, 30, 40], [20, 60, 200], [0, 0, 0]], np.uint8)
    found = via.palette(np.tile(logo.repeat([4, 3, 2, 1], axis=0), (10, 1, 1)), 6)
    assert found == pytest.approx({"#ffffff": 0.4, "#e61e28": 0.3, "#143cc8": 0.2, "#000000": 0.1})


@with_a_palette()
def test_a_few_red_pixels_reach_the_palette(via):
    flag = np.zeros((1000, 2000, 3), np.uint8)
    flag[:500], flag[500:], flag[777, 1000:1010] = (20, 60, 200), (240, 220, 40), (255, 0, 0)
    assert "#ff0000" in via.palette(flag, 3)
