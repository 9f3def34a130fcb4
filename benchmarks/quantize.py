"""Quantizing

Both sides have their defaults, and pictures are judged from the files that they write. For sizes, oxipng at
level 2 follows pngquant, though not in timings. SSIMULACRA2 runs from
about 30 (poor) to 90 (hard to tell from the original); with transparency it is the worse of the scores over
black and over white. It is slow, so it judges every other Kodak photo. Bytes and squared RGB error are
geometric means over all the pictures. ffmpeg runs `palettegen` and `paletteuse` in one graph. The constants
were chosen on five of the Kodak photos, the three large ones, and some of the artwork and screenshots.
"""

import io
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import oxipng
from PIL import Image, ImageSequence
from ssimulacra2 import compute_ssimulacra2

import pixclust
from benchmarks.harness import (
    PIXCLUST,
    PNGQUANT,
    Figure,
    Row,
    at_least,
    at_most,
    command_seconds,
    duration,
    extra_megabytes,
    files,
    geometric_mean,
    large_photos,
    rgb,
    scratch_folder,
)

PEERS = ("pngquant-cli", "pyoxipng", "ssimulacra2")

N_FILES = 100
TEN_MP = (2592, 3872)
N_FRAMES = 40


def _views(file: Path | io.BytesIO, grounds: tuple[int, ...]) -> list[np.ndarray]:
    """The picture over each of some grays."""
    pixels = np.asarray(Image.open(file).convert("RGBA"), float)
    opacity = pixels[..., 3:] / 255
    return [
        np.rint(pixels[..., :3] * opacity + ground * (1 - opacity)).astype(np.uint8) for ground in grounds
    ]


def perceptual_score(original: np.ndarray, shown: np.ndarray) -> float:
    streams = io.BytesIO(), io.BytesIO()
    for pixels, stream in zip((original, shown), streams, strict=True):
        Image.fromarray(pixels).save(stream, "BMP")
    return float(compute_ssimulacra2(*streams))


def _judged(path: Path, content: bytes, scored: bool) -> tuple[float, float, float]:
    """The bytes, the squared error and the score."""
    grounds = (0, 255) if Image.open(path).convert("RGBA").getextrema()[3][0] < 255 else (0,)
    originals, shown = _views(path, grounds), _views(io.BytesIO(content), grounds)
    # One wrong level in one pixel is added, so that a lossless result has a ratio too.
    error = (np.subtract(originals, shown, dtype=float) ** 2).mean() + 1 / originals[0].size
    return len(content), error, min(map(perceptual_score, originals, shown)) if scored else np.nan


def _looks(
    data: Path, pattern: str, colors: int, every: int, targets: dict, raw: bool = False
) -> Iterator[Figure]:
    """`every` says which pictures are scored; 0 is none."""
    ours, theirs = [], []
    for index, path in enumerate(files(data, pattern)):
        stream, scored = io.BytesIO(), bool(every) and index % every == 0
        pixclust.quantize(path, colors, **({"space": "raw", "dither": "none"} if raw else {})).save(stream)
        ours.append(_judged(path, stream.getvalue(), scored))
        command = [PNGQUANT, *["--nofs"] * raw, str(colors), "-"]
        done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
        theirs.append(_judged(path, oxipng.optimize_from_memory(done.stdout, level=2), scored))
    both = np.array([ours, theirs])
    if every:
        a, b = both[:, ::every, 2].mean(axis=1)
        yield Figure(
            "SSIMULACRA2, minus that of pngquant", a - b, targets.get("score"), f"{a:.1f} against {b:.1f}"
        )
    for column, name in enumerate(["bytes", "squared RGB error"]):
        a, b = map(geometric_mean, both[:, :, column])
        detail = f"{a:,.{3 * column}f} against {b:,.{3 * column}f}, n={len(ours)}"
        yield Figure(f"{name}, over that of pngquant", a / b, targets.get(name), detail)


def _smooth(data: Path) -> Iterator[Figure]:
    targets = {"score": at_least(6), "bytes": at_most(0.86), "squared RGB error": at_most(1.5)}
    with scratch_folder() as folder:
        for index, pixels in enumerate(large_photos(data)):
            photo = Image.fromarray(pixels)
            scale = (1e6 / photo.width / photo.height) ** 0.5
            photo.resize([round(side * scale) for side in photo.size]).save(folder / f"{index}.png")
        yield from _looks(folder, "*.png", 16, 1, targets)


def _speed(peer: str, ours: list, theirs: list, target: object = None) -> Figure:
    a, b = (command_seconds(command, repeats=2) for command in (ours, theirs))
    return Figure(f"times as fast as {peer}", b / a, target, f"{duration(a)} against {duration(b)}")


def _folder(data: Path) -> Iterator[Figure]:
    photos = files(data, "kodak/*.png")
    with scratch_folder() as folder:
        (folder / "in").mkdir()
        for index in range(N_FILES):
            shutil.copy(photos[index % len(photos)], folder / "in" / f"{index}.png")
        ours = [*PIXCLUST, "quantize", folder / "in", "-o", folder / "out", "--overwrite", "--threads", 2]
        script = f'printf "%s\\0" "$1"/*.png | xargs -0 -P 2 -n {N_FILES // 2} "$0" --force --ext .out'
        theirs = ["sh", "-c", script, PNGQUANT, folder / "in"]
        yield _speed("two pngquant processes", ours, theirs, at_least(3))


