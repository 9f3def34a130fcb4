"""Quantizing

Both sides have their defaults, and pictures are judged from the files that they write. For sizes, oxipng at
level 2 follows pngquant, though not in timings. SSIMULACRA2 runs from
about 30 (poor) to 90 (hard to tell from the original); with transparency it is the worse of the scores over
black and over white. It is slow, so it judges every other Kodak photo. Bytes and squared RGB error are
geometric means over all the pictures, and a large photo is scored on 16 tiles. ffmpeg runs `palettegen` and
`paletteuse` in one graph. The icons are the artwork, turned and shrunk to 32 to 128 pixels. One of the two
screenshots has 256 colors or fewer, so both sides keep it as it is.

The constants were chosen on the three large photos, on 16 of the Kodak photos (not 1, 7, 9, 11, 13, 17, 19
or 21), on ten from COCO, and on most of the artwork, screenshots and cards.
"""

import io
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import oxipng
from PIL import Image, ImageDraw, ImageFilter, ImageSequence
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
    kodak,
    large_photos,
    rgb,
    scratch_folder,
    warm_seconds,
)

PEERS = ("pillow", "pngquant-cli", "pyoxipng", "ssimulacra2")

N_FILES, N_ICONS = 100, 1000
ICON_SIDES = (32, 48, 64, 128)
MOST_SCORED_PIXELS, TILE = 4e6, 288
TEN_MP = (2592, 3872)
N_FRAMES = 40


def _views(file: Path | io.BytesIO, grounds: tuple[int, ...]) -> list[np.ndarray]:
    """The picture over each of some grays."""
    pixels = _tiles(np.asarray(Image.open(file).convert("RGBA"))).astype(float)
    opacity = pixels[..., 3:] / 255
    return [
        np.rint(pixels[..., :3] * opacity + ground * (1 - opacity)).astype(np.uint8) for ground in grounds
    ]


def perceptual_score(original: np.ndarray, shown: np.ndarray) -> float:
    streams = io.BytesIO(), io.BytesIO()
    for pixels, stream in zip((original, shown), streams, strict=True):
        Image.fromarray(pixels).save(stream, "BMP")
    return float(compute_ssimulacra2(*streams))


