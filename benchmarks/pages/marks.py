"""Type, handwriting and figures, each as the share of every pixel that it covers.

The numbers in this package are the ranges from which pages are drawn at random. Lengths are in pixels, and
`em` is the size of the type.
"""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.interpolate import CubicSpline

_TEXT = """
the of and in is it with from for which this quick brown fox jumps over lazy dog Seven crates pears left
depot on Monday, invoice total. minimum will fill items; River Board Office meeting: April June village
judge query size light paper letter, written by his her their King William Quarter Zone Hall (see page)
value. amount paid due next year if little liquid boxes NEWS SALE OPEN BOOK Mill Gate Union You are we?
well-known
"""
_WORDS = _TEXT.split()


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """A number that is as likely to be doubled as halved."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sentence(rng: np.random.Generator, length: int, numbers: float = 0.1) -> str:
    """As many words and prices as fit in `length` letters, and at least one."""
    words: list[str] = []
    while True:
        price = f"{between(rng, 1, 999):.2f}"
        words.append(price if rng.random() < numbers else _WORDS[rng.integers(len(_WORDS))])
        if len(" ".join(words)) > length:
            return " ".join(words[:-1] or words)


@functools.lru_cache(256)
def _font(face: str | None, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face, size) if face else ImageFont.load_default(size)


def typeset(text: str, face: str | None, em: float, width: int, bold: float = 0) -> np.ndarray:
    """One line, 1.3 em high. With no `face`, the font is Pillow's own. `bold` thickens it, in ems."""
    fine = 3 if em < 20 else 2 if em < 40 else 1
    canvas = Image.new("L", (width * fine, round(1.3 * em) * fine))
    font = _font(face, round(em * fine))
    ImageDraw.Draw(canvas).text((0, em * fine), text, 255, font, "ls", stroke_width=bold * em * fine)
    return np.asarray(canvas.reduce(fine), np.float32) / 255


def handwriting(rng: np.random.Generator, em: float, width: int, pen: tuple) -> tuple[np.ndarray, np.ndarray]:
    """One line of scrawl, 2 em high, and the density of its ink.

    `pen` is the stroke's half width, the share of it in hairlines, the slant, and how hairlines fade.
    """
    radius, thin, slant, fading = pen
    height = round(2 * em)
    cover, density = np.zeros((2, height * width), np.float32)
    reach = int(1.3 * radius + 1.5)
    down, across = (axis.ravel() for axis in np.mgrid[-reach : reach + 1, -reach : reach + 1])
    left, pace, nib = rng.uniform(-em, em), rng.uniform(0.09, 0.2), rng.normal(0, 0.4)
    while left < width:
        n = int(rng.integers(3, 24))
        turns = np.arange(n)
        tall = np.where(rng.random(n) < 0.15, rng.uniform(2, 4.2, n), rng.uniform(0.3, 1.2, n))
        ys = np.where(turns % 2, 0.2, -0.2) * tall * em
        xs = (turns * pace + rng.normal(0, 0.11, n)) * em
        if rng.random() < 0.15:  # A dot or a dash.
            xs, ys = turns / n * between(rng, 0.02, 0.8) * em, ys * 0.02 + rng.uniform(-0.5, 0.3) * em
        length = np.hypot(np.diff(xs), np.diff(ys)).sum()
        times = np.linspace(0, n - 1, int(2 * length / max(1, radius * thin)) + 4)
        curve = CubicSpline(turns, np.c_[xs - slant * ys + left, ys + em], bc_type="natural")
        (x, y), (dx, dy) = curve(times).T, curve(times, 1).T
        pressure = np.clip(np.sin(np.arctan2(dy, dx + slant * dy) + nib), 0, 1) ** 2
        pressure = ndimage.gaussian_filter1d(pressure, 2) if length > em else pressure * 0 + 0.8
        radii = radius * (thin + (1 - thin) * pressure) * np.interp(times, turns, rng.uniform(0.75, 1.25, n))
        flow = (1 - fading * (1 - pressure)) * np.interp(times, turns, rng.uniform(1 - fading / 2, 1, n))
        rows, columns = y.round().astype(int)[:, None] + down, x.round().astype(int)[:, None] + across
        depth = np.maximum(radii, 0.55)[:, None] + 0.5 - np.hypot(rows - y[:, None], columns - x[:, None])
        inside = (depth > 0) & (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        places, depth = (rows * width + columns)[inside], depth.clip(0, 1).astype(np.float32)
        np.maximum.at(cover, places, depth[inside])
        np.maximum.at(density, places, (depth * flow[:, None].astype(np.float32))[inside])
        left += xs.max() + rng.uniform(0.1, 0.8) * em
    return cover.reshape(height, width), (density / np.maximum(cover, 1e-6)).reshape(height, width)


def figure(rng: np.random.Generator, em: float, width: int) -> np.ndarray:
    """A bar code, a matrix code, a line drawing, or solid shapes such as bullets and redactions."""
    height, kind = round(em * rng.uniform(1.5, 6)), rng.integers(6)
    canvas = Image.new("L", (2 * width, 2 * height))
    draw = ImageDraw.Draw(canvas)
    if kind < 2:
        module = max(4, round(em * rng.uniform(0.2, 0.7)))
        bits = rng.random((2 * height // module if kind else 1, rng.integers(20, 60))) < 0.5
        code = Image.fromarray(bits).resize((bits.shape[1] * module, 2 * height), Image.Resampling.NEAREST)
        canvas.paste(code, (int(rng.integers(width)), 0))
    for _ in range(rng.integers(1, 5) if kind >= 2 else 0):
        tall = rng.uniform(0.2, 1) * 2 * height
        wide, x = min(tall * between(rng, 0.5, 5), width), rng.uniform(0, 1.3 * width)
        box, line = (x, 0, x + wide, tall - 1), max(2, round(em * between(rng, 0.06, 0.3)))
        shape = draw.ellipse if rng.random() < 0.3 else draw.rectangle
        if kind < 5:
            shape(box, 255)
        else:
            shape(box, None, 255, line)
            draw.line([tuple(point) for point in rng.random((3, 2)) * canvas.size], 255, line)
    return np.asarray(canvas.reduce(2), np.float32) / 255
