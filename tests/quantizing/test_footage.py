"""Filmed clips as GIF, and saving within a size."""

import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

import pixclust
from pixclust import quantize
from pixclust.errors import DataError, OptionError, PixclustWarning
from pixclust.quantizing.animation import footage


def clip(frames):
    return pixclust.read(list(frames), stack="frames")


def saved(result, format="gif", **options):
    size = result.save(stream := io.BytesIO(), format, **options)
    assert size == len(stream.getvalue())
    return stream.getvalue()


def shown(content):
    return np.array(
        [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(io.BytesIO(content)))]
    )


def error(frames, original):
    return np.sqrt(np.square(frames.astype(float) - original).mean())


@pytest.fixture(scope="module")
def pan(photo):
    return np.array([photo[40:180, left : left + 201] for left in range(0, 24, 3)])


@pytest.mark.parametrize("part", [1 << 17, 5000])
@pytest.mark.parametrize("shape", [(140, 201), (1, 201), (140, 1)])
def test_the_codes_decode_to_the_indices(pan, shape, part, monkeypatch):
    monkeypatch.setattr(footage, "_PART_PIXELS", part)
    frames = pan[:, : shape[0], : shape[1]]
    result = quantize(clip(frames))
    content = saved(result)
    assert np.array_equal(shown(content), result.render())
    assert np.array_equal(shown(saved(result, "png")), result.render())
    assert error(result.render(), frames) < 6
    with pixclust.runtime.threads.using_threads(1):
        assert saved(result) == content


def test_a_filmed_gif_is_smaller_than_plain_dithering(pan):
    assert len(saved(quantize(clip(pan)))) < 0.9 * len(saved(quantize(list(pan))))


def test_scenes_get_their_own_palettes_and_what_stands_still_stays(pan):
    frames = np.concatenate([pan[:3], pan[:3, ..., ::-1], 255 - pan[:3, ..., [1, 0, 2]]])
    frames[:, :20] = frames[0, :20]
    result = quantize(clip(frames))
    pixels = shown(saved(result))
    assert result.indices.dtype == np.uint8
    assert len(result.palette) <= 256 < len(np.unique(pixels.reshape(-1, 3), axis=0))
    assert error(pixels, frames) < 0.9 * error(result.render(), frames)
    assert (pixels[:, :20] == pixels[0, :20]).all()
    assert len(np.unique(shown(saved(quantize(clip(frames), 64))).reshape(-1, 3), axis=0)) <= 64


def test_a_title_card_is_exact_and_leaves_no_trace(pan):
    card = np.full_like(pan[0], (20, 60, 120))
    card[60:70, ::3] = 250, 240, 10
    pixels = shown(saved(quantize(clip([card, *pan[:3], card]))))
    assert np.array_equal(pixels[0], card)
    assert np.abs(pixels[-1].astype(int) - card).max() <= 2


def test_transparent_frames_keep_one_palette(pan):
    frames = np.concatenate([pan[:4], np.full_like(pan[:4, ..., :1], 255)], axis=-1)
    frames[2] = 0
    result = quantize(pixclust.read(list(frames), stack="frames", alpha=True))
    played = ImageSequence.Iterator(Image.open(io.BytesIO(saved(result))))
    assert [np.asarray(frame.convert("RGBA"))[..., 3].mean() for frame in played] == [255, 255, 0, 255]


def test_noise_is_held_and_later_edits_are_ignored(pan):
    frames = pan[0] // 2 + np.random.default_rng(0).integers(0, 3, pan.shape, np.uint8)
    image = clip(frames)
    result = quantize(image)
    image.data[:] = 0
    pixels = shown(saved(result))
    assert (pixels == pixels[0]).all()
    assert error(pixels, frames) < 4


def test_a_fast_clip_keeps_its_speed(pan):
    with pytest.warns(PixclustWarning, match="50 frames a second"):
        content = saved(quantize(clip(pan)), duration=12.5)
    durations = [frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(io.BytesIO(content)))]
    assert sum(durations) == pytest.approx(100, abs=20)
    assert error(shown(content)[-1], pan[-1]) < 6


@pytest.mark.parametrize("format", ["gif", "png"])
@pytest.mark.parametrize("kind", ["still", "clip", "list"])
def test_a_size_is_met_and_used(pan, kind, format):
    frames = pan[:1] if kind == "still" else pan[:4]
    result = quantize({"still": frames[0], "clip": clip(frames), "list": list(frames)}[kind])
    plain = saved(result, format)
    assert saved(result, format, size=len(plain)) == plain
    errors = []
    for share in (0.8, 0.45):
        size = int(share * len(plain))
        content = saved(result, format, size=size)
        assert 0.8 * size < len(content) <= size
        assert shown(content).shape == frames.shape
        errors.append(error(shown(content), frames))
    assert errors[0] < errors[1] < 25


@pytest.mark.parametrize("n_frames", [1, 3])
def test_a_size_out_of_reach_says_what_is_in_reach(pan, tmp_path, n_frames):
    result = quantize(clip(pan[:n_frames]) if n_frames > 1 else pan[0])
    with pytest.raises(
        DataError, match=r"cannot fit in 400 bytes: its smallest GIF takes .*--width"
    ) as caught:
        result.save(tmp_path / "a.gif", size=400)
    assert not list(tmp_path.iterdir())
    smallest = int(str(caught.value).split("takes ")[1].split(".")[0].replace(",", ""))
    assert result.save(tmp_path / "a.gif", size=smallest) <= smallest
    with pytest.raises(OptionError, match="size"):
        result.save(tmp_path / "a.gif", size=0)


def test_a_size_respects_the_palette_and_transparency(pan):
    def colors(result):
        content = saved(result, "png", size=int(0.9 * len(saved(result, "png"))))
        pixels = np.asarray(Image.open(io.BytesIO(content)).convert("RGBA"))
        return {tuple(color) for color in pixels.reshape(-1, 4).tolist()}

    for result in (quantize(pan[0], palette="pico8"), quantize(list(pan[:2]), 8)[0]):
        assert colors(result) <= {(*color, 255) for color in result.palette.tolist()}
    sprite = np.dstack([pan[0], np.full(pan.shape[1:3], 255, np.uint8)])
    sprite[:30], sprite[50, 50] = 0, (1, 255, 2, 255)
    assert {(0, 0, 0, 0), (1, 255, 2, 255)} <= colors(quantize(sprite, keep="#01ff02"))