def _tiles(pixels: np.ndarray) -> np.ndarray:
    """The picture; or of a large one, 4 x 4 tiles spread evenly."""
    if pixels.shape[0] * pixels.shape[1] <= MOST_SCORED_PIXELS:
        return pixels
    rows, columns = (
        ((np.arange(4)[:, None] + 0.5) * side / 4 + np.arange(-TILE // 2, TILE // 2)).astype(int).ravel()
        for side in pixels.shape[:2]
    )
    return pixels[np.ix_(rows, columns)]


def _judged(path: Path, content: bytes, scored: bool) -> tuple[float, float, float]:
    """The bytes, the squared error and the score."""
    grounds = (0, 255) if Image.open(path).convert("RGBA").getextrema()[3][0] < 255 else (0,)
    originals, shown = _views(path, grounds), _views(io.BytesIO(content), grounds)
    # One wrong level in one pixel is added, so that a lossless result has a ratio too.
    error = (np.subtract(originals, shown, dtype=float) ** 2).mean() + 1 / originals[0].size
    return len(content), error, min(map(perceptual_score, originals, shown)) if scored else np.nan


def _looks(
    data: Path, pattern: str, every: int, targets: dict, keywords: dict, flags: list[str]
) -> Iterator[Figure]:
    """`every` says which pictures are scored; 0 is none. We get the `keywords`, and pngquant the `flags`."""
    ours, theirs = [], []
    for index, path in enumerate(files(data, pattern)):
        stream, scored = io.BytesIO(), bool(every) and index % every == 0
        pixclust.quantize(path, **keywords).save(stream)
        ours.append(_judged(path, stream.getvalue(), scored))
        done = subprocess.run(
            [PNGQUANT, *flags, "-"], input=path.read_bytes(), capture_output=True, check=True
        )
        theirs.append(_judged(path, oxipng.optimize_from_memory(done.stdout, level=2), scored))
    both = np.array([ours, theirs])
    if every:
        a, b = scores = both[:, ::every, 2]
        detail = "{:.1f} against {:.1f}".format(*scores.mean(axis=1))
        yield Figure("SSIMULACRA2, minus that of pngquant", (a - b).mean(), targets.get("score"), detail)
        if "worst" in targets:
            yield Figure("the least of those differences", (a - b).min(), targets["worst"])
    for column, (key, name) in enumerate({"size": "bytes", "error": "squared RGB error"}.items()):
        a, b = map(geometric_mean, both[:, :, column])
        detail = f"{a:,.{3 * column}f} against {b:,.{3 * column}f}, n={len(ours)}"
        yield Figure(f"{name}, over that of pngquant", a / b, targets.get(key), detail)


def _large_photos(data: Path, n_pixels: float | None = None) -> Iterator[Image.Image]:
    for pixels in large_photos(data):
        photo = Image.fromarray(pixels)
        scale = (n_pixels / photo.width / photo.height) ** 0.5 if n_pixels else 1
        yield photo.resize([round(side * scale) for side in photo.size])


def _cards(data: Path) -> Iterator[Image.Image]:
    """A photo and text on a card with a soft shadow: over nothing, over gray and over a gradient."""
    size, photos = (520, 500), files(data, _KODAK)
    ramp = Image.linear_gradient("L").resize(size)
    gradient = Image.composite(Image.new("RGBA", size, "#e0559b"), Image.new("RGBA", size, "#4f46e5"), ramp)
    for index, ground in enumerate([Image.new("RGBA", size), Image.new("RGBA", size, "#ecf0f7"), gradient]):
        shadow, opacity = Image.new("RGBA", size, "#0a0f28"), Image.new("L", size)
        ImageDraw.Draw(opacity).rounded_rectangle((70, 85, 450, 445), 16, fill=130)
        shadow.putalpha(opacity.filter(ImageFilter.GaussianBlur(22)))
        card = Image.alpha_composite(ground, shadow)
        pen = ImageDraw.Draw(card)
        pen.rounded_rectangle((70, 70, 450, 430), 16, fill="white")
        card.paste(Image.open(photos[6 * index]).resize((340, 190)), (90, 90))
        for line in range(5):
            pen.text(
                (90, 295 + 22 * line), f"Line {line} of a caption", (30, 40, 60 + 30 * line), font_size=16
            )
        yield card


def _icons(data: Path) -> Iterator[Image.Image]:
    drawings = [Image.open(path).convert("RGBA").resize((256, 256)) for path in files(data, _ARTWORK)]
    for index in range(N_ICONS):
        side = ICON_SIDES[index % len(ICON_SIDES)]
        turned = drawings[index % len(drawings)].rotate(360 * index / N_ICONS, Image.Resampling.BICUBIC)
        yield turned.resize((side, side))


def _save_all(pictures: Iterable[Image.Image], folder: Path, level: int = 6) -> None:
    for index, picture in enumerate(pictures):
        picture.save(folder / f"{index}.png", compress_level=level, icc_profile=None)


def _made_looks(
    data: Path, make: Callable[[Path], Iterable[Image.Image]], **options: object
) -> Iterator[Figure]:
    with scratch_folder() as folder:
        _save_all(make(data), folder, level=1)
        yield from _looks(folder, "*.png", **options)


def _array(data: Path) -> Iterator[Figure]:
    ours = partial(pixclust.quantize, threads=1)

    def octree(pixels: np.ndarray) -> Image.Image:
        return Image.fromarray(pixels).quantize(256, Image.Quantize.FASTOCTREE)

    a, b = (fmean(warm_seconds(job, photo)[0] for photo in kodak(data)[::4]) for job in (ours, octree))
    yield Figure(
        "time, over that of Pillow's octree", a / b, at_most(8), f"{duration(a)} against {duration(b)}"
    )


def _speed(peer: str, ours: list, theirs: list, target: object = None) -> Figure:
    a, b = (command_seconds(command, repeats=2) for command in (ours, theirs))
    return Figure(f"times as fast as {peer}", b / a, target, f"{duration(a)} against {duration(b)}")


def _folder(data: Path, icons: bool) -> Iterator[Figure]:
    photos, n_files = files(data, _KODAK), N_ICONS if icons else N_FILES
    with scratch_folder() as folder:
        (folder / "in").mkdir()
        if icons:
            _save_all(_icons(data), folder / "in")
        else:
            for index in range(N_FILES):
                shutil.copy(photos[index % len(photos)], folder / "in" / f"{index}.png")
        ours = [*PIXCLUST, "quantize", folder / "in", "-o", folder / "out", "--overwrite", "--threads", 2]
        script = f'printf "%s\\0" "$1"/*.png | xargs -0 -P 2 -n {n_files // 2} "$0" --force --ext .out'
        theirs = ["sh", "-c", script, PNGQUANT, folder / "in"]
        yield _speed("two pngquant processes", ours, theirs, at_least(2 if icons else 3))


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


def _row(
    work: str, pictures: str | Callable, colors: int, every: int = 1, raw: bool = False, **targets: object
) -> Row:
    """`pictures` is a pattern of files, or makes them from the data."""
    keywords = {"colors": colors} | ({"space": "raw", "dither": "none"} if raw else {})
    looks = (
        partial(_looks, pattern=pictures)
        if isinstance(pictures, str)
        else partial(_made_looks, make=pictures)
    )
    flags = [*["--nofs"] * raw, str(colors)]
    return Row(
        f"{work}, {colors} colors",
        partial(looks, every=every, targets=targets, keywords=keywords, flags=flags),
    )


_KODAK, _ARTWORK = "kodak/*.png", "formats/artwork/*.png"
_RAW = 'Kodak, space="raw" and no dithering, against --nofs'
_SMOOTH = {"score": at_least(6), "size": at_most(0.86), "error": at_most(1.5)}
_GRAPHICS = {"score": at_least(2), "worst": at_least(0), "size": at_most(0.9)}

ROWS = [
    _row("Kodak", _KODAK, 256, 2, score=at_least(3), size=at_most(0.82), error=at_most(1.5)),
    _row("Kodak", _KODAK, 16, 2, score=at_least(6), size=at_most(0.92), error=at_most(1.5)),
    _row("Photos of 12 to 20 MP", _large_photos, 16, **_SMOOTH),
    _row("The same photos at 1 MP", partial(_large_photos, n_pixels=1e6), 16, **_SMOOTH),
    _row(_RAW, _KODAK, 256, 0, raw=True, error=at_most(1)),
    _row(_RAW, _KODAK, 16, 0, raw=True, error=at_most(1)),
    _row("Artwork with alpha", _ARTWORK, 256, **_GRAPHICS),
    _row("Cards with shadows", _cards, 256, **_GRAPHICS),
    _row("Screenshots", "formats/screenshots/*.png", 256, **_GRAPHICS),
    _row("Screenshots", "formats/screenshots/*.png", 16),
    Row(
        "A flat icon of 1 MP, --quality 65-80",
        partial(
            _looks,
            pattern="formats/artwork/*Flameshot*.png",
            every=1,
            targets={"score": at_least(0), "size": at_most(1)},
            keywords={"quality": 80},
            flags=["--quality", "65-80"],
        ),
    ),
    Row("A Kodak photo as an array, one thread", _array),
    Row(f"The command, {N_FILES} Kodak-size PNG files", partial(_folder, icons=False)),
    Row(f"The command, {N_ICONS:,} icons", partial(_folder, icons=True)),
    Row("The command, one PNG of 10 MP", _large),
    Row(f"The command, a GIF of {N_FRAMES} frames with a still ground", partial(_animation, pans=False)),
    Row(f"The command, a GIF of {N_FRAMES} frames that pans", partial(_animation, pans=True)),
    Row("A GIF of 480x320", partial(_memory, suffix="gif")),
    Row("An APNG of 480x320", partial(_memory, suffix="png")),
]
