import io
import pickle
import sys
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest

import pixclust
from pixclust.errors import DataError, FileError, MissingExtraError, OptionError

av = pytest.importorskip("av")


def numbered(count, height=48, width=64):
    """Frame i is noise around the gray 20 + 2i, with a red top left corner."""
    noise = np.random.default_rng(0).integers(-8, 9, (count, height, width, 1))
    frames = (20 + 2 * np.arange(count)[:, None, None, None] + noise).repeat(3, axis=-1).astype(np.uint8)
    frames[:, :16, :16] = 220, 30, 30
    return frames


def numbers(image):
    return np.rint((np.asarray(image)[:, 24:, 24:].mean(axis=(1, 2, 3)) - 19.6) / 2).astype(int).tolist()


def write(path, frames, codec="libx264", times=None, prepare=None, pixels="yuv420p", tags=None, **options):
    with av.open(str(path), "w", options=options) as container:
        quality = {"crf": "8"} if codec.startswith("lib") else {}
        track = container.add_stream(codec, 25, options={"g": "12", "threads": "1", **quality})
        track.codec_context.height, track.codec_context.width = frames.shape[1:3]
        track.codec_context.pix_fmt, track.codec_context.bit_rate = pixels, 4_000_000
        if times is not None:
            track.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(track)
        for index, each in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(each, "rgba" if each.shape[-1] == 4 else "rgb24")
            frame = frame.reformat(format=pixels, **(tags or {}))
            frame.pts = index if times is None else times[index]
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return path


