import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import pixclust
from pixclust import quantize
from pixclust.errors import DataError, PixclustWarning
from pixclust.quantizing import result as results


@pytest.fixture(scope="module")
def moving(photo):
    """20 frames in which a square moves over a photo, and rests in every other one."""
    frames = np.repeat(photo[None, :90, :140], 20, axis=0)
    for index, frame in enumerate(frames):
        frame[33:53, 9 * (index // 2) + 3 :][:, :20] = photo[200:220, 200:220] // 2
    return frames


def played(result, format, **options):
    """What Pillow shows: the frames, their durations, and its loop count; and the file's size."""
    stream = io.BytesIO()
    result.save(stream, format, **options)
    size, picture = stream.tell(), Image.open(stream)
    frames = [
        (np.asarray(each.convert("RGBA")), each.info["duration"]) for each in ImageSequence.Iterator(picture)
    ]
    pixels = np.array([frame * (frame[..., 3:] > 0) for frame, _ in frames])
    return pixels, [duration for _, duration in frames], picture.info.get("loop"), size


@pytest.mark.parametrize("dither", ["diffusion", "ordered", "none"])
@pytest.mark.parametrize("format", ["gif", "png"])
def test_still_pixels_never_change_and_are_not_stored(moving, format, dither):
    result = quantize(pixclust.read(list(moving), stack="frames"), dither=dither)
    pixels, durations, _, size = played(result, format, duration=40)
    assert np.array_equal(pixels[..., :3], result.render())
    assert durations == [40] * 20
    still = (moving[1:] == moving[:-1]).all(axis=-1)
    assert np.array_equal(result.indices[1:][still], result.indices[:-1][still])
    assert np.abs(result.render().astype(int) - moving).mean(axis=(1, 2, 3)).max() < 4
    assert size < 2 * moving[0].size / 3


def test_noise_does_not_flicker_but_a_slow_fade_is_followed(photo):
    noise = np.random.default_rng(0).integers(0, 3, (30, 50, 50, 3))
    base = photo[:50, :50] // 2
    noisy = quantize(pixclust.read(list((base + noise).astype(np.uint8)), stack="frames"), 32)
    assert (noisy.indices == noisy.indices[0]).all()
    fading = quantize(pixclust.read([base + np.uint8(step) for step in range(60)], stack="frames"))
    assert fading.render()[-1].mean() == pytest.approx(base.mean() + 59, abs=3)


@given(st.integers(0, 1000), st.sampled_from(["gif", "png"]))
def test_pixels_that_vanish_and_appear(seed, format):
    random = np.random.default_rng(seed)
    table = np.array([[0, 0, 0, 0], [255, 0, 0, 255], [0, 0, 255, 255 if format == "gif" else 99]], np.uint8)
    frames = [random.integers(0, 3, (12, 15))]
    for _ in range(6):
        top, left, height, width = random.integers(0, 10, 4)
        frames.append(frames[-1].copy())
        frames[-1][top : top + height, left : left + width] = random.integers(0, 3)
    assert np.array_equal(played(quantize(list(table[frames])), format)[0], table[frames])


@pytest.mark.parametrize(
    ("source", "format"), [("gif", "png"), ("png", "gif"), ("webp", "gif"), ("gif", "gif")]
)
def test_timing_and_looping_are_kept(moving, tmp_path, source, format, monkeypatch):
    first, *rest = map(Image.fromarray, moving[:8:2])
    path, plays = tmp_path / f"a.{source}", 3
    first.save(
        path, save_all=True, append_images=rest, duration=[30, 500, 70, 20], loop=plays - (source == "gif")
    )
    held = quantize(path, 16)
    pixels, durations, loop, _ = played(held, format)
    assert (durations, loop) == ([30, 500, 70, 20], plays - (format == "gif"))
    assert [frame.info["duration"] for frame in held.to_pil()] == durations
    monkeypatch.setattr(results, "_HELD_PIXELS", 0)
    streamed = quantize(path, 16)
    assert np.array_equal(played(streamed, format)[0], pixels)
    assert np.array_equal(streamed.indices, held.indices)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("format", ["gif", "png"])
def test_ffmpeg_shows_the_same_frames(moving, tmp_path, format):
    result = quantize(pixclust.read(list(moving), stack="frames"), 3)
    result.save(tmp_path / f"a.{format}")
    command = [
        "ffmpeg",
        "-nostdin",
        "-i",
        tmp_path / f"a.{format}",
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-",
    ]
    assert subprocess.run(command, capture_output=True, check=True).stdout == result.render().tobytes()


def test_a_list_saves_as_an_animation(moving):
    pixels, durations, loop, _ = played(quantize(list(moving[:3]), 16), "gif", duration=[10, 20, 30], plays=1)
    assert (durations, loop) == ([10, 20, 30], None)
    assert np.array_equal(pixels[1, 60:], pixels[2, 60:])
    with pytest.raises(DataError, match="BMP holds one"):
        quantize(list(moving[:3])).save(io.BytesIO(), "bmp")


@pytest.mark.parametrize("duration", [1000 / 60, 15, 11])
def test_a_fast_animation_keeps_its_speed_as_a_gif(moving, duration):
    result = quantize(list(moving[:, :60, :120]), 16)
    with pytest.warns(PixclustWarning, match="50 frames a second"):
        pixels, durations, _, _ = played(result, "gif", duration=duration)
    assert min(durations) == 20
    assert sum(durations) == pytest.approx(20 * duration, abs=20)
    assert np.array_equal(pixels[[0, -1]], played(result, "gif", duration=20)[0][[0, -1]])
    assert len(played(result, "png", duration=duration)[0]) == 20


@pytest.mark.parametrize("format", ["gif", "png"])
def test_the_result_does_not_hold_a_long_file(moving, tmp_path, monkeypatch, format):
    quantize(list(moving), 16).save(path := tmp_path / f"a.{format}")
    monkeypatch.setattr("pixclust.io.source._HELD_BYTES", 0)
    # Kernels are still read whole from their cache.
    read_bytes = Path.read_bytes
    monkeypatch.setattr(
        Path, "read_bytes", lambda file: pytest.fail("held whole") if file == path else read_bytes(file)
    )
    result = quantize(path)
    assert result.quality == 100
    assert np.array_equal(played(result, format)[0][..., :3], pixclust.read(path))


def test_a_gif_with_a_full_table_stores_only_what_changed(photo):
    frames = np.repeat(photo[None, :120, 100:260], 12, axis=0)
    for index, frame in enumerate(frames):
        frame[:4, index : index + 4] = frame[-4:, -4 - index :][:, :4] = 255 * (index % 2)
    result = quantize(list(frames))
    pixels, _, _, size = played(result, "gif")
    assert result.palette.shape == (256, 3)
    assert result.indices.shape == frames.shape[:3]
    assert np.array_equal(pixels[..., :3], result.render())
    assert pixels[..., 3].all()
    assert size < 1.5 * result[0].save(io.BytesIO(), "gif")
