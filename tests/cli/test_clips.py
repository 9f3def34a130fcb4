import numpy as np
import pytest
from PIL import Image

import pixclust

av = pytest.importorskip("av")


@pytest.fixture
def video(folder, photo):
    """clip.mp4: a second of a pan, at 60 frames a second."""
    with av.open(str(folder / "clip.mp4"), "w") as container:
        track = container.add_stream("mpeg4", 60)
        track.codec_context.height, track.codec_context.width = 96, 128
        for left in range(60):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(photo[:96, left : left + 128]), "rgb24")
            container.mux(track.encode(frame))
        container.mux(track.encode())


def test_a_video_becomes_a_gif_within_a_size(cli, folder, video):
    flags = ["--fps", 10, "--start", "0:00.2", "--end", 0.8, "--width", 64, "--size", "9kB", "--json"]
    [record] = cli("quantize", "clip.mp4", *flags).records
    gif = Image.open(path := folder / "clip.quantized.gif")
    assert (gif.size, gif.n_frames, gif.info["duration"], gif.info["loop"]) == ((64, 48), 6, 100, 0)
    assert 7000 < record["output_bytes"] == path.stat().st_size <= 9000


def test_dropped_frames_are_mentioned_once(cli, video):
    ran = cli("quantize", "clip.mp4", "--width", 32, "--size", "15kB")
    assert (ran.status, ran.err.count("50 frames a second")) == (0, 1)


def test_a_size_for_a_still(cli, folder):
    [record] = cli("quantize", "photo.jpg", "--width", 200, "--size", "8KiB", "-o", "a.png", "--json").records
    assert 7000 < (folder / "a.png").stat().st_size <= 8192
    assert record["colors"] == len(Image.open(folder / "a.png").getcolors())
    for flags, message in [
        (["--size", "100"], "cannot fit in 100 bytes"),
        (["--size", "100", "--skip-if-larger"], "cannot fit in 100 bytes"),
        (["--size", "3kB", "--quality", "70-90"], "reaches only quality"),
        (["--size", "big"], "not a size"),
        (["--start", "soon"], "not a time"),
    ]:
        ran = cli("quantize", "photo.jpg", "--width", 200, "-o", "b.png", *flags)
        assert ran.status
        assert message in ran.err
    assert not (folder / "b.png").exists()


def test_a_video_with_a_pictures_suffix_is_not_replaced(cli, folder, video):
    content = (folder / "clip.mp4").read_bytes()
    (folder / "clip.gif").write_bytes(content)
    ran = cli("quantize", "clip.gif", "--in-place")
    assert (ran.status, (folder / "clip.gif").read_bytes()) == (1, content)
    assert "would lose the video" in ran.err


def test_a_gif_is_not_replaced_by_a_larger_one_unless_it_must_change(cli, folder):
    photo = np.asarray(pixclust.read("photo.jpg"))
    clip = pixclust.read([photo[:64, at : at + 64] for at in range(0, 12, 2)], stack="frames")
    pixclust.quantize(clip).save("a.gif", size=8000)
    before = (folder / "a.gif").read_bytes()
    assert cli("quantize", "a.gif", "--in-place").status == 0
    assert len((folder / "a.gif").read_bytes()) <= len(before)
    assert cli("quantize", "a.gif", "--in-place", "--width", 128).status == 0
    assert pixclust.read("a.gif").shape == (6, 128, 128)