KINDS = [
    ("mp4", "libx264"),
    ("mkv", "libx264"),
    ("webm", "libvpx-vp9"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("ts", "libx264"),
    ("flv", "libx264"),
    ("mpg", "mpeg2video"),
]


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_frames_and_excerpts(tmp_path, suffix, codec):
    path = write(tmp_path / f"a.{suffix}", numbered(75), codec)
    whole = pixclust.read(path)
    assert numbers(whole) == list(range(75))
    assert whole.timing.durations == pytest.approx([40] * 75)
    part = pixclust.read(path.read_bytes(), start=2, end=2.4)
    assert numbers(pickle.loads(pickle.dumps(part))) == list(range(50, 60))
    slow = pixclust.read(path, fps=10, start=0.5, end=1)
    assert (numbers(slow), slow.timing.durations) == ([12, 15, 17, 20, 22], (100,) * 5)
    assert pixclust.read(path, width=32, end=99).shape == (75, 24, 32)
    assert np.array_equal(pixclust.read(path, page=7), np.asarray(whole)[6])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_varying_rate_keeps_its_times(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", numbered(6), times=[0, 40, 80, 2080, 2180, 2220])
    assert pixclust.read(path).timing.durations[:5] == pytest.approx([40, 40, 2000, 100, 40])
    assert numbers(pixclust.read(path, fps=2, end=2)) == [0, 2, 2, 2]
    late = pixclust.read(path, start=1.5, end=2.2)
    assert (numbers(late), late.timing.durations) == ([2, 3, 4], (580, 100, 20))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_rotated_video_is_upright(tmp_path, turns, mirrored):
    frames = numbered(2)
    path = write(
        tmp_path / "a.mp4", frames, prepare=lambda track: track.set_display_rotation(90 * turns, mirrored)
    )
    expected = np.rot90(frames, turns, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert np.abs(np.asarray(pixclust.read(path), int) - expected).mean() < 4
    assert pixclust.read(path, width=24).shape[1:] == (32 if turns % 2 else 18, 24)


def test_wide_pixels_become_square(tmp_path):
    def widen(track):
        track.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert pixclust.read(write(tmp_path / "a.mp4", numbered(2), prepare=widen)).shape == (2, 48, 96)


@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize(("name", "code"), [("ITU709", 1), ("ITU601", 6)])
def test_the_declared_matrix_and_range_are_followed(tmp_path, name, code, levels):
    def declare(track):
        track.codec_context.colorspace, track.codec_context.color_range = code, levels

    frames = np.full((2, 32, 32, 3), (30, 200, 60), np.uint8)
    tags = {"dst_colorspace": name, "dst_color_range": levels}
    path = write(tmp_path / "a.mp4", frames, prepare=declare, tags=tags)
    assert np.abs(np.asarray(pixclust.read(path), int) - frames).max() <= 3


def test_hdr_is_tone_mapped_and_alpha_is_kept(tmp_path):
    def declare(track):
        track.codec_context.color_trc, track.codec_context.color_primaries = 16, 9

    # In PQ, 148 of 255 is diffuse white.
    hdr = pixclust.read(write(tmp_path / "a.mp4", np.full((2, 32, 32, 3), 148, np.uint8), prepare=declare))
    assert np.asarray(hdr).mean() / 257 == pytest.approx(225, abs=4)
    frames = np.random.default_rng(0).integers(1, 256, (3, 16, 16, 4), np.uint8)
    assert np.array_equal(pixclust.read(write(tmp_path / "a.mov", frames, "png", pixels="rgba")), frames)


@pytest.mark.parametrize(
    ("suffix", "options"), [("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {})]
)
def test_a_cut_off_video_says_what_can_be_read(tmp_path, suffix, options):
    content = write(tmp_path / f"a.{suffix}", numbered(100), **options).read_bytes()
    content = content[: len(content) * 2 // 3]
    with pytest.raises(FileError, match=r"cut off after .* \(--end") as caught:
        pixclust.read(content)
    end = float(str(caught.value).split()[-1].rstrip(")."))
    found = numbers(pixclust.read(content, end=end))
    assert found == list(range(len(found)))
    assert len(found) > 45


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("ogg", "libvpx"),
        ("y4m", "rawvideo"),
        ("mpg", "mpeg2video"),
        ("vob", "mpeg2video"),
        ("ts", "libx264"),
        ("m2ts", "libx264"),
    ],
)
def test_a_stream_of_no_declared_length_is_known_to_be_cut_off(tmp_path, suffix, codec):
    content = write(tmp_path / f"a.{suffix}", numbered(60), codec).read_bytes()
    assert pixclust.read(content).shape[0] == 60
    for length in (len(content) * 2 // 3 + 99, len(content) - 5):
        with pytest.raises(FileError, match=r"cut off after .* \(--end") as caught:
            pixclust.read(content[:length])
        end = float(str(caught.value).split()[-1].rstrip(")."))
        assert pixclust.read(content[:length], end=end).shape[0] > 15


def test_what_has_no_picture_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        track = container.add_stream("aac", 8000)
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        sound.sample_rate = 8000
        container.mux([*track.encode(sound), *track.encode()])
    with pytest.raises(FileError, match="no picture, only sound"):
        pixclust.read(tmp_path / "a.mp4")
    with pytest.raises(FileError, match="cut off or damaged"):
        pixclust.read(write(tmp_path / "b.mp4", numbered(20)).read_bytes()[:3000])


def test_a_playlist_is_not_followed(tmp_path):
    write(tmp_path / "a.mp4", numbered(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(FileError, match="not an image"):
        pixclust.read(tmp_path / "list.mp4")


def test_wrong_options_and_a_missing_extra(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", numbered(25))
    with pytest.raises(DataError, match="lasts 1 seconds, so it cannot start at 30"):
        pixclust.read(path, start=30)
    for options in ({"fps": 0}, {"width": 0}, {"start": -1}, {"start": 2, "end": 1}):
        with pytest.raises(OptionError):
            pixclust.read(path, **options)
    with pytest.raises(DataError, match="not a video or an animation"):
        pixclust.read(numbered(1)[0], fps=10)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"\[video\]"):
        pixclust.read(path)


def png(pixels, **options):
    PIL.Image.fromarray(pixels).save(stream := io.BytesIO(), "PNG", **options)
    return stream.getvalue()


def test_animations_and_stacks_take_the_same_options():
    frames = numbered(10)
    content = png(
        frames[0], save_all=True, append_images=[*map(PIL.Image.fromarray, frames[1:])], duration=50
    )
    part = pixclust.read(content, fps=10, start=0.1)
    assert np.array_equal(part, frames[2::2])
    assert part.timing.durations == (100,) * 4
    stack = pixclust.read(list(frames), stack="frames", fps=25, width=32)
    assert (stack.shape, stack.timing.durations) == ((10, 24, 32), (40,) * 10)


def test_width_serves_stills(photo):
    expected = PIL.Image.fromarray(photo).resize(
        (100, round(100 * len(photo) / photo.shape[1])), PIL.Image.Resampling.LANCZOS
    )
    assert np.array_equal(pixclust.read(png(photo), width=100), expected)
    deep = np.asarray(pixclust.read(photo * np.uint16(257), width=100))
    assert np.abs(deep / 257 - expected).mean() < 0.5
    sprite = np.full((40, 40, 4), (0, 255, 0, 0), np.uint8)
    sprite[11:29, 11:29] = 200, 0, 0, 255
    small = np.asarray(pixclust.read(png(sprite), width=16))
    assert not small[small[..., 3] > 0][:, 1].any()
    assert np.array_equal(pixclust.read(sprite, alpha=True, width=16), small)
    assert small[8, 8].tolist() == [200, 0, 0, 255]


def test_several_pngs_in_a_pipe_are_frames():
    frames = numbered(4)
    assert np.array_equal(pixclust.read(b"".join(map(png, frames))), frames)
    with pytest.raises(DataError, match="several PNG files"):
        pixclust.read(png(frames[0]) + png(frames[1, :9]))
    with pytest.raises(FileError, match="cut off"):
        pixclust.read(b"".join(map(png, frames))[:-50])


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_webm_keeps_its_alpha(tmp_path, codec):
    def allow_alpha(track):
        track.codec_context.options["auto-alt-ref"] = "0"

    frames = np.concatenate([numbered(50), np.full((50, 48, 64, 1), 255, np.uint8)], axis=-1)
    frames[:, :16, 32:, 3] = 0
    path = write(tmp_path / "a.webm", frames, codec, pixels="yuva420p", prepare=allow_alpha)
    clip = pixclust.read(path)
    assert np.abs(np.asarray(clip, int)[..., 3] - frames[..., 3]).mean() < 1
    assert numbers(np.asarray(clip)[..., :3]) == list(range(50))
    assert numbers(np.asarray(pixclust.read(path, start=1.8))[..., :3]) == list(range(45, 50))


@pytest.mark.parametrize("width", [None, 40])
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_white_stays_white(tmp_path, pixels, width):
    path = write(tmp_path / "a.mp4", np.full((2, 48, 64, 3), 255, np.uint8), pixels=pixels)
    assert np.asarray(pixclust.read(path, width=width)).min() == 255


@pytest.mark.parametrize(("name", "width"), [("ITU709", 1280), ("ITU601", 640)])
def test_an_undeclared_matrix_goes_by_the_size(tmp_path, name, width):
    frames = np.full((2, 32, width, 3), (30, 200, 60), np.uint8)
    path = write(tmp_path / "a.mp4", frames, tags={"dst_colorspace": name})
    assert np.abs(np.asarray(pixclust.read(path), int) - frames).max() <= 3