def _large(data: Path) -> Iterator[Figure]:
    with scratch_folder() as folder:
        source, a, b = (folder / f"{name}.png" for name in ("photo", "ours", "theirs"))
        Image.fromarray(large_photos(data)[-1][: TEN_MP[0], : TEN_MP[1]]).save(source, compress_level=3)
        ours = [*PIXCLUST, "quantize", source, "-o", a, "--overwrite"]
        yield _speed("pngquant", ours, [PNGQUANT, "--force", source, "-o", b], at_least(1.5))
        oxipng.optimize(b, level=2)
        yield _size("pngquant", a, b)


def _size(peer: str, ours: Path, theirs: Path) -> Figure:
    a, b = ours.stat().st_size, theirs.stat().st_size
    return Figure(f"bytes, over those of {peer}", a / b, None, f"{a:,} against {b:,}")


def _clip(data: Path, n_frames: int, pans: bool) -> Iterator[np.ndarray]:
    """A piece of one photo moves over another, which pans or stands still."""
    photos = files(data, "kodak/*.png")
    ground, piece = rgb(photos[2]), rgb(photos[22])[180:300, 150:270]
    for index in range(n_frames):
        frame = ground[80:400, 3 * index * pans :][:, :480].copy()
        frame[100:220, 7 * index % 360 :][:, :120] = piece
        yield frame


def _animation(data: Path, pans: bool) -> Iterator[Figure]:
    frames = np.array(list(_clip(data, N_FRAMES, pans)))
    with scratch_folder() as folder:
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(folder / f"{index}.png", compress_level=1)
        (folder / "out").mkdir()
        a, b = folder / "out" / "ours.gif", folder / "out" / "theirs.gif"
        ours = [*PIXCLUST, "quantize", *(folder / f"{index}.png" for index in range(N_FRAMES))]
        ours += ["--stack", "frames", "-o", a, "--overwrite"]
        graph = "split[a][b];[a]palettegen[p];[b][p]paletteuse"
        yield _speed(
            "ffmpeg", ours, ["ffmpeg", "-nostdin", "-y", "-i", folder / "%d.png", "-lavfi", graph, b]
        )
        yield _size("ffmpeg", a, b)
        shown = [
            np.array([f.convert("RGB") for f in ImageSequence.Iterator(Image.open(gif))]) for gif in (a, b)
        ]
    ours, theirs = (fmean(map(perceptual_score, frames[5::15], each[5::15])) for each in shown)
    yield Figure("SSIMULACRA2, minus that of ffmpeg", ours - theirs, None, f"{ours:.1f} against {theirs:.1f}")
    if not pans:
        still = (frames[1:] == frames[:-1]).all(axis=-1)
        ours, theirs = (100 * (each[1:] != each[:-1]).any(axis=-1)[still].mean() for each in shown)
        yield Figure("still pixels that flicker, %", ours, at_most(0), f"ffmpeg: {theirs:.1f}")


def _memory(data: Path, suffix: str) -> Iterator[Figure]:
    peaks = []
    with scratch_folder() as folder:
        source, output = folder / f"in.{suffix}", folder / "out.gif"
        clip = list(_clip(data, N_FRAMES, pans=True))
        for n_frames in (100, 500):
            pixclust.quantize([clip[index % N_FRAMES] for index in range(n_frames)], 64).save(source)
            job = f"pixclust.quantize({str(source)!r}, 64).save({str(output)!r})"
            peaks.append(extra_megabytes("import pixclust.quantizing.quantize", job))
    detail = f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
    yield Figure("memory for 500 frames, over that for 100", peaks[1] / peaks[0], at_most(1.2), detail)


def _row(work: str, pattern: str, colors: int, every: int = 1, raw: bool = False, **targets: object) -> Row:
    named = {
        "score": targets.get("score"),
        "bytes": targets.get("size"),
        "squared RGB error": targets.get("error"),
    }
    return Row(
        f"{work}, {colors} colors",
        partial(_looks, pattern=pattern, colors=colors, every=every, targets=named, raw=raw),
    )


_KODAK = "kodak/*.png"
_RAW = 'Kodak, space="raw" and no dithering, against --nofs'

ROWS = [
    _row("Kodak", _KODAK, 256, 2, score=at_least(3), size=at_most(0.82), error=at_most(1.5)),
    _row("Kodak", _KODAK, 16, 2, score=at_least(6), size=at_most(0.92), error=at_most(1.5)),
    Row("Smooth photos of 1 MP, 16 colors", _smooth),
    _row(_RAW, _KODAK, 256, 0, raw=True, error=at_most(1)),
    _row(_RAW, _KODAK, 16, 0, raw=True, error=at_most(1)),
    _row("Artwork with alpha", "formats/artwork/*.png", 256, score=at_least(2), size=at_most(0.9)),
    _row("Screenshots", "formats/screenshots/*.png", 256, score=at_least(2), size=at_most(0.9)),
    _row("Screenshots", "formats/screenshots/*.png", 16),
    Row(f"The command, {N_FILES} Kodak-size PNG files", _folder),
    Row("The command, one PNG of 10 MP", _large),
    Row(f"The command, a GIF of {N_FRAMES} frames with a still ground", partial(_animation, pans=False)),
    Row(f"The command, a GIF of {N_FRAMES} frames that pans", partial(_animation, pans=True)),
    Row("A GIF of 480x320", partial(_memory, suffix="gif")),
    Row("An APNG of 480x320", partial(_memory, suffix="png")),
]
