"""GIFs from video

Both sides have their defaults, and make a GIF 640 pixels wide of every frame. We read the video; gifski 1.7.1
gets its frames as PNG files, and the time to make those is not counted. SSIMULACRA2 is the mean over six
frames, spread evenly. The tolerances were tuned on these two clips.
"""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import (
    PIXCLUST,
    Figure,
    Row,
    at_least,
    at_most,
    command_seconds,
    command_usage,
    duration,
    extra_megabytes,
    scratch_folder,
)
from benchmarks.quantize import perceptual_score

PEERS = ("av", "ssimulacra2")

WIDTH = 640
N_SCORED = 6

#: The fraction of gifski's bytes that `--size` is given.
SHARE = 0.7


def _mean_score(folder: Path, gif: Path) -> float:
    """Against the numbered frames in `folder`."""
    scores = []
    with Image.open(gif) as picture:
        for index in ((np.arange(N_SCORED) + 0.5) * picture.n_frames / N_SCORED).astype(int).tolist():
            picture.seek(index)
            original = np.asarray(Image.open(folder / f"{index:05}.png"))
            scores.append(perceptual_score(original, np.asarray(picture.convert("RGB"))))
    return fmean(scores)


def _beside_gifski(data: Path, name: str) -> Iterator[Figure]:
    if not (gifski := shutil.which("gifski")):
        raise FileNotFoundError("gifski is not on the PATH. The npm package of that name has it.")
    video = data / "clips" / name
    clip = pixclust.read(video, width=WIDTH)
    with scratch_folder() as folder:
        for index, frame in enumerate(np.asarray(clip)):
            Image.fromarray(frame).save(folder / f"{index:05}.png", compress_level=1)
        a, b = folder / "ours.gif", folder / "theirs.gif"
        ours = [*PIXCLUST, "quantize", video, "--width", WIDTH, "-o", a, "--overwrite"]
        fps = round(1000 / fmean(clip.timing.durations))
        theirs = [gifski, "-q", "-r", fps, "-W", WIDTH, "-o", b, *sorted(folder.glob("*.png"))]
        fast, slow = command_seconds(ours, repeats=2), command_usage(theirs).seconds
        detail = f"{duration(fast)} against {duration(slow)}"
        yield Figure("times as fast as gifski", slow / fast, at_least(3), detail)
        n_bytes, size = a.stat().st_size, b.stat().st_size
        yield Figure("bytes, over gifski's", n_bytes / size, at_most(0.9), f"{n_bytes:,} against {size:,}")
        score, aim = _mean_score(folder, a), _mean_score(folder, b)
        yield Figure(
            "SSIMULACRA2, minus gifski's", score - aim, at_least(4), f"{score:.1f} against {aim:.1f}"
        )
        seconds = command_usage([*ours, "--size", int(SHARE * size)]).seconds
        score, detail = _mean_score(folder, a), f"{a.stat().st_size:,} bytes, in {duration(seconds)}"
        yield Figure(f"the same, with --size at {SHARE} of its bytes", score - aim, at_least(0), detail)


def _memory(data: Path) -> Iterator[Figure]:
    peaks = []
    with scratch_folder() as folder:
        for end in (2.5, 10):
            clip = f"pixclust.read({str(data / 'clips' / 'bikes.mp4')!r}, end={end})"
            job = f"pixclust.quantize({clip}).save({str(folder / 'out.gif')!r})"
            peaks.append(extra_megabytes("import av, pixclust.quantizing.quantize", job))
    detail = f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
    yield Figure("memory for 10 s, over that for 2.5 s", peaks[1] / peaks[0], at_most(1.2), detail)


ROWS = [
    Row("Street scenes, 250 frames", partial(_beside_gifski, name="bikes.mp4")),
    Row("Big Buck Bunny, 132 frames", partial(_beside_gifski, name="bigbuckbunny.mp4")),
    Row("A video of 640x272", _memory),
]
